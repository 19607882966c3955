/* Each fusion starts out nearly blind to the condition, and learns how much of it to let in. */
#include "upstream/models/parts.h"

#include <math.h>

enum { LATENT_TOKENS = 4 };

#define ZEROS ((rfnn_dense_start){0})
#define IDENTITY ((rfnn_dense_start){.identity = true})

/* The name and the width that the layers of one fusion share. */
typedef struct scope {
    const rfnn_net *net;
    const char *name;
    int width;
} scope;

static scope scope_of(const rfnn_net *net, const char *name, rfnn_value x) {
    return (scope){net, name, rfnn_width(net->graph, x)};
}

static const char *named(scope s, const char *part) {
    return rfnn_name(s.net, "%s.%s", s.name, part);
}

static rfnn_value layer(scope s, const char *part, rfnn_value x, rfnn_dense_start start) {
    return rfnn_dense(s.net, named(s, part), x, s.width, start);
}

static rfnn_value concatenate(const rfnn_net *net, const char *name, rfnn_value x,
                              const rfnn_condition *c) {
    const rfnn_value both = RFNN_CONCAT(net->graph, x, c->latent);
    return rfnn_silu(net->graph, layer(scope_of(net, name, x), "proj", both, IDENTITY));
}

rfnn_value rfnn_film(const rfnn_net *net, const char *name, rfnn_value x, rfnn_value condition,
                     rfnn_dense_start start) {
    rfnn_graph *g = net->graph;
    const int width = rfnn_width(g, x);
    const rfnn_value both = rfnn_dense(net, name, condition, 2 * width, start);
    const rfnn_value gain = rfnn_shift(g, rfnn_tanh(g, rfnn_slice(g, both, 0, width)), 1);
    const rfnn_value scaled = rfnn_mul(g, x, gain);
    return rfnn_add(g, scaled, rfnn_slice(g, both, width, width));
}

static rfnn_value modulate(scope s, rfnn_value x, rfnn_value latent) {
    x = rfnn_layer_norm(s.net, named(s, "norm_x"), x);
    return rfnn_film(s.net, named(s, "gamma_beta"), x, latent, RFNN_FILM_START);
}

static rfnn_value film(const rfnn_net *net, const char *name, rfnn_value x,
                       const rfnn_condition *c) {
    return rfnn_silu(net->graph, modulate(scope_of(net, name, x), x, c->latent));
}

static rfnn_value residual_film(const rfnn_net *net, const char *name, rfnn_value x,
                                const rfnn_condition *c) {
    rfnn_graph *g = net->graph;
    const scope s = scope_of(net, name, x);
    const rfnn_value alpha = rfnn_parameter(net, named(s, "alpha"), NULL, 1);
    return rfnn_silu(g, rfnn_add(g, x, rfnn_mul(g, modulate(s, x, c->latent), alpha)));
}

/* gate.0 starts at random: were it 0 like gate.2, neither would ever get a gradient. */
static rfnn_value gated(const rfnn_net *net, const char *name, rfnn_value x,
                        const rfnn_condition *c) {
    rfnn_graph *g = net->graph;
    const scope s = scope_of(net, name, x);
    const rfnn_value hidden =
        rfnn_hidden(net, named(s, "gate.0"), RFNN_CONCAT(g, x, c->latent), s.width);
    rfnn_value logit = layer(s, "gate.2", hidden, (rfnn_dense_start){.bias = 8});
    logit = rfnn_add(g, logit, layer(s, "z_cond", c->latent, ZEROS));
    logit = rfnn_add(g, logit, layer(s, "z_x", x, ZEROS));
    const rfnn_value offered =
        rfnn_tanh(g, layer(s, "proj_cond", c->latent, (rfnn_dense_start){.gain = 1}));
    const rfnn_value kept = rfnn_sub(g, layer(s, "proj_x", x, IDENTITY), offered);
    return rfnn_add(g, rfnn_mul(g, rfnn_sigmoid(g, logit), kept), offered);
}

