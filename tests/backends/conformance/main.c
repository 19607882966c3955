/* conformance [KERNELS]: checks the gradient rules and every kernel set that this machine can run,
 * or just the named set. */
#include "checks.h"

#include "backends/cpu/step.h"

#include <stdio.h>

typedef struct tally {
    rfnn_arena arena;
    rfnn_error error;
    int passed, failed;
} tally;

static void count(tally *t, bool passed, const char *of, const char *name, int variant) {
    if (!passed)
        printf("FAILED %s, %s %d: %s\n", of, name, variant, t->error.message);
    t->passed += passed;
    t->failed += !passed;
    rfnn_arena_release(&t->arena);
}

static void check_cases(tally *t, const subject *s, const test_case *cases, size_t case_count) {
    for (const test_case *c = cases; c < cases + case_count; c++)
        for (int v = 0; v < c->variants; v++) {
            count(t, check_case(c, v, s, &t->arena, &t->error), s->processor.kernels, c->name, v);
            count(t, check_lone_beam(c, v, s, &t->arena, &t->error), "a lone beam", c->name, v);
        }
}

static void check_kernels(tally *t, const char *kernels) {
    const subject s = {{&rfnn_cpu_backend, .kernels = kernels}, .tolerance = 5e-6};
    printf("checking the %s kernels\n", kernels);
    check_cases(t, &s, test_cases, test_case_count);
    check_cases(t, &s, cpu_cases, cpu_case_count);
    count(t, check_functions(&s, &t->arena, &t->error), kernels, "functions", 0);
    count(t, check_lattices(&s, &t->arena, &t->error), kernels, "lattices", 0);
}

int main(int argc, char **argv) {
    tally t = {0};
    if (argc > 1) {
        check_kernels(&t, argv[1]);
    } else {
        for (const test_case *c = test_cases; c < test_cases + test_case_count; c++)
            for (int v = 0; !c->bends_gradient && v < c->variants; v++)
                count(&t, check_gradient_rules(c, v, &t.arena, &t.error), "autodiff", c->name, v);
        for (int i = 0; rfnn_kernel_set_at(i); i++)
            check_kernels(&t, rfnn_kernel_set_at(i)->name);
    }
    printf("%d passed, %d failed\n", t.passed, t.failed);
    return t.failed != 0;
}
