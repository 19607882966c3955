"""Fields as arrays: .rf3 files, and .vti files for ParaView."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c
from ._c import AnyPath, Floats
from ._handles import output_names
from .beams import Beam, NamedInput, NativeBeam, beam_from_c, inputs_from_c, native_inputs, numbers
from .errors import Error, SettingsError

TEXTS = "geometry physics_list tube software software_version repository commit doi".split()  # noqa: SIM905
SCENE_KEYS = "rfnn_scene", "rfnn_solids"
# By rfnn_layer_type.
DTYPES = [np.dtype(code) for code in "u1 <f2 <f4 <f8 i1 u1 <i4 <u4 <u8 <f4 <f4 <i8 <f4".split()]  # noqa: SIM905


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
    return takewhile(bool, map(partial(function, *arguments), count()))


def _layer_from_c(layer: Any, counts: Sequence[int], error: Any) -> Layer:
    """`counts` are along z, y and x."""
    lib, kind = _c.lib, layer.type
    components = layer.voxel_bytes // DTYPES[kind].itemsize
    if kind == lib.RFNN_LAYER_VMF_MIXTURE:
        within = [components // lib.RFNN_VMF_LOBE_FLOATS, lib.RFNN_VMF_LOBE_FLOATS]
    else:
        within = [components] if components != 1 or kind == lib.RFNN_LAYER_HISTOGRAM else []
    values = np.empty((*counts, *within), DTYPES[kind])
    if not lib.rfnn_layer_read_bytes(layer, 0, layer.voxels, _c.ffi.from_buffer(values), error):
        raise _c.exception(error)
    return Layer(values.swapaxes(0, 2), _c.string(layer.unit), layer.energy.bin_width_ev)


def field_from_c(native: Any) -> Field:
    """Copies and closes it."""
    lib, error = _c.lib, _c.ffi.new("rfnn_error *")
    with native:
        info = lib.rfnn_field_get_info(native)
        counts = list(info.grid.counts)[::-1]
        channels = {
            _c.string(channel): {
                _c.string(layer.name): _layer_from_c(layer, counts, error)
                for layer in _until_null(lib.rfnn_field_layer_at, native, channel)
            }
            for channel in _until_null(lib.rfnn_field_channel_at, native)
        }
        texts = {name: _c.string(getattr(info.texts, name)) for name in TEXTS}
        beam = beam_from_c(info.beam, {})
        scene = {
            key: _layer_from_c(layer, (1, 1, 1), error)
            for key in SCENE_KEYS
            if (layer := lib.rfnn_field_find_layer(native, _c.ffi.NULL, key.encode()))
        }
        inputs = inputs_from_c(info.scene_inputs, info.scene_input_count)
        return Field(tuple(info.grid.voxel_m), channels, beam, info.primaries, texts, scene, inputs)


def read_field(path: AnyPath) -> Field:
    """Every layer, in its stored type and under its stored name."""
    options = _c.ffi.new("rfnn_field_options *", {"on_demand": True})
    native = _c.make("rfnn_field", _c.lib.rfnn_field_open, path, options)
    try:
        return field_from_c(native)
    except Error as failure:
        raise type(failure)(f"{os.fspath(path)}: {failure}") from None


def _check_layer(name: str, layer: Layer, counts: Sequence[int]) -> None:
    shape = np.asarray(layer.values).shape
    if len(shape) not in (3, 4) or shape[:3] != counts or 0 in shape:
        raise SettingsError(f"{name} has the shape {shape}; every layer needs the same [x, y, z]")
    if (len(shape) == 4) != (layer.bin_width_ev > 0):
        raise SettingsError(f"{name} must be [x, y, z], or [x, y, z, bin] with a bin_width_ev")


def _x_fastest(values: ArrayLike) -> Floats:
    """[z, y, x, ...]. It is no copy if the values already lie so, as those from the library do."""
    return _c.floats(np.asarray(values).swapaxes(0, 2))


def _lend_layer(native: Any, channel: str | None, name: str, layer: Layer, error: Any) -> Floats:
    """Gives the array that must outlive the field."""
    values = _x_fastest(layer.values)
    bins = values.shape[3] if values.ndim == 4 else 0
    texts = [_c.converted(text) for text in (channel, name, layer.unit)]
    description = _c.ffi.new("rfnn_layer_description *", [*texts, [bins, layer.bin_width_ev]])
    if not _c.lib.rfnn_field_lend_layer(native, description, _c.pointer(values), error):
        raise _c.exception(error)
    return values


def _is_even(counts: Sequence[int], edges_m: Sequence[float]) -> bool:
    """Whether the axes have as many voxels each, or the voxels are cubes."""
    sides_m = [edge / voxels for edge, voxels in zip(edges_m, counts, strict=True)]
    return len(set(counts)) == 1 or max(sides_m) <= 1.001 * min(sides_m)


def _is_batch(name: str, array: NDArray[Any], edges_m: Sequence[float], is_sure: bool) -> bool:
    """Whether four axes are [beam, x, y, z]. `is_sure` if another array confirms the grid."""
    steps = array.strides  # the library's arrays have components fastest, then x, and beams slowest
    if 0 < steps[1] < steps[2] < steps[3] < steps[0]:
        return True
    if is_sure or name == "spectrum" or 0 < steps[3] < steps[0] < steps[1] < steps[2]:
        return False
    is_even_without_first = _is_even(array.shape[1:], edges_m)
    return name in output_names() or (
        is_even_without_first and not _is_even(array.shape[:3], edges_m)
    )


def write_vti(path: AnyPath, arrays: Mapping[str, ArrayLike], box_m: Sequence[float]) -> None:
    """Writes arrays [x, y, z] or [x, y, z, component], such as a prediction's, for ParaView.

    They fill a box around the isocentre, such as the model's `box_m`. An array of several beams
    is refused, where its name, its shape in that box or its order in memory shows it.
    """
    given = {name: np.asarray(array) for name, array in arrays.items()}
    if not given:
        raise SettingsError("give at least one array to write")
    counts, edges_m = next(iter(given.values())).shape[:3], numbers(box_m, 3, "box_m")
    is_sure = any(array.ndim == 3 for array in given.values())
    rows = []  # keeps alive what the volumes point to
    for name, array in given.items():
        if array.ndim not in (3, 4) or array.shape[:3] != counts or not array.size:
            raise SettingsError(f"{name} has the shape {array.shape}; all need the same [x, y, z]")
        if array.ndim == 4 and _is_batch(name, array, edges_m, is_sure):
            raise SettingsError(
                f"{name} seems to be of several beams or fields: write one, as {name}[0]. "
                "If its last axis holds components, write an array [x, y, z] with it"
            )
        components = array.shape[3] if array.ndim == 4 else 1
        rows.append([_c.converted(name), components, _c.pointer(_x_fastest(array))])
    voxel_m = [edge / voxels for edge, voxels in zip(edges_m, counts, strict=True)]
    grid, volumes = (
        _c.ffi.new("rfnn_field_grid *", [counts, voxel_m]),
        _c.ffi.new("rfnn_volume[]", rows),
    )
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
        error = _c.ffi.new("rfnn_error *")
        _lent = [_lend_layer(native, *entry, error) for entry in (*layers, *keys)]
        _c.call(_c.lib.rfnn_field_save, native, path)