/* One layer, applied to each token. */
static void project(scope s, const char *part, const rfnn_value *tokens, int count,
                    rfnn_value *results) {
    const char *name = named(s, part);
    const rfnn_tensor_id weight =
        rfnn_weights(s.net, rfnn_name(s.net, "%s.weight", name), s.width, s.width, RFNN_SILU_START);
    const rfnn_value bias = rfnn_parameter(s.net, rfnn_name(s.net, "%s.bias", name), NULL, s.width);
    for (int t = 0; t < count; t++)
        results[t] = rfnn_linear(s.net->graph, weight, tokens[t], bias);
}

/* From [token][head] to [head][token], each head's summing to 1. */
static rfnn_value weigh_tokens(rfnn_graph *g, const rfnn_value *scores, int count) {
    int by_head[RFNN_ATTENTION_HEADS * RFNN_MAX_CONDITION_PARTS];
    for (int i = 0; i < RFNN_ATTENTION_HEADS * count; i++)
        by_head[i] = i % count * RFNN_ATTENTION_HEADS + i / count;
    const rfnn_value all = rfnn_concat(g, scores, count);
    return rfnn_softmax(g, rfnn_gather(g, all, by_head, RFNN_ATTENTION_HEADS * count), count);
}

static rfnn_value attend(scope s, rfnn_value x, const rfnn_value *tokens, int count) {
    rfnn_graph *g = s.net->graph;
    const int head_width = s.width / RFNN_ATTENTION_HEADS;
    rfnn_value keys[RFNN_MAX_CONDITION_PARTS], values[RFNN_MAX_CONDITION_PARTS];
    rfnn_value scores[RFNN_MAX_CONDITION_PARTS] = {0};
    project(s, "k", tokens, count, keys);
    project(s, "v", tokens, count, values);
    const rfnn_value query =
        layer(s, "q", rfnn_layer_norm(s.net, named(s, "norm_x"), x), RFNN_SILU_START);
    for (int t = 0; t < count; t++) {
        const rfnn_value products = rfnn_mul(g, query, keys[t]);
        scores[t] =
            rfnn_scale(g, rfnn_sum_groups(g, products, head_width), 1 / sqrtf((float)head_width));
    }
    const rfnn_value weights = weigh_tokens(g, scores, count);
    rfnn_value mixed = 0;
    for (int t = 0; t < count; t++) {
        int of_token[RFNN_ATTENTION_HEADS];
        for (int head = 0; head < RFNN_ATTENTION_HEADS; head++)
            of_token[head] = head * count + t;
        const rfnn_value weight = rfnn_gather(g, weights, of_token, RFNN_ATTENTION_HEADS);
        const rfnn_value share = rfnn_mul(g, rfnn_repeat(g, weight, head_width), values[t]);
        mixed = t ? rfnn_add(g, mixed, share) : share;
    }
    return rfnn_add(g, x, layer(s, "out", mixed, ZEROS));
}

static rfnn_value attention(const rfnn_net *net, const char *name, rfnn_value x,
                            const rfnn_condition *c) {
    const scope s = scope_of(net, name, x);
    const rfnn_value all =
        rfnn_dense(net, named(s, "to_tokens"), c->latent, LATENT_TOKENS * s.width, RFNN_SILU_START);
    rfnn_value tokens[LATENT_TOKENS];
    for (int t = 0; t < LATENT_TOKENS; t++)
        tokens[t] = rfnn_slice(net->graph, all, t * s.width, s.width);
    return attend(s, x, tokens, LATENT_TOKENS);
}

static rfnn_value token_attention(const rfnn_net *net, const char *name, rfnn_value x,
                                  const rfnn_condition *c) {
    const scope s = scope_of(net, name, x);
    rfnn_value tokens[RFNN_MAX_CONDITION_PARTS] = {0};
    for (int t = 0; t < c->part_count; t++)
        tokens[t] = layer(s, rfnn_name(net, "token_projs.%d", t), c->parts[t], RFNN_SILU_START);
    return attend(s, x, tokens, c->part_count);
}

const rfnn_fusion rfnn_fusions[RFNN_FUSION_COUNT] = {
    {"None", .apply = NULL, .as_in_paper = true},
    {"Concat", .apply = concatenate},
    {"FiLM", .apply = film, .as_in_paper = true},
    {"ResFiLM", .apply = residual_film, .as_in_paper = true},
    {"Gated", .apply = gated},
    {"Attention", attention, .has_heads = true},
    {"TokenAttention", token_attention, .has_heads = true, .takes_parts = true},
};
