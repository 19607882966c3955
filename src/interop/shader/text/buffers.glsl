#if (defined(@_TRAINING) || defined(@_LOSSES)) && !defined(@_NO_SUBGROUPS)
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_vote : require
#define @_SUBGROUP_SUM subgroupAdd
#define @_IS_ALIKE subgroupAllEqual
#define @_IS_FIRST subgroupElect
#endif
#if defined(@_FLOAT_ATOMICS) && defined(GL_EXT_shader_atomic_float)
#extension GL_EXT_shader_atomic_float : require
#define @_ADD_FLOAT(words, floats, i, amount) atomicAdd(floats[i], amount);
#endif
#define @_LOAD(words, i) words[i]
#define @_STORE(words, i, value) words[i] = value
#define @_ATOMIC_ADD(words, i, value) atomicAdd(words[i], value)
#define @_ATOMIC_MAX(words, i, value) atomicMax(words[i], value)
#define @_ATOMIC_XOR(words, i, value) atomicXor(words[i], value)
#define @_SWAP(words, i, expected, value, seen) seen = atomicCompSwap(words[i], expected, value)
#ifdef @_TRAINING
layout(std430, @_BUFFER) buffer @_StateWords { uint @_state[]; };
#elif defined(@_BUFFER)
layout(std430, @_BUFFER) readonly buffer @_StateWords { uint @_state[]; };
#endif
#if defined(@_TRAINING) && defined(@_ADD_FLOAT)
layout(std430, @_BUFFER) buffer @_StateFloats { float @_state_floats[]; };
#endif
#ifdef @_LOSSES
layout(std430, @_LOSSES) buffer @_LossWords { uint @_losses[]; };
#ifdef @_ADD_FLOAT
layout(std430, @_LOSSES) buffer @_LossFloats { float @_loss_floats[]; };
#endif
#endif
