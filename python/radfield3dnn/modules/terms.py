"""Modules and losses of your own: write the forward pass of one sample."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from ..errors import SettingsError
from .module import Module, activation_of, options_of

Operand: TypeAlias = "Term | ArrayLike"


class _Builder:
    """An rfnn_builder, which is gone once `forward` has returned."""

    def __init__(self, pointer: Any) -> None:
        self.pointer = pointer

    def call(self, operator: str, *arguments: object) -> "Term":
        if not self.pointer:
            raise SettingsError("a term can be used only in the call of `forward` that made it")
        function = getattr(_c.lib, f"rfnn_term_{operator}")
        return Term(self, function(self.pointer, *map(_c.converted, arguments)))

    def native(self, operand: Operand) -> Any:
        """Numbers become a constant."""
        if not isinstance(operand, Term):
            row = _row(operand)
            operand = self.call("constant", _c.address(row), row.size)
        if operand._builder is not self:
            raise SettingsError("a term can be used only in the call of `forward` that made it")
        return operand._native


def _row(values: ArrayLike) -> _c.Floats:
    row = np.atleast_1d(_c.floats(values))
    if row.ndim != 1:
        raise SettingsError(f"a term is one row of numbers, not of shape {row.shape}")
    return row


def _unary(name: str) -> Callable[["Term"], "Term"]:
    def apply(x: "Term") -> "Term":
        return x._builder.call("unary", getattr(_c.lib, f"RFNN_UNARY_{name}"), x._native)

    return apply


def _binary(name: str, swapped: bool = False) -> Callable[["Term", Operand], "Term"]:
    def apply(x: "Term", other: Operand) -> "Term":
        pair = [x._native, x._builder.native(other)][:: -1 if swapped else 1]
        return x._builder.call("binary", getattr(_c.lib, f"RFNN_BINARY_{name}"), *pair)

    return apply


class Term:
    """A row of floats. Arithmetic is element by element, and a single number serves them all.

    It has +, -, *, /, abs and indexing. `<`, `>` and `equal` give 1 or 0.
    """

    __array_ufunc__ = None  # so that an array on the left leaves the operation to the term

    def __init__(self, builder: _Builder, native: Any) -> None:
        self._builder, self._native = builder, native
        self.width: int = _c.lib.rfnn_term_width(builder.pointer, native)

    __neg__, __abs__, sign, sqrt = _unary("NEGATE"), _unary("ABS"), _unary("SIGN"), _unary("SQRT")
    exp, log, sin, cos = _unary("EXP"), _unary("LOG"), _unary("SIN"), _unary("COS")
    __add__, __radd__ = _binary("ADD"), _binary("ADD", swapped=True)
    __sub__, __rsub__ = _binary("SUBTRACT"), _binary("SUBTRACT", swapped=True)
    __mul__, __rmul__ = _binary("MULTIPLY"), _binary("MULTIPLY", swapped=True)
    __truediv__, __rtruediv__ = _binary("DIVIDE"), _binary("DIVIDE", swapped=True)
    __lt__, __gt__, equal = _binary("LESS"), _binary("LESS", swapped=True), _binary("EQUAL")
    minimum, maximum = _binary("MIN"), _binary("MAX")

    def __bool__(self) -> bool:
        raise TypeError("a term has no value while the module is built; choose with `where`")

    def __eq__(self, other: object) -> bool:
        raise TypeError("compare terms with `equal`")

    def __getitem__(self, index: int | slice | Sequence[int]) -> "Term":
        if not self.width:  # an earlier mistake, which `build` reports
            return self
        chosen = np.arange(self.width)[index].ravel().tolist()
        return self._builder.call("gather", self._native, chosen, len(chosen))

    def dense(self, name: str, width: int, activation: str | None = None) -> "Term":
        """With the parameters "<name>.weight" and "<name>.bias"."""
        return self._builder.call("dense", name, self._native, width, activation_of(activation))

    def layer_norm(self, name: str) -> "Term":
        return self._builder.call("layer_norm", name, self._native)

    def through(self, name: str, module: Module) -> "Term":
        """A copy of the module, with "<name>." before the names of its parameters."""
        return self._builder.call("module", name, module._native, self._native)

    def reuse(self, x: "Term", other: "Term") -> "Term":
        """What this term would be with `other` in place of `x`. The two share their weights."""
        return self._builder.call("reuse", self._native, *map(self._builder.native, (x, other)))

    def parameter(self, name: str, initial: ArrayLike) -> "Term":
        """New numbers that training moves, in the module that this term belongs to."""
        row = _row(initial)
        return self._builder.call("parameter", name, _c.address(row), row.size)

    def activate(self, activation: str) -> "Term":
        return self._builder.call("activate", activation_of(activation), self._native)

    def detach(self) -> "Term":
        """The same values, through which no gradient passes."""
        return self._builder.call("detach", self._native)

    def sum(self, group: int = 0) -> "Term":
        """Of each `group` adjacent elements, by default of all."""
        return self._builder.call("sum", self._native, group)

    def softmax(self, group: int = 0) -> "Term":
        return self._builder.call("softmax", self._native, group)


def where(condition: Term, yes: Operand, no: Operand) -> Term:
    return condition._builder.call("select", *map(condition._builder.native, (condition, yes, no)))


def concat(first: Term, *rest: Operand) -> Term:
    parts = [first._builder.native(part) for part in (first, *rest)]
    return first._builder.call("concat", parts, len(parts))


def build(
    forward: Callable[..., Term],
    inputs: int,
    outputs: int,
    *,
    targets: int = 0,
    name: str | None = None,
    seed: int = 0,
) -> Module:
    """Calls `forward(input)` once, or for a loss `forward(prediction, target)`.

    A loss has `targets` above 0, and its outputs are components whose sum training makes small.
    """
    failures: list[BaseException] = []

    def trace(pointer: Any, given: Any, target: Any, _user: Any) -> Any:
        builder = _Builder(pointer)
        try:
            result = forward(*(Term(builder, x) for x in (given, target)[: 1 + bool(targets)]))
            if not isinstance(result, Term):
                raise TypeError(f"forward must return a Term, not {type(result).__name__}")
            return builder.native(result)
        except BaseException as failure:
            failures.append(failure)
            return [0]
        finally:
            builder.pointer = None

    callback = _c.ffi.callback("rfnn_term(rfnn_builder *, rfnn_term, rfnn_term, void *)", trace)
    recipe = _c.new("rfnn_module_recipe *", [inputs, outputs, targets, callback])
    try:
        return Module._make(_c.lib.rfnn_module_build, recipe, options_of(name, seed))
    finally:
        if failures:
            raise failures[0] from None
