"""Modules, and those that are built in. Initial weights follow from a `name` and a `seed`."""

from dataclasses import dataclass
from typing import Any, Self

from .. import _c
from .._c import AnyPath
from ..errors import SettingsError


@dataclass(frozen=True)
class Parameter:
    shape: tuple[int, int]
    """A matrix has a row for each output, a table one for each entry, and a vector is one row."""
    offset: int
    """Among the row-major weights."""
    frozen: bool


class Module:
    """Maps a row of `inputs` floats to one of `outputs`, and holds its weights. It never changes.

    A loss also takes a row of `targets`. A Network runs a module, and a Trainer trains it.
    """

    def __init__(self, native: Any) -> None:
        """The functions of this package make modules."""
        self._native, info = native, _c.lib.rfnn_module_get_info(native)
        self.name = _c.string(info.name)
        self.inputs: int = info.inputs
        self.outputs: int = info.outputs
        self.targets: int = info.targets
        self.weight_count: int = info.weight_count
        self.optimiser_steps: int = info.optimiser_steps
        """Of a Trainer's checkpoint; otherwise 0."""
        self.parameters = {
            _c.string(p.name): Parameter((p.rows, p.columns), p.offset, p.frozen)
            for p in _c.items(info.parameters, info.parameter_count)
        }

    @classmethod
    def _make(cls, function: Any, *arguments: object) -> Self:
        return cls(_c.make("rfnn_module", function, *arguments))

    @classmethod
    def load(cls, source: AnyPath | bytes) -> Self:
        """Of a file that `save` or the C library has written, or of its bytes."""
        if isinstance(source, bytes):
            return cls._make(_c.lib.rfnn_module_open_memory, source, len(source), _c.ffi.NULL)
        return cls._make(_c.lib.rfnn_module_open, source, _c.ffi.NULL)

    def __reduce__(self) -> tuple[Any, ...]:
        size, save = _c.new("size_t *"), _c.lib.rfnn_module_save_memory
        _c.call(save, self._native, _c.ffi.NULL, 0, size)
        room = _c.new(f"char[{size[0]}]")
        _c.call(save, self._native, room, size[0], size)
        return Module.load, (_c.ffi.buffer(room)[:],)

    def __repr__(self) -> str:
        return f"<Module {self.name}: {self.inputs} -> {self.outputs}, {self.weight_count} weights>"

    def freeze(self, part: str | None = None, frozen: bool = True) -> Self:
        """A copy in which training leaves a part as it is, or moves it again.

        `part` is a parameter's name, or what comes before a dot in it. By default it is all.
        """
        return self._make(_c.lib.rfnn_module_freeze, self._native, _c.converted(part), frozen)

    def save(self, path: AnyPath) -> None:
        _c.call(_c.lib.rfnn_module_save, self._native, path)

    def export_onnx(self, path: AnyPath) -> None:
        """From "input" [n, inputs] to "output" [n, outputs]."""
        _c.call(_c.lib.rfnn_module_export_onnx, self._native, path)

    def export_shader(
        self,
        folder: AnyPath,
        name: str = "network",
        *,
        loss: "Module | str | None" = None,
        half: bool = False,
        from_buffer: bool = False,
    ) -> None:
        """Writes NAME.glsl, NAME.hlsl and NAME.weights. The keywords are `rfnn shader`'s flags."""
        loss = loss_for(self, loss)
        choices = {"name": name, "half": half, "from_buffer": from_buffer}
        options = _c.new("rfnn_shader_options *", choices | {"loss": loss and loss._native})
        with _c.make("rfnn_shader", _c.lib.rfnn_shader_of_module, self._native, options) as shader:
            _c.call(_c.lib.rfnn_shader_write, shader, folder)


def choose(what: str, enumeration: str, prefix: str, name: str) -> int:
    """The enumerator whose name, in lower case, follows the prefix."""
    known = {
        key.removeprefix(prefix).lower(): int(value)
        for key, value in _c.ffi.typeof(enumeration).relements.items()
        if not key.endswith("_COUNT")
    }
    if name not in known:
        raise SettingsError(f"there is no {what} {name!r}; choose from {sorted(known)}")
    return known[name]


def activation_of(name: str | None) -> int:
    return choose("activation", "rfnn_activation", "RFNN_ACTIVATION_", name or "none")


def options_of(name: str | None, seed: int = 0) -> Any:
    return _c.new("rfnn_module_options *", {"name": name, "seed": seed})


def mlp(
    inputs: int,
    outputs: int,
    *,
    hidden_layers: int = 2,
    hidden_width: int = 64,
    activation: str = "relu",
    output_activation: str | None = None,
    name: str | None = None,
    seed: int = 0,
) -> Module:
    """A multilayer perceptron, with the parameters "0.weight", "0.bias" and so on.

    An activation is "relu", "leaky_relu", "sigmoid", "tanh", "silu", "gelu", "softplus", "exp" or
    "sine".
    """
    activations = activation_of(activation), activation_of(output_activation)
    shape = _c.new("rfnn_mlp_shape *", [inputs, outputs, hidden_layers, hidden_width, *activations])
    return Module._make(_c.lib.rfnn_module_mlp, shape, options_of(name, seed))


def frequency(inputs: int, octaves: int, *, name: str | None = None) -> Module:
    """For each input x and each k below `octaves`, the sine and then the cosine of 2ᵏπx."""
    return Module._make(_c.lib.rfnn_module_frequency, inputs, octaves, options_of(name))


def hash_grid(
    inputs: int,
    *,
    levels: int = 16,
    features_per_level: int = 2,
    base_resolution: int = 16,
    level_scale: float = 2.0,
    log2_rows: int = 19,
    name: str | None = None,
    seed: int = 0,
) -> Module:
    """A multiresolution table over 1 to 3 inputs from 0 to 1, with the parameter "table"."""
    members = [inputs, levels, features_per_level, base_resolution, level_scale, log2_rows]
    encoding = _c.new("rfnn_hash_encoding *", members)
    return Module._make(_c.lib.rfnn_module_hash_grid, encoding, options_of(name, seed))


def chain(*parts: Module, name: str | None = None) -> Module:
    """Feeds each part to the next. Their parameters get "0.", "1." and so on before their names."""
    natives = [part._native for part in parts]
    return Module._make(_c.lib.rfnn_module_chain, natives, len(parts), options_of(name))


def loss(kind: str, width: int, *, name: str | None = None) -> Module:
    """The mean of "l2", "l1", "huber", "relative_l2" or "logistic" over `width` outputs."""
    chosen = choose("loss", "rfnn_loss_kind", "RFNN_LOSS_", kind)
    return Module._make(_c.lib.rfnn_module_loss, chosen, width, options_of(name))


def loss_for(module: Module, given: Module | str | None) -> Module | None:
    """The built-in loss on the module's outputs, if its kind is given."""
    return loss(given, module.outputs) if isinstance(given, str) else given
