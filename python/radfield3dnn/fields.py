"""Fields as arrays: .rf3 files, and .vti files for ParaView."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c
from ._c import AnyPath, Floats
from .beams import Beam, NamedInput, NativeBeam, beam_from_c, inputs_from_c, native_inputs, numbers
from .errors import Error, SettingsError

TEXTS = "geometry physics_list tube software software_version repository commit doi".split()  # noqa: SIM905
SCENE_KEYS = "rfnn_scene", "rfnn_solids"
# By rfnn_layer_type.
DTYPES = ["u1", "<f2", "<f4", "<f8", "i1", "u1", "<i4", "<u4", "<u8", "<f4", "<f4", "<i8", "<f4"]


@dataclass(eq=False)
class Layer:
    values: NDArray[Any]
    """[x, y, z], or [x, y, z, component]. Lobes of direction are [x, y, z, lobe, 5]."""
    unit: str = ""
    bin_width_ev: float = 0.0
    """Of a histogram, whose bins start at 0."""


@dataclass(eq=False)
class Field:
    """A box of voxels, centred on the isocentre."""

    voxel_m: Sequence[float]
    channels: Mapping[str, Mapping[str, Layer]]
    beam: Beam = field(default_factory=Beam)
    primaries: int = 0
    texts: Mapping[str, str] = field(default_factory=dict)
    """Such as "geometry" and "physics_list"."""
    scene: Mapping[str, Layer] = field(default_factory=dict, repr=False)
    """The simulator's record of the scene, as it is stored. Training tells scenes apart by it."""
    scene_inputs: Sequence[NamedInput] = ()
    """What its scene declares. Their values are `beam.inputs`."""

    def __getitem__(self, names: tuple[str, str]) -> NDArray[Any]:
        """The values of field[channel, layer]."""
        return self.channels[names[0]][names[1]].values


def on_grid(flat: NDArray[Any], counts: Sequence[int], components: int = 0) -> NDArray[Any]:
    """A view [x, y, z], or [x, y, z, component], of values with x fastest."""
    return flat.reshape(*list(counts)[::-1], *[components] * (components > 0)).swapaxes(0, 2)


def _until_null(function: Any, *arguments: object) -> Iterator[Any]:
    return takewhile(bool, (function(*arguments, index) for index in count()))


def _layer_from_c(layer: Any, counts: Sequence[int]) -> Layer:
    stored = np.empty(layer.voxels * layer.voxel_bytes, np.uint8)
    _c.call(_c.lib.rfnn_layer_read_bytes, layer, 0, layer.voxels, _c.ffi.from_buffer(stored))
    flat = stored.view(DTYPES[layer.type])
    components = flat.size // layer.voxels
    is_scalar = components == 1 and layer.type != _c.lib.RFNN_LAYER_HISTOGRAM
    values = on_grid(flat, counts, 0 if is_scalar else components)
    if layer.type == _c.lib.RFNN_LAYER_VMF_MIXTURE:
        values = values.reshape(*values.shape[:3], -1, _c.lib.RFNN_VMF_LOBE_FLOATS)
    return Layer(values, _c.string(layer.unit), layer.energy.bin_width_ev)


def field_from_c(native: Any) -> Field:
    """Copies and closes it."""
    lib = _c.lib
    with native:
        info = lib.rfnn_field_get_info(native)
        channels = {
            _c.string(channel): {
                _c.string(layer.name): _layer_from_c(layer, info.grid.counts)
                for layer in _until_null(lib.rfnn_field_layer_at, native, channel)
            }
            for channel in _until_null(lib.rfnn_field_channel_at, native)
        }
        texts = {name: _c.string(getattr(info.texts, name)) for name in TEXTS}
        beam = beam_from_c(info.beam, {})
        scene = {
            key: _layer_from_c(layer, (1, 1, 1))
            for key in SCENE_KEYS
            if (layer := lib.rfnn_field_find_layer(native, _c.ffi.NULL, key.encode()))
        }
        inputs = inputs_from_c(info.scene_inputs, info.scene_input_count)
        return Field(tuple(info.grid.voxel_m), channels, beam, info.primaries, texts, scene, inputs)


def read_field(path: AnyPath) -> Field:
    """Every layer, in its stored type and under its stored name."""
    options = _c.new("rfnn_field_options *", {"on_demand": True})
    native = _c.make("rfnn_field", _c.lib.rfnn_field_open, path, options)
    try:
        return field_from_c(native)
    except Error as failure:
        raise type(failure)(f"{os.fspath(path)}: {failure}") from None


