#if (defined(@_TRAINING) || defined(@_LOSSES)) && !defined(@_NO_SUBGROUPS)
#define @_SUBGROUP_SUM WaveActiveSum
#define @_IS_ALIKE WaveActiveAllEqual
#define @_IS_FIRST WaveIsFirstLane
#endif
#if defined(@_FLOAT_ATOMICS) && defined(__SLANG__)
#define @_ADD_FLOAT(words, floats, i, amount) words.InterlockedAddF32(4u * (i), amount);
#endif
#define @_LOAD(words, i) words.Load(4u * (i))
#define @_STORE(words, i, value) words.Store(4u * (i), value)
#define @_ATOMIC_ADD(words, i, value) { uint before; words.InterlockedAdd(4u * (i), value, before); }
#define @_ATOMIC_MAX(words, i, value) { uint before; words.InterlockedMax(4u * (i), value, before); }
#define @_ATOMIC_XOR(words, i, value) { uint before; words.InterlockedXor(4u * (i), value, before); }
#define @_SWAP(words, i, expected, value, seen) words.InterlockedCompareExchange(4u * (i), expected, value, seen)
#define @_state @_BUFFER
#define @_losses @_LOSSES
