uint @_steps() { return @_LOAD(@_state, @_STEPS_DONE); }
uint @_skipped() { return @_LOAD(@_state, @_SKIPPED); }

void @_add_own_gradient(uint i, float amount) {
    if (amount != 0.0f) @_ADD_FLOAT(@_state, @_state_floats, @_GRADIENT + i, amount)
}

// All threads that get here together have the same weight, so one of them adds for all.
void @_add_common_gradient(uint i, float amount) {
    float together = @_SUBGROUP_SUM(amount);
    if (@_IS_FIRST()) @_add_own_gradient(i, together);
}
#define @_ADD_GRADIENT(i, amount) @_add_common_gradient(i, amount)
#define @_ADD_TABLE_GRADIENT(i, amount) @_add_own_gradient(i, amount)

// No pass reads a counter that it writes. So odd and even steps count their samples apart.
void @_begin_step(uint samples) {
    uint number = @_steps() + 1u, together = @_SUBGROUP_SUM(samples);
    if (@_IS_FIRST()) {
        @_ATOMIC_MAX(@_state, @_STEPS_BEGUN, number);
        @_ATOMIC_ADD(@_state, @_SAMPLES + (number & 1u), together);
    }
}

// A step is void if the loops of one of its samples were cut short.
#define @_VOID_STEP 0x80000000u
bool @_end_sample() {
    uint number = @_steps() + 1u;
    bool is_whole = @_loops_ran(number);
    if (!is_whole) @_ATOMIC_MAX(@_state, @_SAMPLES + (number & 1u), @_VOID_STEP);
    return is_whole;
}

struct @_adam { float learning_rate; float beta1; float beta2; float epsilon; float weight_decay; };

@_adam @_adam_of(float learning_rate) {
    @_adam adam = {learning_rate, 0.9f, 0.999f, 1e-8f, 0.0f};
    return adam;
}

// One step of AdamW for weight i, which uses up its gradient.
void @_update(uint i, @_adam adam) {
    uint number = @_LOAD(@_state, @_STEPS_BEGUN);
    if (number == 0u) return;
    if (i == 0u) {
        @_STORE(@_state, @_STEPS_DONE, number);
        @_STORE(@_state, @_SAMPLES + (~number & 1u), 0u);
    }
    if (!@_is_trained(i)) return;
    uint samples = max(@_LOAD(@_state, @_SAMPLES + (number & 1u)), 1u);
    float g = rfnn_float_of(@_LOAD(@_state, @_GRADIENT + i)) / float(samples);
    @_STORE(@_state, @_GRADIENT + i, 0u);
    if (!rfnn_is_finite(g * g) || samples >= @_VOID_STEP) {
        @_ATOMIC_ADD(@_state, @_SKIPPED, 1u);
        return;
    }
    float mean = adam.beta1 * rfnn_float_of(@_LOAD(@_state, @_FIRST_MOMENTS + i)) + (1.0f - adam.beta1) * g;
    float square = adam.beta2 * rfnn_float_of(@_LOAD(@_state, @_SECOND_MOMENTS + i)) + (1.0f - adam.beta2) * g * g;
    float move = mean / (1.0f - pow(adam.beta1, float(number))) /
                 (sqrt(square / (1.0f - pow(adam.beta2, float(number)))) + adam.epsilon);
    float weight = @_WEIGHT(i);
    weight -= adam.learning_rate * (move + (@_decays(i) ? adam.weight_decay * weight : 0.0f));
    @_STORE(@_state, @_FIRST_MOMENTS + i, rfnn_bits_of(mean));
    @_STORE(@_state, @_SECOND_MOMENTS + i, rfnn_bits_of(square));
    @_STORE(@_state, i, rfnn_bits_of(weight));
    @_set_halves(i, weight);
}
