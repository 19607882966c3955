#define RFNN_CONSTANT static const
#ifdef __SLANG__
#define RFNN_SMALL_TABLE static // Slang copies a const array wherever a variable indexes it
#else
#define RFNN_SMALL_TABLE static const
#endif
#define rfnn_vector float3
#define rfnn_four float4
#define rfnn_fma mad
#define rfnn_bits_of asuint
#define rfnn_float_of asfloat
