#include "backends/gpu/emitter.h"

#include "graph/operator.h"

#include <string.h>

const char *rfnn_index_text(rfnn_emitter *c, rfnn_index index) {
    return index.text ? index.text : FORMAT(c, "%zuu", index.value);
}

rfnn_index rfnn_index_at(rfnn_emitter *c, rfnn_index a, size_t step, rfnn_index b) {
    const rfnn_index scaled = !a.text     ? RFNN_FIXED(a.value * step)
                              : step == 1 ? a
                                          : (rfnn_index){FORMAT(c, "(%s * %zuu)", a.text, step), 0};
    if (!scaled.text && !b.text)
        return RFNN_FIXED(scaled.value + b.value);
    if (!scaled.text && !scaled.value)
        return b;
    if (!b.text && !b.value)
        return scaled;
    return (rfnn_index){FORMAT(c, "(%s + %s)", rfnn_index_text(c, scaled), rfnn_index_text(c, b)),
                        0};
}

rfnn_index rfnn_index_quotient(rfnn_emitter *c, rfnn_index a, size_t divisor) {
    return (rfnn_index){a.text ? FORMAT(c, "(%s / %zuu)", a.text, divisor) : NULL,
                        a.value / divisor};
}

rfnn_index rfnn_index_remainder(rfnn_emitter *c, rfnn_index a, size_t divisor) {
    return (rfnn_index){a.text ? FORMAT(c, "(%s %% %zuu)", a.text, divisor) : NULL,
                        a.value % divisor};
}

const char *rfnn_address_element(rfnn_emitter *c, rfnn_address address, rfnn_index index) {
    return !address.close
               ? address.open
               : FORMAT(c, "%s%s%s", address.open, rfnn_index_text(c, index), address.close);
}

rfnn_index rfnn_index_from_table(rfnn_emitter *c, size_t table_at, rfnn_index index) {
    const rfnn_index at = rfnn_index_at(c, index, 1, RFNN_FIXED(table_at));
    return (rfnn_index){FORMAT(c, "uint(%s)", rfnn_address_element(c, c->job->constants, at)), 0};
}

const char *rfnn_tensor_element(rfnn_emitter *c, rfnn_tensor_id id, rfnn_index index) {
    const rfnn_tensor *tensor = &c->graph->tensors[id];
    char literal[RFNN_LITERAL_BYTES];
    if (!tensor->name && !index.text)
        return FORMAT(c, "%s", rfnn_literal(tensor->data[index.value], literal));
    const size_t at = rfnn_weight_table_tensor(c->job->weights, id);
    return rfnn_address_element(c, tensor->name ? c->job->parameters : c->job->constants,
                                rfnn_index_at(c, index, 1, RFNN_FIXED(at)));
}

static rfnn_index gathered(rfnn_emitter *c, rfnn_value value, rfnn_index index) {
    const rfnn_node *node = &c->graph->nodes[value];
    const int *indices = node->indices;
    if (!index.text)
        return RFNN_FIXED(indices[index.value]);
    int repeats = 1; /* slices and repeats need no table */
    while (repeats < node->width && indices[repeats] == indices[0])
        repeats++;
    bool regular = true;
    for (int i = 0; i < node->width; i++)
        regular = regular && indices[i] == indices[0] + i / repeats;
    if (regular)
        return rfnn_index_at(c, repeats > 1 ? rfnn_index_quotient(c, index, repeats) : index, 1,
                             RFNN_FIXED(indices[0]));
    if (!c->index_ends[value])
        c->index_ends[value] =
            rfnn_weight_table_integers(c->job->weights, indices, node->width) + node->width;
    return rfnn_index_from_table(c, c->index_ends[value] - node->width, index);
}

const char *rfnn_call_text(rfnn_emitter *c, rfnn_value value, const char *prefix,
                           const char *const inputs[3]) {
    const rfnn_node *node = &c->graph->nodes[value];
    return FORMAT(c, "rfnn_%s%s(%s%s%s%s%s)",
                  c->allocation.locations[value].floored ? "whole_" : prefix,
                  rfnn_operator_of(node->op)->name, inputs[0], node->input_count > 1 ? ", " : "",
                  inputs[1], node->input_count > 2 ? ", " : "", inputs[2]);
}

