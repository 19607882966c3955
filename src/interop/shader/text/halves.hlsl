#define @_half half
#define @_pair half2
half2 @_pair_of(uint word) { return half2(half(f16tof32(word)), half(f16tof32(word >> 16))); }
#define @_HALF_BITS(value) f32tof16(value)
#ifdef @_COOPERATIVE
#ifndef __SLANG__
#error In HLSL, @_COOPERATIVE needs Slang.
#endif
#define @_MULTIPLY(y, x, factor, outputs, inputs, at, pitch) { \
    CoopVec<half, inputs> given; \
    for (uint k = 0u; k < inputs; k++) given[k] = half(x[k] * factor); \
    CoopVec<half, outputs> made = coopVecMatMul<half, outputs, inputs>(given, CoopVecComponentType::Float16, \
        @_state, 4 * at, CoopVecComponentType::Float16, CoopVecMatrixLayout::RowMajor, false, 4 * pitch); \
    for (uint j = 0u; j < outputs; j++) y[j] = float(made[j]); }
#endif
