/* The update on the CPU. Spans are independent, so the number of threads does not change a bit. */
#include "optimiser/optimiser.h"

#include <math.h>

enum { TABLE_BLOCK = 16 };    /* floats in a cache line */
enum { FEW_WEIGHTS = 16384 }; /* Adam updates these in less time than it takes to wake threads */

typedef struct update {
    const rfnn_optimiser *optimiser;
    rfnn_rates rates;                          /* its factor also clips the gradient */
    float first_correction, second_correction; /* of the moments' bias towards zero */
    float average_share;
    const rfnn_soap *lender; /* whose scratch all tensors use; NULL if each uses its own */
} update;

double rfnn_gradient_norm(const float *gradient, size_t count) {
    enum { WAYS = 8 }; /* separate sums, which the compiler may keep in one vector */
    double sums[WAYS] = {0}, sum = 0;
    size_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            sums[way] += (double)gradient[i + way] * gradient[i + way];
    for (; i < count; i++)
        sum += (double)gradient[i] * gradient[i];
    for (int way = 0; way < WAYS; way++)
        sum += sums[way];
    return sqrt(sum);
}

/* Advances both moments, and replaces the gradient by the move at a learning rate of 1. */
static void adam_moves(update u, size_t count, float *restrict gradient, float *restrict first,
                       float *restrict second) {
    /* Far below epsilon; it keeps the moments of an idle weight from turning subnormal and slow. */
    const float tiny = 1e-17F;
    const rfnn_optimiser_options adam = u.optimiser->options;
    for (size_t i = 0; i < count; i++) {
        const float g = gradient[i] * u.rates.gradient_factor;
        first[i] = adam.beta1 * first[i] + (1 - adam.beta1) * g + tiny - tiny;
        second[i] = adam.beta2 * second[i] + (1 - adam.beta2) * (g * g + tiny * tiny);
        gradient[i] =
            first[i] * u.first_correction / (sqrtf(second[i] * u.second_correction) + adam.epsilon);
    }
}

static void for_each_span(const rfnn_optimiser *o, rfnn_task *task, void *context) {
    const rfnn_threads alone = {.count = 1};
    const bool is_small = !o->options.soap && o->network->weight_count <= FEW_WEIGHTS;
    rfnn_threads_run(o->options.threads && !is_small ? o->options.threads : &alone, task, context,
                     o->span_count);
}

static void update_tensor(const update *u, rfnn_update_span span) {
    const rfnn_optimiser *o = u->optimiser;
    rfnn_soap own = o->rotations[span.tensor], *rotation = &own;
    if (u->lender)
        memcpy(own.scratch, u->lender->scratch, sizeof own.scratch);
    float *move = o->gradient + span.first, *first = o->first_moment + span.first;
    float *weights = o->weights + span.first;
    rfnn_soap_observe(rotation, move, o->options.beta2);
    /* Tensors take turns, so that no step has all the work. */
    if (o->steps < RFNN_SOAP_EARLY_STEPS ||
        (o->steps + span.tensor) % RFNN_SOAP_STEPS_PER_REFRESH == 0) {
        rfnn_soap_rotate(rotation, first, true);
        rfnn_soap_refresh(rotation);
        rfnn_soap_rotate(rotation, first, false);
    }
    rfnn_soap_rotate(rotation, move, false);
    adam_moves(*u, span.count, move, first, o->second_moment + span.first);
    rfnn_soap_rotate(rotation, move, true);
    const float rate = u->rates.rate, keep = span.decays ? 1 - rate * o->options.weight_decay : 1;
    for (size_t i = 0; i < span.count; i++)
        weights[i] = weights[i] * keep - rate * move[i];
}

