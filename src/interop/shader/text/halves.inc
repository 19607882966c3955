// y = W (x * factor) in half precision. The rows of W begin at word `at`, and lie `pitch` words apart.
#ifndef @_MULTIPLY
#define @_MULTIPLY(y, x, factor, outputs, inputs, at, pitch) { \
    @_pair given[(inputs + 1) / 2]; \
    @_LOOP for (uint k = 0u; k < inputs; k += 2u) given[k / 2u] = @_pair(@_half(x[k] * factor), @_half(x[k + 1u] * factor)); \
    @_LOOP for (uint j = 0u; j < outputs; j++) { \
        @_pair made = @_pair_of(0u); \
        @_LOOP for (uint p = 0u; p < (inputs + 1) / 2; p++) \
            made = rfnn_fma(@_pair_of(@_LOAD(@_state, at + j * pitch + p)), given[p], made); \
        y[j] = float(made[0]) + float(made[1]); \
    } }
#endif
#ifdef @_TRAINING
// Another thread may be setting the word's other half.
void @_set_half(uint place, float value) {
    uint shift = 16u * (place & 1u), old = (@_LOAD(@_state, place >> 1) >> shift) & 0xffffu;
    @_ATOMIC_XOR(@_state, place >> 1, (old ^ @_HALF_BITS(clamp(value, -65504.0f, 65504.0f))) << shift);
}
#endif
