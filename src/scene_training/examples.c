#include "scene_training/examples.h"

#include <string.h>

bool rfnn_examples_allocate(const rfnn_graph *objective, size_t count, size_t places,
                            rfnn_arena *arena, rfnn_examples *examples, rfnn_error *error) {
    *examples = (rfnn_examples){.count = count, .places = places, .ports = objective->input_count};
    for (int port = 0; port < examples->ports; port++) {
        const rfnn_port *input = &objective->inputs[port];
        examples->floats[port] =
            rfnn_width(objective, input->value) * (input->per_point ? places : 1);
        examples->values[port] = RFNN_NEW(arena, float, count * examples->floats[port]);
        if (!examples->values[port])
            return RFNN_FAIL_MEMORY(error);
    }
    return true;
}

rfnn_examples rfnn_examples_part(const rfnn_examples *examples, size_t first, size_t count) {
    rfnn_examples part = *examples;
    part.count = count;
    for (int port = 0; port < part.ports; port++)
        part.values[port] = rfnn_examples_at(examples, port, first);
    return part;
}

void rfnn_examples_copy(const rfnn_examples *from, size_t setup, const rfnn_examples *to,
                        size_t place) {
    for (int port = 0; port < from->ports; port++)
        memcpy(rfnn_examples_at(to, port, place), rfnn_examples_at(from, port, setup),
               from->floats[port] * sizeof(float));
}

rfnn_work rfnn_examples_work(const rfnn_examples *examples) {
    rfnn_work work = {.beams = examples->count, .points = examples->places};
    for (int port = 0; port < examples->ports; port++)
        work.inputs[port] = examples->values[port];
    return work;
}

bool rfnn_deck_open(size_t most_cards, rfnn_arena *arena, rfnn_deck *deck, rfnn_error *error) {
    *deck = (rfnn_deck){.cards = RFNN_NEW(arena, size_t, most_cards)};
    for (size_t i = 0; deck->cards && i < most_cards; i++)
        deck->cards[i] = i;
    return deck->cards || RFNN_FAIL_MEMORY(error);
}

size_t rfnn_deck_deal(rfnn_deck *deck, size_t count, rfnn_random *random) {
    deck->dealt %= count;
    const size_t drawn = deck->dealt + rfnn_random_below(random, count - deck->dealt);
    const size_t card = deck->cards[drawn];
    deck->cards[drawn] = deck->cards[deck->dealt];
    return deck->cards[deck->dealt++] = card;
}
