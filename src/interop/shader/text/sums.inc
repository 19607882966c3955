#ifdef @_BUFFER
#define @_WEIGHT(i) rfnn_float_of(@_LOAD(@_state, i))
#endif
#ifndef @_IS_FIRST
#define @_SUBGROUP_SUM(value) (value)
#define @_IS_ALIKE(value) true
#define @_IS_FIRST() true
#endif
// Without float atomics, a sum is swapped in if no other thread has come between.
#ifndef @_ADD_FLOAT
#define @_ADD_FLOAT(words, floats, i, amount) { \
    uint seen = @_LOAD(words, i), expected; \
    do { \
        expected = seen; \
        @_SWAP(words, i, expected, rfnn_bits_of(rfnn_float_of(expected) + amount), seen); \
    } while (seen != expected); }
#endif

// How many components of a loss there are, and where the first one's sum lies in @_LOSSES.
struct @_loss_config { uint component_count; uint byte_offset; };
uint @_component_count(@_loss_config config) { return min(config.component_count, uint(@_COMPONENTS)); }

void @_zero(out float sums[@_COMPONENTS]) {
    @_LOOP for (uint c = 0u; c < uint(@_COMPONENTS); c++) sums[c] = 0.0f;
}

void @_add(inout float sums[@_COMPONENTS], float terms[@_COMPONENTS], @_loss_config config) {
    @_LOOP for (uint c = 0u; c < @_component_count(config); c++) sums[c] += terms[c];
}

#ifdef @_LOSSES
void @_atomic_add(uint byte_offset, float amount) {
    if (amount != 0.0f) @_ADD_FLOAT(@_losses, @_loss_floats, byte_offset / 4u, amount)
}

void @_accumulate(float sums[@_COMPONENTS], @_loss_config config) {
    bool is_alike = @_IS_ALIKE(config.byte_offset);
    @_LOOP for (uint c = 0u; c < uint(@_COMPONENTS); c++) {
        float own = c < config.component_count ? sums[c] : 0.0f;
        float together = @_SUBGROUP_SUM(own);
        bool is_first = @_IS_FIRST();
        @_atomic_add(config.byte_offset + 4u * c, !is_alike ? own : is_first ? together : 0.0f);
    }
}
#endif
