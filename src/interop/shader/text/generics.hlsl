#ifdef @_AUTODIFF
#ifndef RFNN_MODULES
#define RFNN_MODULES
interface rfnn_module<let INPUTS : int, let OUTPUTS : int> {
    [BackwardDifferentiable] float[OUTPUTS] forward(float x[INPUTS]);
}

struct rfnn_chain<let INPUTS : int, let HIDDEN : int, let OUTPUTS : int, First : rfnn_module<INPUTS, HIDDEN>,
                  Second : rfnn_module<HIDDEN, OUTPUTS>> : rfnn_module<INPUTS, OUTPUTS> {
    First first;
    Second second;
    [BackwardDifferentiable] float[OUTPUTS] forward(float x[INPUTS]) { return second.forward(first.forward(x)); }
}
#endif

void @_apply_backward(inout DifferentialPair<float[@_INPUTS]> x, float dy[@_OUTPUTS]) {
    float dx[@_INPUTS];
    @_backward(x.p, dy, dx);
    x = diffPair(x.p, dx);
}

[BackwardDerivative(@_apply_backward)] float[@_OUTPUTS] @_apply(float x[@_INPUTS]) {
    float y[@_OUTPUTS];
    @_forward(x, y);
    return y;
}

struct @_module : rfnn_module<@_INPUTS, @_OUTPUTS> {
    [BackwardDifferentiable] float[@_OUTPUTS] forward(float x[@_INPUTS]) { return @_apply(x); }
}
#endif