def _check_layer(name: str, layer: Layer, counts: Sequence[int]) -> None:
    shape = np.shape(layer.values)
    if len(shape) not in (3, 4) or shape[:3] != counts or 0 in shape:
        raise SettingsError(f"{name} has the shape {shape}; every layer needs the same [x, y, z]")
    if (len(shape) == 4) != (layer.bin_width_ev > 0):
        raise SettingsError(f"{name} must be [x, y, z], or [x, y, z, bin] with a bin_width_ev")


def _x_fastest(values: ArrayLike) -> Floats:
    """[z, y, x, ...]. It is no copy if the values already lie so, as those from the library do."""
    return _c.floats(np.swapaxes(values, 0, 2))


def _lend_layer(native: Any, channel: str | None, name: str, layer: Layer) -> Floats:
    """Gives the array that must outlive the field."""
    values = _x_fastest(layer.values)
    bins = values.shape[3] if values.ndim == 4 else 0
    members = [channel, name, layer.unit, [bins, layer.bin_width_ev]]
    description = _c.new("rfnn_layer_description *", members)
    _c.call(_c.lib.rfnn_field_lend_layer, native, description, _c.pointer(values))
    return values


def write_vti(path: AnyPath, arrays: Mapping[str, ArrayLike], box_m: Sequence[float]) -> None:
    """Writes arrays [x, y, z] or [x, y, z, component], such as a prediction's, for ParaView.

    They fill a box around the isocentre, such as the model's `box_m`.
    """
    given = {name: np.asarray(array) for name, array in arrays.items()}
    if not given:
        raise SettingsError("give at least one array to write")
    counts = next(iter(given.values())).shape[:3]
    for name, array in given.items():
        if array.ndim not in (3, 4) or array.shape[:3] != counts or not array.size:
            raise SettingsError(f"{name} has the shape {array.shape}; all need the same [x, y, z]")
        steps = array.strides  # a batch from the library has x fastest, and its first axis slowest
        if array.ndim == 4 and 0 < steps[1] < steps[2] < steps[3] < steps[0]:
            raise SettingsError(f"{name} is of several beams or fields: write one, as {name}[0]")
    stored = {name: _x_fastest(array) for name, array in given.items()}
    rows = [[name, a[0, 0, 0].size, _c.pointer(a)] for name, a in stored.items()]
    voxel_m = np.divide(numbers(box_m, 3, "box_m"), counts).tolist()
    grid, volumes = _c.new("rfnn_field_grid *", [counts, voxel_m]), _c.new("rfnn_volume[]", rows)
    _c.call(_c.lib.rfnn_volume_write_vti, path, grid, volumes, len(rows))


def write_field(path: AnyPath, field: Field) -> None:
    """Stores the layers as float32, in an .rf3 file or, by its name, a .vti file.

    The file appears only once it is whole.
    """
    layers = [(c, n, layer) for c, named in field.channels.items() for n, layer in named.items()]
    if not layers:
        raise SettingsError("a field needs a layer")
    counts = np.shape(layers[0][2].values)[:3]
    if os.fspath(path).lower().endswith(".vti"):
        arrays = {f"{c}/{n} [{a.unit}]".removesuffix(" []"): a.values for c, n, a in layers}
        voxel_m = numbers(field.voxel_m, 3, "voxel_m")
        return write_vti(path, arrays, [e * n for e, n in zip(voxel_m, counts, strict=False)])
    for channel, name, layer in layers:
        _check_layer(f"{channel}/{name}", layer, counts)
    keys = [(None, key, layer) for key, layer in field.scene.items()]
    for _, key, layer in keys:
        _check_layer(key, layer, (1, 1, 1))
    if unknown := set(field.texts) - set(TEXTS):
        raise SettingsError(f"a field has no text {min(unknown)!r}; it has {', '.join(TEXTS)}")
    beam = NativeBeam(field.beam)
    grid = [counts, numbers(field.voxel_m, 3, "voxel_m")]
    members = {"grid": grid, "beam": beam.pointer[0], "primaries": field.primaries}
    members.update(native_inputs(field.scene_inputs), texts=dict(field.texts))
    description = _c.new("rfnn_field_description *", members)
    with _c.make("rfnn_field", _c.lib.rfnn_field_create, description) as native:
        _lent = [_lend_layer(native, *entry) for entry in (*layers, *keys)]
        _c.call(_c.lib.rfnn_field_save, native, path)