const char *rfnn_expression(rfnn_emitter *c, rfnn_value value, rfnn_index index) {
    const rfnn_node *node = &c->graph->nodes[value];
    if (node->op == RFNN_OP_GATHER)
        return rfnn_value_element(c, node->inputs[0], gathered(c, value, index));
    const char *x[3] = {"", "", ""};
    for (int i = 0; i < node->input_count; i++)
        x[i] = rfnn_value_element(c, node->inputs[i], index);
    return rfnn_call_text(c, value, "", x);
}

void rfnn_record_access(rfnn_emitter *c, rfnn_value value, bool writes, bool own) {
    const rfnn_location *location = &c->allocation.locations[value];
    const rfnn_access access = {.space = !value              ? RFNN_IN_STAGED
                                         : location->spilled ? RFNN_IN_WORKSPACE
                                                             : RFNN_IN_SHARED,
                                .at = location->at,
                                .floats = RFNN_MAX(location->floats, 1),
                                .writes = writes,
                                .own = own};
    if (c->allocation.code.lanes == 1)
        return;
    for (size_t i = c->step_first; i < c->access_count; i++) {
        rfnn_access *known = &c->accesses[i];
        if (known->space == access.space && known->at == access.at &&
            known->floats == access.floats) {
            known->writes |= writes;
            known->own &= own;
            return;
        }
    }
    c->step.failed |=
        !RFNN_APPEND(c->step.arena, c->accesses, c->access_count, c->access_capacity, access);
}

/* Rows are adjacent in memory, so that the threads of a warp have no bank conflicts. */
static const char *stored_element(rfnn_emitter *c, rfnn_value value, rfnn_index index,
                                  bool writes) {
    const rfnn_location *location = &c->allocation.locations[value];
    const int slots = c->allocation.code.slots;
    if (location->form == RFNN_FORM_REGISTERS)
        return rfnn_width(c->graph, value) == 1
                   ? FORMAT(c, "v%d", value)
                   : FORMAT(c, "v%d[%s]", value, rfnn_index_text(c, index));
    rfnn_record_access(c, value, writes, index.text && index.text == c->own_index);
    const rfnn_index at = rfnn_index_at(c, rfnn_index_at(c, index, 1, RFNN_FIXED(location->at)),
                                        slots, (rfnn_index){slots > 1 ? "slot" : NULL, 0});
    return FORMAT(c, location->spilled ? "workspace[spill + %s]" : "wide[%s]",
                  rfnn_index_text(c, at));
}

const char *rfnn_value_element(rfnn_emitter *c, rfnn_value value, rfnn_index index) {
    const rfnn_node *node = &c->graph->nodes[value];
    const rfnn_form form = c->allocation.locations[value].form;
    index = node->width == 1 ? RFNN_FIXED(0) : index;
    switch (form) {
    case RFNN_FORM_GIVEN:
        return node->op == RFNN_OP_TENSOR
                   ? rfnn_tensor_element(c, node->matrix.tensor, index)
                   : rfnn_address_element(c, c->job->addresses[value], index);
    case RFNN_FORM_INLINE: return rfnn_expression(c, value, index);
    case RFNN_FORM_FUSED: return c->matmul;
    default: return stored_element(c, value, index, false);
    }
}

void rfnn_assign(rfnn_emitter *c, rfnn_value value, rfnn_index index, const char *expression) {
    EMIT(c, "%s = %s;\n", stored_element(c, value, index, true), expression);
}

static bool conflict(const rfnn_access *a, const rfnn_access *b) {
    return a->space == b->space && a->at < b->at + b->floats && b->at < a->at + a->floats &&
           (a->writes || b->writes) && !(a->own && b->own && a->at == b->at);
}

