// Adds the gradient's squared length to the optimiser's state; a workgroup takes 4096 weights.
ARGUMENTS(uint count; float factor;)
READ(0, float, gradient)
SUMS(1, state)
TILE(float, sums, THREADS)

KERNEL {
    uint end = min(GROUP.x * 4096u + 4096u, args.count);
    float sum = 0.0f;
    for (uint i = GROUP.x * 4096u + THREAD; i < end; i += THREADS)
        sum += rfnn_square(gradient[i] * args.factor);
    SUM_OVER_GROUP(sums, sum)
    if (THREAD == 0u) add_to_state(0u, sum);
}
