"""Predictions in physical units, into new arrays."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c, _handles
from ._c import AnyPath, Floats
from ._handles import input_names, output_names
from ._watch import run_exposures
from .beams import Beam, NativeBeam, NativeProcedure, inputs_from_c, pack_beams
from .configs import Config
from .domains import Domain, domain_from_c
from .doses import Dose, DoseProgress, _DoseJob
from .dosimeters import Dosimeters
from .errors import SettingsError
from .procedures import Exposure, pack_exposures
from .staff import NativePoints, Point, Points, points_from_c


def _with_daps(beams: Any, dap_gy_cm2: Any) -> NativeProcedure:
    rows = (beams,) if isinstance(beams, Beam) or not hasattr(beams, "__iter__") else tuple(beams)
    return pack_beams(rows, _handles.daps_for(len(rows), dap_gy_cm2))


class Model:
    """A trained package, its bytes, or the built-in "lab".

    Threads may share one, and then take turns. A pickle holds the package and these arguments.

    The quantities are "flux" (photons that enter a voxel of the training size, for each primary),
    "spectrum" (their share in each bin), "fluence" (1/cm²), "air_kerma" (Gy) and "ambient_dose"
    (H*(10), Sv). The last three are for one primary photon, or for an exposure with the dose-area
    product `dap_gy_cm2`, and are NaN inside the patient. A model that is not `absolute` has no
    units. One that failed its test raises UntrustedError for those three, unless you `insist`.
    A scene model, such as "lab", also gives "error": their relative standard error.
    A warning tells of a model that leaves out the direct beam, or whose ratios are not physical.
    """

    def __init__(
        self,
        path: AnyPath | bytes,
        backend: str = "cpu",
        *,
        kernels: str | None = None,
        threads: int = 0,
        extrapolate: bool = False,
        insist: bool = False,
    ) -> None:
        self._native = _handles.open_model(path, backend=backend, kernels=kernels)
        options = {"threads": threads, "extrapolate": extrapolate, "insist": insist}
        self._arguments: dict[str, Any] = {"backend": backend, "kernels": kernels, **options}
        self._package = path  # for pickles, which outlast files
        if not (isinstance(path, bytes) or _c.lib.rfnn_package_built_in(os.fsencode(path)).size):
            self._package = Path(path).read_bytes()
        self._new_predictor = partial(_handles.open_predictor, self._native, **options)
        self._on_grid = self._new_predictor()
        self._grid: tuple[int, ...] = ()  # that it was last given, as z, y and x
        self._lock = threading.RLock()  # a progress callback may predict
        self._error = _c.new("rfnn_error *")
        info = _c.lib.rfnn_model_get_info(self._native)
        self.backend = _c.string(info.backend)
        self.absolute: bool = info.absolute
        self.box_m: tuple[float, ...] = tuple(info.box_m)
        self.bins: int = info.energy.bins
        self.bin_width_ev: float = info.energy.bin_width_ev
        self.inputs = list(compress(input_names(), info.input_floats))
        self.quantities = list(compress(output_names(), info.output_floats))
        self.beam_inputs = inputs_from_c(info.inputs, info.input_count - info.scene_input_count)
        self.scene_inputs = inputs_from_c(info.scene_inputs, info.scene_input_count)
        self.typical_error = {"scatter": info.scatter_error, "beam": info.beam_error}
        """Of the air kerma in its test, as shares; NaN if the package does not tell."""
        _c.warn(info.remark)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Model, **self._arguments), (self._package,)

    def __repr__(self) -> str:
        units = "absolute" if self.absolute else "relative"
        return f"<Model on {self.backend}, {units}: {self.inputs} -> {self.quantities}>"

    @cached_property
    def domain(self) -> Domain:
        return domain_from_c(_c.lib.rfnn_model_get_info(self._native))

    @cached_property
    def staff(self) -> list[Point]:
        """Those of a scene model's scene."""
        info = _c.lib.rfnn_model_get_info(self._native)
        return points_from_c(info.staff, info.staff_count)

    @cached_property
    def _native_staff(self) -> NativePoints:
        if not self.staff:
            raise SettingsError("the model has no staff: give points")
        return NativePoints(self.staff)

    @cached_property
    def _on_points(self) -> Any:
        """Their own predictor, since some models would filter them by the last grid's voxels."""
        return self._new_predictor()

    @cached_property
    def _predict_one(self) -> Any:
        target = _c.target("rfnn_predict_procedure", self._on_points, self._error)
        return partial(_c.direct.predict_points, target, self.bins)

    def check_beam(self, beam: Beam) -> None:
        """Raises what predicting it would without `extrapolate`, which tells why."""
        native = NativeBeam(beam)
        _c.call(_c.lib.rfnn_model_check_beam, self._native, native.pointer)

    @overload
    def covers(self, beam: Beam) -> bool: ...
    @overload
    def covers(self, beam: Iterable[Beam]) -> NDArray[np.bool]: ...
    def covers(self, beam: Beam | Iterable[Beam]) -> bool | NDArray[np.bool]:
        """Whether `check_beam` passes a beam, or each of several."""
        packed, error = _with_daps(beam, None), _c.ffi.new("rfnn_error *")
        check, exposures = _c.lib.rfnn_model_check_beam, packed.pointer.exposures
        passed = [
            check(self._native, _c.ffi.addressof(exposures + index, "beam"), error)
            for index in range(packed.pointer.count)
        ]
        return passed[0] if isinstance(beam, Beam) else np.array(passed, bool)

    def predict(
        self,
        beam: Beam | Iterable[Beam],
        grid: int | Sequence[int],
        quantities: str | Sequence[str] = ("flux", "spectrum"),
        *,
        dap_gy_cm2: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """Divides the model's box into voxels. Gives arrays [x, y, z], or [x, y, z, bin].

        Several beams add a first axis, and may each have a dose-area product of their own.
        """
        return self._predict_beams(beam, None, grid, quantities, dap_gy_cm2)

    def predict_points(
        self,
        beam: Beam | Iterable[Beam],
        positions_m: ArrayLike,
        quantities: str | Sequence[str] = ("flux", "spectrum"),
        *,
        dap_gy_cm2: ArrayLike | None = None,
    ) -> dict[str, Floats]:
        """At positions [n, 3] from the isocentre. Gives arrays [n], or [n, bin].

        Several beams are taken as by `predict`.
        """
        if not isinstance(beam, Beam):
            return self._predict_beams(beam, positions_m, None, quantities, dap_gy_cm2)
        kinds = _handles.output_kinds(quantities, dap_gy_cm2 is not None)
        dap = None if dap_gy_cm2 is None else _handles.daps_for(1, dap_gy_cm2)[0]
        points = _handles.positions(positions_m)
        with self._lock:
            arrays: dict[str, Floats] | None = self._predict_one(beam, dap, points, kinds)
            if arrays is None:
                raise _c.model_exception(self._error)
        return arrays

    def predict_procedure(
        self,
        exposures: Iterable[Exposure],
        positions_m: ArrayLike | None = None,
        quantities: str | Sequence[str] = ("air_kerma", "ambient_dose"),
        *,
        grid: int | Sequence[int] | None = None,
        one_by_one: bool = False,
        progress: Callable[[int, int], object] | None = None,
    ) -> dict[str, Floats]:
        """The sum of the exposures' doses: [n] at positions [n, 3], or [x, y, z] on a grid.

        `one_by_one` gives each exposure's instead, along a new first axis. `progress` is told the
        exposures that are done, and their number. Ctrl-C stops the call.
        """
        if (positions_m is None) == (grid is None):
            raise SettingsError("give either positions_m or grid")
        packed, request = pack_exposures(exposures), _c.ffi.new("rfnn_procedure_request *")
        request.one_by_one = one_by_one
        rows = (packed.pointer.count,) if one_by_one else ()
        kinds = _handles.output_kinds(quantities)
        return self._run(packed, request, rows, positions_m, grid, kinds, progress)

    def dosimeters(self, points: Points | None = None) -> Dosimeters:
        """Readies points, by default the staff, for many readings of all their doses."""
        return Dosimeters(self, self._native_staff if points is None else NativePoints(points))

    def predict_dose(
        self,
        procedure: AnyPath | Exposure | Iterable[Exposure] | Iterable[AnyPath],
        points: Points | None = None,
        *,
        one_by_one: bool = False,
        scene: Config | None = None,
        precision_percent: float = 2.0,
        max_time_s: float = 0.0,
        seed: int = 0,
        progress: Callable[[DoseProgress], object] | None = None,
    ) -> Dose:
        """Takes and gives what `simulate_dose` does. By default the points are the model's staff.

        Exposures that collide or lie outside the domain are simulated, and a warning tells their
        share. That takes the model's own `scene`, unless it is built in; without one they raise.
        Only a scene model gives personal doses.
        """
        backend = "cuda" if self.backend == "cuda" else "cpu"
        job = _DoseJob(
            scene,
            procedure,
            self._native_staff if points is None and scene is None else points,
            precision_percent,
            progress,
            request={"max_time_s": max_time_s, "one_by_one": one_by_one},
            options={"threads": self._arguments["threads"], "backend": backend, "seed": seed},
            model_inputs=self.scene_inputs,
        )
        predict = partial(_c.lib.rfnn_predict_dose, self._on_points)
        with self._lock, job.run("rfnn_dose", predict) as native:
            return job.read(native)

    def _predict_beams(
        self,
        beams: Beam | Iterable[Beam],
        positions_m: ArrayLike | None,
        grid: int | Sequence[int] | None,
        quantities: str | Sequence[str],
        dap_gy_cm2: ArrayLike | None,
    ) -> dict[str, Floats]:
        kinds = _handles.output_kinds(quantities, dap_gy_cm2 is not None)
        packed, request = _with_daps(beams, dap_gy_cm2), _c.ffi.new("rfnn_procedure_request *")
        request.one_by_one, request.per_primary = True, dap_gy_cm2 is None
        rows = () if isinstance(beams, Beam) else (packed.pointer.count,)
        return self._run(packed, request, rows, positions_m, grid, kinds)

    def _set_grid(self, grid: Any) -> tuple[int, ...]:
        """Gives the counts along z, y and x."""
        sides = tuple(grid) if hasattr(grid, "__iter__") else (grid,) * 3
        if not sides or sides[::-1] != self._grid:
            self._grid = _handles.set_grid(self._on_grid, sides, SettingsError)[::-1]
        return self._grid

    def _run(
        self,
        packed: NativeProcedure,
        request: Any,
        rows: tuple[int, ...],
        positions_m: ArrayLike | None,
        grid: int | Sequence[int] | None,
        kinds: Mapping[str, int],
        progress: Callable[[int, int], object] | None = None,
    ) -> dict[str, Floats]:
        """At the positions or, without them, on the grid. Each array's shape begins with `rows`."""
        arrays = {}
        with self._lock:
            if grid is None:
                points = _handles.positions(positions_m)
                request.positions_m, request.position_count = _c.pointer(points), len(points)
                predictor, places = self._on_points, points.shape[:1]
            else:
                predictor, places = self._on_grid, self._set_grid(grid)
            for name, kind in kinds.items():
                shape = (*rows, *places, self.bins) if name == "spectrum" else rows + places
                array = np.empty(shape, np.float32)
                request.outputs[kind] = _c.pointer(array), array.nbytes
                arrays[name] = array if grid is None else array.swapaxes(len(rows), len(rows) + 2)
            predict = _c.lib.rfnn_predict_procedure
            run_exposures(predict, predictor, packed.pointer, request, math.prod(places), progress)
        return arrays
