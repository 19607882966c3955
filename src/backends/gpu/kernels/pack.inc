// Makes the panels from their tensors: one along z, with a thread for each word.
ARGUMENTS(CHUNK uint panels_at;)
WRITE(0, uint, words)

// The fields of an rfnn_panel.
const uint SOURCE = 0u, OUT_STEP = 1u, IN_STEP = 2u, OUTPUTS = 4u, INPUTS = 5u, AT = 6u, WORDS = 7u;
const uint PITCH = 8u, HALVES = 9u;

uint panel(uint field) { return words[args.panels_at + 10u * GROUP.z + field]; }

float weight_of(uint tap, uint o, uint i) {
    if (o >= panel(OUTPUTS) || i >= panel(INPUTS)) return 0.0f;
    return rfnn_float_of(words[panel(SOURCE) + tap + o * panel(OUT_STEP) + i * panel(IN_STEP)]);
}

KERNEL {
    if (ITEM >= panel(WORDS)) return;
    uint at = panel(AT) + ITEM, pitch = panel(PITCH), line = ITEM / pitch;
    if (panel(HALVES) != 0u) {
        uint o = 2u * ITEM / pitch, i = 2u * ITEM % pitch;
        words[at] = rfnn_halves_of(weight_of(0u, o, i), weight_of(0u, o, i + 1u));
    } else {
        words[at] = rfnn_bits_of(weight_of(line / panel(INPUTS), ITEM % pitch, line % panel(INPUTS)));
    }
}
