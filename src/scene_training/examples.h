/* Set-ups with places in them and the doses simulated there, as the objective's inputs. */
#pragma once

#include "backends/backend.h"
#include "base/random.h"
#include "dose/personal.h"

/* Doses in RFNN_KERMA_UNIT_GY. The personal ones are those of RFNN_TAUGHT_WEARER. */
enum { RFNN_LABEL_KERMA, RFNN_LABEL_HP10, RFNN_LABEL_UNDER_APRON, RFNN_LABEL_DOSES };

#define RFNN_TAUGHT_WEARER ((rfnn_wearer){.lead = {.apron_mm = 0.35F, .back_mm = 0.25F}})

typedef struct rfnn_label {
    float facing[3];
    float doses[RFNN_LABEL_DOSES];
    float variances[RFNN_LABEL_DOSES]; /* 0 if the set-up was simulated in one batch */
} rfnn_label;

/* The ports begin with the network's, and end with these two. */
#define RFNN_LABEL_PORT "label"
#define RFNN_KERMA_BY_ENERGY_PORT "kerma_by_energy"

typedef struct rfnn_examples {
    size_t count, places; /* set-ups, and the places in each */
    int ports;
    size_t floats[RFNN_MAX_PORTS]; /* of one set-up */
    float *values[RFNN_MAX_PORTS]; /* [count][floats] */
} rfnn_examples;

/* For the inputs of `objective`. */
bool rfnn_examples_allocate(const rfnn_graph *objective, size_t count, size_t places,
                            rfnn_arena *arena, rfnn_examples *examples, rfnn_error *error);

static inline float *rfnn_examples_at(const rfnn_examples *examples, int port, size_t setup) {
    return examples->values[port] + setup * examples->floats[port];
}

static inline rfnn_label *rfnn_examples_labels(const rfnn_examples *examples, size_t setup) {
    return (rfnn_label *)rfnn_examples_at(examples, examples->ports - 2, setup);
}

/* A view of `count` of them. */
rfnn_examples rfnn_examples_part(const rfnn_examples *examples, size_t first, size_t count);

void rfnn_examples_copy(const rfnn_examples *from, size_t setup, const rfnn_examples *to,
                        size_t place);

/* The work for all of them, with no outputs yet. */
rfnn_work rfnn_examples_work(const rfnn_examples *examples);

/* Deals set-ups at random, and none twice before all have had their turn. The labels' noise then
 * cancels sooner than with independent draws. */
typedef struct rfnn_deck {
    size_t *cards;
    size_t dealt;
} rfnn_deck;

bool rfnn_deck_open(size_t most_cards, rfnn_arena *arena, rfnn_deck *deck, rfnn_error *error);

/* One of the first `count`, which may grow from call to call. */
size_t rfnn_deck_deal(rfnn_deck *deck, size_t count, rfnn_random *random);
