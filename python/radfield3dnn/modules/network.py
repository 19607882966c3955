"""Running and training a module. Samples are arrays [..., width], and any leading axes are kept."""

import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _c
from .._c import Floats
from ..errors import SettingsError
from . import module as built_in
from .module import Module


class Loss(NamedTuple):
    """Means over the samples."""

    total: float
    components: tuple[float, ...]


def _rows(values: ArrayLike, width: int, name: str) -> Floats:
    rows = _c.floats(values)
    if not rows.ndim or rows.shape[-1] != width:
        raise SettingsError(f"{name} must be [..., {width}], not of shape {rows.shape}")
    return rows


class Network:
    """A module compiled for a back end, with weights of its own. Threads that share one take turns.

    `input_gradients` also compiles what `differentiate` needs.
    """

    def __init__(
        self,
        module: Module,
        backend: str = "cpu",
        *,
        kernels: str | None = None,
        threads: int = 0,
        input_gradients: bool = False,
    ) -> None:
        options = {"kernels": kernels, "threads": threads, "input_gradients": input_gradients}
        self._open(module, _c.lib.rfnn_network_create, backend=backend, **options)

    def _open(self, module: Module, create: Any, *own: object, **options: Any) -> None:
        arguments = module._native, *own, _c.new("rfnn_network_options *", options)
        self._native = _c.make("rfnn_network", create, *arguments, parent=module)
        self._module, self._options = module, options
        self._targets = module.outputs  # without a loss, they are gradients of the outputs
        self._lock, self._error = threading.Lock(), _c.new("rfnn_error *")
        target = _c.target("rfnn_network_run", self._native, self._error)
        convert = partial(_rows, width=module.inputs, name="inputs")
        self._run = partial(_c.direct.run_network, target, module.inputs, module.outputs, convert)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Network, **self._options), (self.snapshot(),)

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The outputs."""
        with self._lock:
            outputs: Floats | None = self._run(inputs)
            if outputs is None:
                raise _c.exception(self._error)
        return outputs

    def differentiate(self, inputs: ArrayLike, output_gradients: ArrayLike) -> Floats:
        """The derivatives of your objective by the inputs, from those by the outputs."""
        return self._differentiate(inputs, output_gradients, False)

    def get_weights(self) -> dict[str, Floats]:
        """A copy of each parameter."""
        return self._by_parameter(self._copy_weights())

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Replaces those parameters, and leaves the rest."""
        flat = self._copy_weights()
        views = self._by_parameter(flat)
        for name, values in weights.items():
            if name not in views:
                raise SettingsError(f"there is no parameter {name!r}; choose from {list(views)}")
            given, shape = np.atleast_2d(values), views[name].shape
            if given.shape != shape:
                raise SettingsError(f"{name} has the shape {shape}, not {given.shape}")
            views[name][...] = given
        self._call(_c.lib.rfnn_network_set_weights, self._weight_buffer(flat))

    def snapshot(self) -> Module:
        """A module with the present weights, to save, chain or export."""
        with self._lock:
            return Module._make(_c.lib.rfnn_network_snapshot, self._native)

    def _call(self, function: Any, *arguments: object) -> None:
        with self._lock:
            if not function(self._native, *arguments, self._error):
                raise _c.exception(self._error)

    def _samples(self, inputs: ArrayLike, targets: ArrayLike) -> tuple[Any, Floats, Floats]:
        """An rfnn_samples, and the arrays that it points to."""
        x, t = (
            _rows(inputs, self._module.inputs, "inputs"),
            _rows(targets, self._targets, "targets"),
        )
        if x.shape[:-1] != t.shape[:-1]:
            raise SettingsError(f"inputs {x.shape} and targets {t.shape} differ in their samples")
        members = _c.pointer(x), _c.pointer(t), t.size // self._targets
        return _c.ffi.new("rfnn_samples *", members), x, t

    def _differentiate(self, inputs: ArrayLike, targets: ArrayLike, accumulate: bool) -> Floats:
        samples, rows, _targets = self._samples(inputs, targets)
        gradients = np.empty_like(rows)
        self._call(_c.lib.rfnn_network_differentiate, samples, accumulate, _c.pointer(gradients))
        return gradients

    def _weight_buffer(self, flat: Floats) -> Any:
        members = _c.lib.RFNN_LAYOUT_ROW_MAJOR, _c.pointer(flat), flat.nbytes
        return _c.ffi.new("rfnn_weight_buffer *", members)

    def _copy_weights(self) -> Floats:
        flat = np.empty(self._module.weight_count, np.float32)
        self._call(_c.lib.rfnn_network_get_weights, self._weight_buffer(flat))
        return flat

    def _by_parameter(self, flat: Floats) -> dict[str, Floats]:
        return {
            name: flat[p.offset : p.offset + p.shape[0] * p.shape[1]].reshape(p.shape)
            for name, p in self._module.parameters.items()
        }


