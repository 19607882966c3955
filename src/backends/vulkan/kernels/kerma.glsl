ARGUMENTS(uint voxels; uint bins; uint flux_at; uint spectrum_at; uint kerma_at;)
READ(0, float, coefficients)
READ(1, float, flux)
READ(2, float, spectrum)
WRITE(3, float, kerma)

KERNEL {
    if (ITEM >= args.voxels) return;
    float sum = 0.0;
    for (uint b = 0u; b < args.bins; b++)
        sum += spectrum[args.spectrum_at + ITEM * args.bins + b] * coefficients[b];
    kerma[args.kerma_at + ITEM] = flux[args.flux_at + ITEM] * sum;
}
