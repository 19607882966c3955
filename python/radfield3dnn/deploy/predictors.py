"""Predictors. Threads may share one, and then take turns."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Self, TypedDict, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _c, _handles
from .._c import AnyPath, Floats
from ..errors import BindingError, DomainError
from ..fields import on_grid
from . import packages
from .bindings import INPUTS, OUTPUTS, Bindings, given_outputs, input_widths
from .devices import Backend, ExecutionOptions, SessionMemory, memory_of, open_on
from .metadata import ModelInput, ModelOutput, names_in
from .normalizer import BeamParameters, ParameterNormalizer, beam_inputs, default_inputs


class PredictorType(IntEnum):
    VolumeField = 0
    VoxelField = 1


@dataclass(frozen=True)
class SpectrumInputLayout:
    """Bin i starts at first_edge_ev + i * bin_width_ev."""

    bins: int
    min_energy_ev: float
    max_energy_ev: float
    bin_width_ev: float
    first_edge_ev: float = 0.0


class Prediction(TypedDict):
    flux: Floats
    spectrum: Floats
    dims: tuple[int, ...]
    n_bins: int
    inference_ms: float


@dataclass(frozen=True, eq=False)
class EncodedBeam:
    """A snapshot of a beam, for the predictor that made it."""

    _predictor: "VolumeFieldPredictor" = field(repr=False)
    _inputs: dict[ModelInput, Floats] = field(repr=False)

    @property
    def is_encoded(self) -> bool:
        return "beam_encoder" in self._predictor.graph_names

    @cached_property
    def latent(self) -> Floats:
        if not self.is_encoded:
            return np.empty(0, np.float32)
        if self._predictor._defaults:
            raise RuntimeError("the latent is given only for a model with no roll or scene inputs")
        return packages.latent_of(self._predictor._package, self._inputs)


class VolumeFieldPredictor:
    """Predicts whole grids. `load_rf3m` makes one of a package."""

    def __init__(self, onnx_path: AnyPath, use_cuda: bool = False) -> None:
        """Of a bare ONNX file, which has no ranges: beams reach it as they are."""
        with packages.reading(onnx_path, signature=b"") as onnx:
            self._open(packages.wrap_onnx(onnx), Backend.Cuda if use_cuda else Backend.Cpu)
        self._is_bare = True

    @classmethod
    def _of_package(cls, package: bytes, choice: Backend | ExecutionOptions, **more: Any) -> Self:
        predictor = cls.__new__(cls)
        predictor._open(package, choice, **more)
        return predictor

    def _open(
        self,
        package: bytes,
        choice: Backend | ExecutionOptions,
        threads: int = 0,
        extrapolate: bool = False,
        insist: bool = False,
    ) -> None:
        self._package, self._extrapolate, self._is_bare = package, extrapolate, False
        self._options = {"threads": threads, "extrapolate": extrapolate, "insist": insist}
        self._model = open_on(package, choice)
        self._info = info = _c.lib.rfnn_model_get_info(self._model)
        self._widths, self._defaults = input_widths(info), default_inputs(self._model, extrapolate)
        self._predictor = self._new_predictor()
        self._lock, self._error = threading.Lock(), _c.new("rfnn_error *")

        header = packages.header_of(package)
        # Where a header and its graphs differ, the graphs are right.
        inputs = header.interface.inputs | sum(self._widths)
        outputs = header.interface.outputs | given_outputs(self._predictor)
        self.interface = replace(header.interface, inputs=inputs, outputs=outputs)
        self.domain, self.provenance = header.domain, header.provenance
        self.metrics = header.metrics
        self.graph_names = list(packages.graphs_of(package))
        self.session_memory: SessionMemory = memory_of(self._model)
        self.is_voxelwise = self.interface.is_voxelwise
        self.type = PredictorType(int(self.is_voxelwise))
        self.absolute: bool = info.absolute
        self.spectrum_bins: int = info.energy.bins
        self.input_spectrum_bins: int = info.tube_binning.bins
        self.field_dimensions_m: tuple[float, ...] = tuple(info.box_m)
        stream = 0
        if isinstance(choice, ExecutionOptions) and choice.use_gpu:
            stream = choice.user_compute_stream
        self._bindings = Bindings(self._predictor, self._model, self.session_memory, stream)

    @property
    def input_spectrum_layout(self) -> SpectrumInputLayout:
        if all(spec.name != "spectrum" for spec in self.domain.beam_parameters):
            return SpectrumInputLayout(0, 0.0, 0.0, 0.0)
        bins, tube = self.input_spectrum_bins, self._info.tube_binning
        width_ev = tube.bin_width_ev
        return SpectrumInputLayout(bins, 0.0, bins * width_ev, width_ev, tube.first_edge_ev)

    @property
    def voxel_grid(self) -> tuple[int, ...]:
        return self._bindings.grid

    def __repr__(self) -> str:
        interface, backend = self.interface, _c.string(self._info.backend)
        grid = "x".join(map(str, self.voxel_grid))
        box = " x ".join(f"{edge:.4g}" for edge in self.field_dimensions_m)
        return (
            f"<{self.__class__.__name__} on {self.session_memory.provider} ({backend}), interface "
            f"{interface.id:#018x}: {names_in(interface.inputs)} -> {names_in(interface.outputs)}, "
            f"{'absolute' if self.absolute else 'relative'} flux, grid {grid}, "
            f"{self.input_spectrum_bins} bins in and {self.spectrum_bins} out, box {box} m, "
            f"graphs {self.graph_names}>"
        )

    def set_voxel_grid(self, voxel_counts: Sequence[int]) -> None:
        """Bindings stay. A run refuses an output that no longer fits."""
        with self._lock:
            self._bindings.set_grid(voxel_counts)

    def required_elements(self, flag: ModelInput | ModelOutput) -> int:
        voxels = math.prod(self.voxel_grid)
        if isinstance(flag, ModelOutput):
            widths = {"FLUX": 1, "SPECTRUM": self.spectrum_bins, "ERROR": 1, "AIR_KERMA": 1}
            return voxels * widths.get(flag.name or "", 0)
        if flag in self._widths:
            return self._widths[flag]
        return {
            ModelInput.NONE: 0,
            ModelInput.POSITION: 3 * voxels,
            ModelInput.QUERY_DIRECTION: 3 * voxels,
            ModelInput.GEOMETRY_MAP: voxels,
            ModelInput.TUBE_SPECTRUM: self.input_spectrum_bins,
            ModelInput.BEAM_COLLIMATION: self.domain.collimation_dims,
            ModelInput.SOURCE_DISTANCE: 1,
            ModelInput.ANODE_ANGLE: 1,
        }.get(flag, 3)

    def parameter_normalizer(self) -> ParameterNormalizer:
        return ParameterNormalizer(self)

    def clear_bindings(self) -> None:
        with self._lock:
            self._bindings.clear()

    def bind_global_parameter(
        self, flag: ModelInput, buffer: object, convert_buffer: bool = False
    ) -> None:
        """It holds one beam's normalised values. Every run reads them anew, unless copied."""
        self._check_takes(flag)
        with self._lock:
            self._bindings.bind_input(flag, buffer, self.required_elements(flag), convert_buffer)

    def bind_output_layer(
        self,
        flag: ModelOutput,
        buffer: object,
        convert_buffer: bool = False,
        *,
        bins_first: bool | None = None,
    ) -> None:
        """Its shape is honoured: flux[x, y, z], and spectrum[bin, x, y, z] or [x, y, z, bin]. Where
        both fit, `bins_first` must say which is meant. A flat buffer has x fastest, and each
        voxel's bins together."""
        if not isinstance(flag, ModelOutput) or flag not in OUTPUTS:
            raise BindingError(f"{flag!r} is not one of {self.interface.outputs!r}")
        with self._lock:
            self._bindings.bind_output(flag, buffer, convert_buffer, bins_first)

    @overload
    def predict_volume(self) -> None: ...
    @overload
    def predict_volume(
        self, beam: BeamParameters, dims: Sequence[int], max_inner_batch: int = 65536
    ) -> Prediction: ...
    def predict_volume(
        self,
        beam: BeamParameters | None = None,
        dims: Sequence[int] | None = None,
        max_inner_batch: int = 65536,
    ) -> Prediction | None:
        """Runs into the bound outputs or, given a metric beam, into new arrays [x, y, z].

        `max_inner_batch` has no effect: working memory does not grow with the grid.
        """
        if beam is None and dims is None:
            self._run_bound(None, _c.lib.rfnn_predictor_run)
            return None
        if beam is None or dims is None:
            raise TypeError("predict_volume takes both a beam and dims, or neither")
        encoded = self._encode(beam)
        with self._lock:
            counts = _handles.set_grid(self._for_grids, dims)
            return self._run_anew(self._for_grids, encoded, counts, _c.lib.rfnn_predictor_run)

    def _new_predictor(self) -> Any:
        predictor = _handles.open_predictor(self._model, **self._options)
        for kind, values in self._defaults.items():
            _c.call(_c.lib.rfnn_predictor_bind_input, predictor, kind, _handles.buffer(values))
        return predictor

    # The calls that allocate leave the bindings alone, and points know of no grid.
    @cached_property
    def _for_grids(self) -> Any:
        return self._new_predictor()

    @cached_property
    def _for_points(self) -> Any:
        return self._new_predictor()

    def _check_takes(self, flag: ModelInput) -> None:
        bindable = self.interface.inputs & ~ModelInput.POSITION
        if not isinstance(flag, ModelInput) or flag not in list(bindable):
            raise BindingError(f"{flag!r} is not one of the inputs to bind, {bindable.name}")

    def _run_bound(self, voxels: NDArray[np.int32] | None, run: Any, *arguments: object) -> None:
        bindings = self._bindings
        with self._lock:
            has_other_streams = not bindings.is_plain and bindings.prepare_run()
            if not run(self._predictor, *arguments, self._error):
                bindings.check_complete()
                raise _c.exception(self._error, BindingError)
            if not bindings.is_plain:
                bindings.finish_run(voxels, has_other_streams)

    def _encode(self, beam: BeamParameters) -> EncodedBeam:
        if self._is_bare:
            distance = [np.linalg.norm(np.subtract(beam.origin, 0.5))]
            parts = [beam.direction, distance, beam.spectrum, beam.rect, beam.translation or ()]
            values = [np.array(part, np.float32) for part in parts]
        else:
            values = beam_inputs(self._model, beam, self._extrapolate)
        inputs = {flag: values[INPUTS.index(flag)] for flag in self._widths}
        for flag, width in self._widths.items():
            if inputs[flag].size != width:
                raise RuntimeError(f"{flag.name} takes {width} values, not {inputs[flag].size}")
        return EncodedBeam(self, inputs)

    def _run_anew(
        self, predictor: Any, beam: EncodedBeam, dims: tuple[int, ...], run: Any, *arguments: object
    ) -> Prediction:
        for flag, values in beam._inputs.items():
            kind, buffer = INPUTS.index(flag), _handles.buffer(values)
            _c.call(_c.lib.rfnn_predictor_bind_input, predictor, kind, buffer)
        rows, bins, started_s = math.prod(dims), self.spectrum_bins, time.perf_counter()
        names = ["flux", "spectrum"] if self._info.output_floats[1] else ["flux"]
        arrays = _handles.run_into_new(predictor, names, rows, run, *arguments)
        ms = 1e3 * (time.perf_counter() - started_s)
        if dims[1:] != (1, 1):
            arrays = {name: on_grid(a, dims, *a.shape[1:]) for name, a in arrays.items()}
        flux, spectrum = arrays["flux"], arrays.get("spectrum", np.empty((rows, 0), np.float32))
        return Prediction(flux=flux, spectrum=spectrum, dims=dims, n_bins=bins, inference_ms=ms)


