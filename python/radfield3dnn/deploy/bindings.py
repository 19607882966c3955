"""A predictor's bound buffers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _c, _handles
from .._c import Floats
from ..errors import BindingError, IncompleteSetupError
from .buffers import Buffer, Layout, as_volume, inspect, layout_of, readings_of
from .devices import DeviceKind, SessionMemory
from .metadata import ModelInput, ModelOutput, names_in

# In the order of rfnn_input_kind.
INPUTS = [
    ModelInput.BEAM_DIRECTION,
    ModelInput.SOURCE_DISTANCE,
    ModelInput.TUBE_SPECTRUM,
    ModelInput.BEAM_COLLIMATION,
    ModelInput.PATIENT_TRANSLATION_3D,
]
OUTPUTS = [ModelOutput.FLUX, ModelOutput.SPECTRUM, ModelOutput.AIR_KERMA, ModelOutput.ERROR]


def _kind_of(flag: ModelOutput) -> int:
    return _handles.output_names().index(str(flag.name).lower())


def given_outputs(predictor: Any) -> ModelOutput:
    """Those that can be bound, which leaves out a dose that is refused."""
    check = _c.lib.rfnn_predictor_check_output
    return ModelOutput(sum(f for f in OUTPUTS if check(predictor, _kind_of(f), _c.ffi.NULL)))


def input_widths(info: Any) -> dict[ModelInput, int]:
    """The floats of each of radfield3d-nn's inputs that the model takes."""
    return {flag: n for kind, flag in enumerate(INPUTS) if (n := info.input_floats[kind])}


@dataclass
class Output:
    given: Buffer
    axes: str
    grid: tuple[int, ...]
    """That it was bound for."""
    bins: int
    staged: Floats | None = None
    """What the library writes, if it cannot write the given one."""

    def convert(self, grid: tuple[int, ...], voxels: NDArray[np.int32] | None) -> None:
        if self.staged is not None and self.given.host is not None:
            where = ... if voxels is None else tuple(voxels.T)
            result = as_volume(self.staged, "", grid, self.bins)
            as_volume(self.given.host, self.axes, grid, self.bins)[where] = result[where]