class Trainer(Network):
    """A network that Adam trains. From a checkpoint or a pickle, it goes on where it was.

    `loss` is a kind that `modules.loss` takes, or a module. With None, each call's `targets` are
    the derivatives of your own objective by the outputs, and gradients are summed, not averaged.
    """

    def __init__(
        self,
        module: Module,
        loss: Module | str | None = "l2",
        *,
        learning_rate: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
        max_gradient_norm: float = 0.0,
        backend: str = "cpu",
        kernels: str | None = None,
        threads: int = 0,
        input_gradients: bool = False,
        loss_scale: float = 0.0,
    ) -> None:
        if not all(value > 0 for value in (*betas, epsilon)):  # the library reads 0 as its default
            raise SettingsError("betas and epsilon must be above 0")
        self._loss = built_in.loss_for(module, loss)
        self._settings: dict[str, Any] = {"betas": betas, "epsilon": epsilon}
        self._settings.update(weight_decay=weight_decay, max_gradient_norm=max_gradient_norm)
        members = [self._loss and self._loss._native, 0, *betas, epsilon]
        training = _c.new("rfnn_network_training *", [*members, weight_decay, max_gradient_norm])
        options: dict[str, Any] = {"backend": backend, "kernels": kernels, "threads": threads}
        options.update(input_gradients=input_gradients, loss_scale=loss_scale)
        self._open(module, _c.lib.rfnn_network_create_training, training, **options)
        self._targets = self._loss.targets if self._loss else module.outputs
        self.learning_rate = learning_rate

    def __reduce__(self) -> tuple[Any, ...]:
        arguments: dict[str, Any] = (
            self._options | self._settings | {"learning_rate": self.learning_rate}
        )
        return partial(Trainer, **arguments), (self.checkpoint(), self._loss)

    @property
    def learning_rate(self) -> float:
        """For the updates from now on."""
        return self._learning_rate

    @learning_rate.setter
    def learning_rate(self, value: float) -> None:
        self._call(_c.lib.rfnn_network_set_learning_rate, value)
        self._learning_rate = value

    def train(self, inputs: ArrayLike, targets: ArrayLike, steps: int = 1) -> None:
        """Cuts the samples into `steps` batches of one size, and takes a step for each in turn."""
        samples, *_arrays = self._samples(inputs, targets)
        self._call(_c.lib.rfnn_network_train, samples, steps)

    def accumulate(self, inputs: ArrayLike, targets: ArrayLike) -> None:
        """Adds the samples to the pending gradient."""
        samples, *_arrays = self._samples(inputs, targets)
        if self._loss:
            self._call(_c.lib.rfnn_network_accumulate, samples)
        else:
            self._call(_c.lib.rfnn_network_backward, samples.inputs, samples.targets, samples.count)

    def differentiate(
        self, inputs: ArrayLike, targets: ArrayLike, *, accumulate: bool = False
    ) -> Floats:
        """The derivatives of each sample's loss by its inputs. One pass can also accumulate."""
        return self._differentiate(inputs, targets, accumulate)

    def update(self) -> None:
        """Uses up the pending gradient in one step."""
        self._call(_c.lib.rfnn_network_update)

    def take_gradient(self) -> dict[str, Floats]:
        """Or hands it over, for an optimiser of your own."""
        flat = np.empty(self._module.weight_count, np.float32)
        self._call(_c.lib.rfnn_network_take_gradient, _c.pointer(flat), flat.size)
        return self._by_parameter(flat)

    def take_loss(self) -> Loss:
        """Of all samples that were trained on or accumulated since the last such call."""
        return self._report(_c.lib.rfnn_network_take_loss)

    def measure(self, inputs: ArrayLike, targets: ArrayLike) -> Loss:
        """Of other samples, for validation."""
        samples, *_arrays = self._samples(inputs, targets)
        return self._report(_c.lib.rfnn_network_measure, samples)

    def checkpoint(self) -> Module:
        """A snapshot that also holds Adam's moments, though not a pending gradient."""
        with self._lock:
            return Module._make(_c.lib.rfnn_network_checkpoint, self._native)

    def _report(self, function: Any, *arguments: object) -> Loss:
        report = _c.ffi.new("rfnn_loss_report *")
        self._call(function, *arguments, report)
        return Loss(report.total, tuple(report.components[0 : report.component_count]))
