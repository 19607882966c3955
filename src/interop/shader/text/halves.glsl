#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define @_half float16_t
#define @_pair f16vec2
#define @_pair_of unpackFloat2x16
#define @_HALF_BITS(value) packHalf2x16(vec2(value, 0.0f))
#ifdef @_COOPERATIVE
#extension GL_NV_cooperative_vector : require
#define @_MULTIPLY(y, x, factor, outputs, inputs, at, pitch) { \
    coopvecNV<float16_t, inputs> given; \
    coopvecNV<float16_t, outputs> made; \
    for (uint k = 0u; k < inputs; k++) given[k] = float16_t(x[k] * factor); \
    coopVecMatMulNV(made, given, gl_ComponentTypeFloat16NV, @_state, 4u * at, gl_ComponentTypeFloat16NV, \
                    outputs, inputs, gl_CooperativeVectorMatrixLayoutRowMajorNV, false, 4u * pitch); \
    for (uint j = 0u; j < outputs; j++) y[j] = float(made[j]); }
#endif