/* Gathers the entries that have a gradient, so that only they cost arithmetic and bandwidth. */
static void update_table(const update *u, rfnn_update_span span) {
    enum { GROUP = 256 };
    const rfnn_optimiser *o = u->optimiser;
    const size_t end = (size_t)span.first + span.count;
    size_t places[GROUP] = {0};
    for (size_t at = span.first; at < end;) {
        size_t count = 0;
        while (at < end && count + TABLE_BLOCK <= GROUP) {
            static const float idle[TABLE_BLOCK];
            const size_t stop = RFNN_MIN(at + TABLE_BLOCK, end);
            if (stop - at == TABLE_BLOCK &&
                !memcmp((const char *)(o->gradient + at), (const char *)idle, sizeof idle))
                at = stop;
            for (; at < stop; at++) {
                places[count] = at;
                count += o->gradient[at] != 0;
            }
        }
        float move[GROUP], first[GROUP], second[GROUP];
        for (size_t i = 0; i < count; i++) {
            move[i] = o->gradient[places[i]];
            first[i] = o->first_moment[places[i]];
            second[i] = o->second_moment[places[i]];
        }
        adam_moves(*u, count, move, first, second);
        for (size_t i = 0; i < count; i++) {
            o->weights[places[i]] -= u->rates.table_rate * move[i];
            o->first_moment[places[i]] = first[i];
            o->second_moment[places[i]] = second[i];
        }
    }
}

static void update_span(void *context, size_t index) {
    const update *u = context;
    const rfnn_optimiser *o = u->optimiser;
    const rfnn_update_span span = o->spans[index];
    (span.is_sparse ? update_table : update_tensor)(u, span);
    const float share = u->average_share;
    const size_t end = (size_t)span.first + span.count;
    for (size_t i = span.first; o->average && i < end; i++)
        o->average[i] += share * (o->weights[i] - o->average[i]);
}

/* A lone thread keeps to the largest scratch, which then stays in its cache. */
static const rfnn_soap *find_lender(const rfnn_optimiser *o) {
    if (o->options.threads && o->options.threads->count > 1)
        return NULL;
    const rfnn_soap *largest = o->rotations;
    for (int t = 1; t < o->network->tensor_count; t++)
        if (o->rotations[t].scratch_floats > largest->scratch_floats)
            largest = &o->rotations[t];
    return largest;
}

bool rfnn_optimiser_update_on_host(rfnn_optimiser *o, rfnn_rates rates) {
    const rfnn_optimiser_options *options = &o->options;
    const double norm =
        rates.gradient_factor * rfnn_gradient_norm(o->gradient, o->network->weight_count);
    if (!(norm < RFNN_MAX_GRADIENT_NORM))
        return false;
    rates.gradient_factor *= (float)fmin(1, options->max_norm / (norm + 1e-6));
    const double steps = (double)o->steps + 1, decay = options->average_decay;
    update u = {.optimiser = o,
                .rates = rates,
                .first_correction = (float)(1 / (1 - pow(options->beta1, steps))),
                .second_correction = (float)(1 / (1 - pow(options->beta2, steps))),
                .average_share = (float)((1 - decay) / (1 - pow(decay, steps))),
                .lender = find_lender(o)};
    for_each_span(o, update_span, &u);
    o->steps++;
    return true;
}

/* What float16.h gives by narrowing and widening, in a form that vectorises: adding a number 2^13
 * times larger pushes out the bits that float16 lacks. */
static float round_to_half(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t least_normal = 113U << 23, exponent = RFNN_MAX(bits & 255U << 23, least_normal);
    bits = exponent + (13U << 23);
    float large;
    memcpy(&large, &bits, sizeof large);
    const float size = fabsf(value) + large - large;
    return copysignf(size * 0x1p112F * 0x1p-112F, value); /* beyond 65504 it overflows */
}

static void round_span(void *context, size_t index) {
    const rfnn_optimiser *o = context;
    const rfnn_update_span span = o->spans[index];
    const float *restrict source = o->weights + span.first;
    float *restrict rounded = o->rounded + span.first;
    for (size_t i = 0; i < span.count; i++)
        rounded[i] = round_to_half(source[i]);
}

float *rfnn_optimiser_running(const rfnn_optimiser *o) {
    if (o->rounded)
        for_each_span(o, round_span, (void *)o);
    return o->rounded ? o->rounded : o->weights;
}

float *rfnn_optimiser_scored(const rfnn_optimiser *o) {
    rfnn_optimiser averaged = *o;
    averaged.weights = o->average ? o->average : o->weights;
    return rfnn_optimiser_running(&averaged);
}