/* Whether a barrier is needed before the step whose accesses have been recorded. */
static bool end_accesses(rfnn_emitter *c) {
    bool needs_barrier = false;
    for (size_t late = c->step_first; late < c->access_count; late++)
        for (size_t early = 0; early < c->step_first; early++)
            needs_barrier = needs_barrier || conflict(&c->accesses[early], &c->accesses[late]);
    if (needs_barrier) {
        c->access_count -= c->step_first;
        memmove(c->accesses, c->accesses + c->step_first, sizeof *c->accesses * c->access_count);
    }
    c->step_first = c->access_count;
    return needs_barrier;
}

void rfnn_end_guarded_step(rfnn_emitter *c, rfnn_results needed_by) {
    const bool syncs = end_accesses(c);
    const rfnn_results guard = c->job->in_kernel && needed_by != c->still_needed_by ? needed_by : 0;
    if (c->guard && (syncs || guard != c->guard)) {
        rfnn_string_append(&c->body, "}\n");
        c->guard = 0;
    }
    if (syncs)
        rfnn_string_append(&c->body, "SYNC();\n");
    if (guard != c->guard)
        rfnn_string_append(&c->body, "if ((args.wanted & 0x%xu) != 0u) {\n", (unsigned)guard);
    rfnn_string_append(&c->body, "%s", rfnn_string_text(&c->step));
    c->guard = guard;
    c->step.length = 0;
}

void rfnn_end_step(rfnn_emitter *c, rfnn_results needed_by) {
    rfnn_end_guarded_step(c, c->job->limits.is_cuda ? 0 : needed_by);
}

void rfnn_exit_unless_wanted(rfnn_emitter *c, rfnn_results still_needed_by) {
    if (!c->job->limits.is_cuda || !still_needed_by || still_needed_by == c->still_needed_by)
        return;
    EMIT(c, "if ((args.wanted & 0x%xu) == 0u) LEAVE;\n", (unsigned)still_needed_by);
    rfnn_end_guarded_step(c, 0);
    c->still_needed_by = still_needed_by;
}

rfnn_loop rfnn_loop_of(const rfnn_emitter *c, size_t count, rfnn_sharing sharing) {
    return (rfnn_loop){.count = count,
                       .sharing = c->allocation.code.lanes > 1 ? sharing : RFNN_BY_EACH,
                       .unrolled = count <= (size_t)c->allocation.narrow};
}

static bool unroll(rfnn_emitter *c, rfnn_loop *loop) {
    const bool shared = loop->sharing == RFNN_AMONG_ALL;
    if (shared && !loop->written)
        EMIT(c, "if (lane == 0u) {\n");
    if (shared && loop->written == loop->count)
        EMIT(c, "}\n");
    loop->index = RFNN_FIXED(loop->written);
    return loop->written++ < loop->count;
}

bool rfnn_loop_next(rfnn_emitter *c, rfnn_loop *loop) {
    if (loop->unrolled)
        return unroll(c, loop);
    if (loop->written++) {
        EMIT(c, c->job->in_kernel ? "}\n" : "} }\n");
        c->trips = loop->outer_trips;
        c->loops--;
        c->own_index = loop->sharing == RFNN_AMONG_ALL ? NULL : c->own_index;
        return false;
    }
    const bool shared = loop->sharing == RFNN_AMONG_ALL;
    const int stride = shared ? c->allocation.code.lanes : 1;
    const char *name = loop->index.text = FORMAT(c, "i%d", c->loops++);
    /* In HLSL a loop's variable outlives it, unless the loop has a block to itself. */
    const char *before = c->job->in_kernel ? "" : "{ @_LOOP ";
    EMIT(c, "%sfor (uint %s = %s; %s < %zuu; %s += %du) {\n", before, name, shared ? "lane" : "0u",
         name, loop->count, name, stride);
    c->own_index = shared ? name : c->own_index;
    loop->outer_trips = c->trips;
    c->iterations += c->trips; /* the test that ends it */
    c->trips *= rfnn_divide_up(loop->count, stride);
    c->iterations += c->trips;
    return true;
}
