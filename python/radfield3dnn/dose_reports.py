"""What a DICOM dose report of fluoroscopy states, as `rfnn info` shows it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._c import AnyPath

Doubles: TypeAlias = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class IrradiationEvents:
    """Arrays over the events, in the file's order. A number that the file leaves out is NaN."""

    type: NDArray[np.str_]
    """fluoroscopy, stationary, stepping, rotational or unstated."""
    plane: NDArray[np.str_]
    """single, A or B."""
    patient_position: list[str | None]
    """Such as HFS."""
    filters: list[str | None]
    """The added sheets in mm; None if one has an unknown material or no thickness."""
    dap_gy_cm2: Doubles
    reference_dose_gy: Doubles
    kvp: Doubles
    lao_deg: Doubles
    cranial_deg: Doubles
    end_lao_deg: Doubles
    end_cranial_deg: Doubles
    distance_m: Doubles
    """From the source to the isocentre."""
    detector_distance_m: Doubles
    table_m: Doubles
    """[event, 3]: DICOM's longitudinal, lateral and height positions."""

    def __len__(self) -> int:
        return len(self.dap_gy_cm2)


@dataclass(frozen=True, eq=False)
class DoseReport:
    manufacturer: str
    model: str
    patient_kg: float
    """NaN if it is not stated."""
    dap_gy_cm2: float
    """The stated total, over all planes. The events may add up to less."""
    reference_dose_gy: float
    events: IrradiationEvents


def _events_from_c(events: list[Any]) -> IrradiationEvents:
    def texts(member: str) -> list[str | None]:
        return [_c.string(text) if (text := getattr(e, member)) else None for e in events]

    numbers = {
        name: np.array([getattr(e, name) for e in events], np.float64)
        for name, kind in IrradiationEvents.__annotations__.items()
        if kind is Doubles and name != "table_m"
    }
    return IrradiationEvents(
        type=np.array([_c.string(_c.lib.rfnn_event_type_name(e.type)) for e in events], np.str_),
        plane=np.array([_c.string(_c.lib.rfnn_plane_name(e.plane)) for e in events], np.str_),
        patient_position=texts("patient_position"),
        filters=texts("filters"),
        table_m=np.array([list(e.table_m) for e in events], np.float64).reshape(-1, 3),
        **numbers,
    )


def read_dose_report(path: AnyPath) -> DoseReport:
    """For its dose, give the path to `simulate_dose` or `read_procedure`."""
    with _c.make("rfnn_dose_report", _c.lib.rfnn_dose_report_read, path, _c.ffi.NULL) as report:
        return DoseReport(
            manufacturer=_c.string(report.manufacturer),
            model=_c.string(report.model),
            patient_kg=report.patient_kg,
            dap_gy_cm2=report.dap_gy_cm2,
            reference_dose_gy=report.reference_dose_gy,
            events=_events_from_c(_c.items(report.events, report.event_count)),
        )
