#define RFNN_CONSTANT const
#define RFNN_SMALL_TABLE // glslang copies a const array wherever a variable indexes it
#define rfnn_vector vec3
#define rfnn_four vec4
#define rfnn_fma fma
#define rfnn_bits_of floatBitsToUint
#define rfnn_float_of uintBitsToFloat