class VoxelFieldPredictor(VolumeFieldPredictor):
    """Also predicts single points and voxels."""

    encode_beam = VolumeFieldPredictor._encode

    def predict_voxelwise(self, positions: ArrayLike, encoded_beam: EncodedBeam) -> Prediction:
        """At positions [n, 3], from 0 to 1 across the box."""
        points = _handles.positions(positions)
        if encoded_beam._predictor._package != self._package:
            raise BindingError("the beam was encoded by another model")
        where = _c.address(points), len(points), _c.lib.RFNN_POSITION_BOX
        with self._lock:
            run, dims = _c.lib.rfnn_predictor_run_points, (len(points), 1, 1)
            return self._run_anew(self._for_points, encoded_beam, dims, run, *where)

    def predict_voxelwise_absolute(
        self, positions_m: ArrayLike, encoded_beam: EncodedBeam
    ) -> Prediction:
        """At positions [n, 3] in metres from the box's corner, not from the isocentre."""
        box_m = _c.floats([edge or 1 for edge in self.field_dimensions_m])
        points = _handles.positions(positions_m) / box_m
        outside = ~(np.abs(points - 0.5) <= 0.50005).all(axis=1)
        if outside.any() and all(self.field_dimensions_m) and not self._extrapolate:
            raise DomainError(
                f"point {outside.argmax()} is outside the model's box, which runs from 0 to "
                f"{box_m} m"
            )
        return self.predict_voxelwise(points, encoded_beam)

    def predict_voxels(self, voxel_indices: ArrayLike) -> None:
        """Refreshes the voxels [n, 3] of the bound outputs; all others keep their values."""
        given = np.asarray(voxel_indices)
        if not given.size and given.shape in ((0,), (0, 3)):
            given = np.empty((0, 3), np.int32)
        if given.ndim != 2 or given.shape[1] != 3 or given.dtype.kind not in "iu":
            raise BindingError(f"voxels are integers [n, 3], not {given.dtype} {given.shape}")
        voxels = np.require(given, np.int32, ("C", "A", "E"))
        if voxels is not given and (voxels != given).any():
            raise BindingError(f"a voxel is far off the grid {self.voxel_grid}")
        run = _c.lib.rfnn_predictor_run_voxels
        self._run_bound(voxels, run, _c.address(voxels, "int32_t *"), len(voxels))