class Bindings:
    """Gives buffers to the library's predictor, and keeps them alive."""

    def __init__(self, predictor: Any, model: Any, memory: SessionMemory, stream: int) -> None:
        """`stream` is the caller's CUDA stream, to which runs go, or 0."""
        self._predictor, self._memory, self._stream = predictor, memory, stream
        self._info = _c.lib.rfnn_model_get_info(model)
        self._device = _c.lib.rfnn_model_get_device(model)
        if stream:
            _c.call(_c.lib.rfnn_cuda_set_stream, predictor, _c.ffi.cast("void *", stream))
        self.grid: tuple[int, ...] = (0, 0, 0)
        self.inputs: dict[ModelInput, Buffer] = {}
        self.outputs: dict[ModelOutput, Output] = {}
        self.is_plain = True
        """A run needs nothing done before it or after."""

    def set_grid(self, counts: Sequence[int]) -> None:
        self.grid = _handles.set_grid(self._predictor, counts)
        self._review()

    def clear(self) -> None:
        lib, nothing = _c.lib, _handles.buffer(None)
        for kind in range(len(INPUTS)):
            _c.call(lib.rfnn_predictor_bind_input, self._predictor, kind, nothing)
        for kind in map(_kind_of, OUTPUTS):
            _c.call(lib.rfnn_predictor_bind_output, self._predictor, kind, nothing)
        self.inputs, self.outputs, self.is_plain = {}, {}, True

    def bind_input(self, flag: ModelInput, given: object, count: int, convert: bool) -> None:
        name = f"the {flag.name} buffer"
        buffer = inspect(given, name)
        _check_size(buffer, count, name)
        if flag in INPUTS and count and not buffer.size == max(buffer.shape, default=1) == count:
            raise BindingError(
                f"{name} has the shape {buffer.shape}, but a run takes one beam, of {count} "
                f"value{'s' * (count != 1)}; bind just those, and run once for each beam"
            )
        if self._check_match(buffer, buffer.is_contiguous, convert, name):
            buffer = inspect(np.array(buffer.host, np.float32, order="C"), name)
        if flag in INPUTS:
            lib, kind = _c.lib, INPUTS.index(flag)
            on_gpu = buffer.host is None
            bind = lib.rfnn_cuda_bind_input if on_gpu else lib.rfnn_predictor_bind_input
            _c.call(bind, self._predictor, kind, _native(buffer), refusal=BindingError)
        self.inputs[flag] = buffer
        self._review()

    def bind_output(
        self, flag: ModelOutput, given: object, convert: bool, bins_first: bool | None
    ) -> None:
        name, kind = f"the {flag.name} buffer", _kind_of(flag)
        _c.call(_c.lib.rfnn_predictor_check_output, self._predictor, kind, refusal=BindingError)
        if not self.grid[0]:
            raise IncompleteSetupError(f"call set_voxel_grid before binding {name}")
        buffer, bins = inspect(given, name), self._info.output_floats[kind]
        if not buffer.writable:
            raise BindingError(f"{name} is read-only")
        _check_size(buffer, math.prod(self.grid) * bins, name)
        axes = self._find_axes(flag, buffer, bins, bins_first)
        is_tiny = flag in (ModelOutput.FLUX, ModelOutput.AIR_KERMA) and self._info.absolute
        if buffer.dtype.itemsize < 4 and is_tiny:
            what = _handles.output_names()[kind]
            raise BindingError(f"{name} holds float16, where most {what} would be 0; use float32")
        layout = layout_of(buffer, axes, self.grid, bins)
        output = Output(buffer, axes, self.grid, bins)
        self._check_match(buffer, layout is not None, convert, name)
        if layout is None or buffer.dtype != np.float32 or buffer.address % 4:
            output.staged = np.empty(buffer.size, np.float32)
            buffer, layout = inspect(output.staged, name), Layout()
        if buffer.host is None:
            bind, arguments = _c.lib.rfnn_cuda_bind_output, [_native(buffer, layout=layout)]
        else:
            bind, arguments = _c.lib.rfnn_predictor_bind_output_as, [_native(buffer), layout]
        _c.call(bind, self._predictor, kind, *arguments, refusal=BindingError)
        self.outputs[flag] = output
        self._review()

    def check_complete(self) -> None:
        unbound = [flag for flag in input_widths(self._info) if flag not in self.inputs]
        missing = [] if self.grid[0] else ["a grid (set_voxel_grid)"]
        missing += [f"{names_in(flag)} (bind_global_parameter)" for flag in unbound]
        missing += [] if self.outputs else ["an output (bind_output_layer)"]
        if missing:
            raise IncompleteSetupError(f"the predictor still needs {', '.join(missing)}")
        for flag, output in self.outputs.items():
            if output.axes and output.grid != self.grid:
                raise self._misshapen(flag, output.given, output.bins)

    def prepare_run(self) -> bool:
        """Waits for any other CUDA stream that a buffer names. Returns whether there was one."""
        self.check_complete()
        buffers = {f"the {flag.name} buffer": buffer for flag, buffer in self._buffers()}
        streams = {b.current_stream(name) for name, b in buffers.items() if b.names_stream}
        others = [stream for stream in streams if stream and stream != self._stream]
        for stream in others:
            self._wait_for(stream)
        return bool(others)

    def finish_run(self, voxels: NDArray[np.int32] | None, has_other_streams: bool) -> None:
        # Work that the caller queues next on those streams must not overtake the run.
        if has_other_streams and self._stream:
            self._wait_for(self._stream)
        for output in self.outputs.values():
            output.convert(self.grid, voxels)

    def _wait_for(self, stream: int) -> None:
        _c.call(_c.lib.rfnn_cuda_synchronize, self._device, _c.ffi.cast("void *", stream))

    def _buffers(self) -> list[tuple[ModelInput | ModelOutput, Buffer]]:
        return [*self.inputs.items(), *((flag, o.given) for flag, o in self.outputs.items())]

    def _review(self) -> None:
        self.is_plain = not any(buffer.names_stream for _, buffer in self._buffers()) and all(
            output.staged is None and (not output.axes or output.grid == self.grid)
            for output in self.outputs.values()
        )

    def _find_axes(
        self, flag: ModelOutput, buffer: Buffer, bins: int, bins_first: bool | None
    ) -> str:
        has_bins = flag == ModelOutput.SPECTRUM
        readings = readings_of(buffer.shape, self.grid, bins if has_bins else None)
        if not readings:
            raise self._misshapen(flag, buffer, bins)
        if has_bins and bins > 1 and bins_first is not None:
            readings = [a for a in readings if a.lstrip("1").startswith("b") == bins_first]
        described = f"the {flag.name} buffer has the shape {buffer.shape}"
        if not readings:
            raise BindingError(f"{described}, which contradicts bins_first={bins_first}")
        if len(readings) > 1:
            raise BindingError(
                f"{described}, which does not tell its {bins} bins from its voxels; pass "
                "bins_first=True if its first axis is the bins, or False if its last is"
            )
        return readings[0]

    def _misshapen(self, flag: ModelOutput, buffer: Buffer, bins: int) -> BindingError:
        shape = (bins, *self.grid) if flag == ModelOutput.SPECTRUM else self.grid
        return BindingError(
            f"the {flag.name} buffer has the shape {buffer.shape}, which does not fit the grid "
            f"{self.grid}; bind one of shape {shape}, or a flat one"
        )

    def _check_match(self, buffer: Buffer, is_dense: bool, convert: bool, name: str) -> bool:
        """Whether the library's use of it needs a copy, which the caller must have accepted."""
        runs_on_gpu, is_on_gpu = self._memory.device == DeviceKind.Cuda, buffer.host is None
        checks = {
            "PRECISION": f"holds {buffer.dtype}" * (buffer.dtype != np.float32),
            "ALIGNMENT": "is not aligned" * (buffer.address % buffer.dtype.itemsize != 0),
            "LAYOUT": "is strided" * (not is_dense),
            "DEVICE": f"is on {'CUDA' if is_on_gpu else 'the CPU'}" * (is_on_gpu != runs_on_gpu),
        }
        faults = {kind: fault for kind, fault in checks.items() if fault}
        if faults and (is_on_gpu or not convert):
            remedy = (
                "; a GPU's memory is never converted"
                if is_on_gpu
                else f", or pass convert_buffer=True to accept copying {4 * buffer.size} bytes "
                "(once for an input, on every run for an output)"
            )
            raise BindingError(
                f"{', '.join(faults)}: {name} {' and '.join(faults.values())}, but this "
                f"{self._memory.provider} session takes contiguous float32 on "
                f"{'CUDA' if runs_on_gpu else 'the CPU'}; make it so{remedy}"
            )
        return bool(faults)


def _check_size(buffer: Buffer, count: int, name: str) -> None:
    if buffer.size < count:
        raise BindingError(
            f"CAPACITY: {name} is too small; it has {buffer.size} elements, and needs {count}"
        )


def _native(buffer: Buffer, **more: object) -> Any:
    members = {"data": _c.ffi.cast("void *", buffer.address), "bytes": 4 * buffer.size, **more}
    return _c.new("rfnn_cuda_buffer *", members) if buffer.host is None else members
