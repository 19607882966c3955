"""The spectra of X-ray tubes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c
from ._c import AnyPath, Floats
from .errors import SettingsError


def file_options(energy_unit: str | None, photon_column: int) -> dict[str, int]:
    """As members of rfnn_spectrum_file_options."""
    unit = _c.new("rfnn_energy_unit *")
    if energy_unit is not None:
        _c.call(_c.lib.rfnn_energy_unit_parse, energy_unit, unit)
    return {"unit": unit[0], "column": photon_column}


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Relative photon counts in even bins. By default bin i is centred on i keV."""

    photons: Floats
    first_edge_ev: float = -500.0
    bin_width_ev: float = 1000.0

    if TYPE_CHECKING:

        def __init__(
            self, photons: ArrayLike, first_edge_ev: float = ..., bin_width_ev: float = ...
        ) -> None: ...

    def __post_init__(self) -> None:
        photons = _c.floats(self.photons)
        if photons.ndim != 1:
            raise SettingsError(f"a spectrum's photons are one row, not of shape {photons.shape}")
        object.__setattr__(self, "photons", photons)

    @property
    def energies_ev(self) -> NDArray[np.float64]:
        """The centres of the bins."""
        return self.first_edge_ev + (np.arange(len(self.photons)) + 0.5) * self.bin_width_ev

    @property
    def mean_energy_ev(self) -> float:
        return float(np.average(self.energies_ev, weights=self.photons))

    @classmethod
    def from_tube(
        cls,
        kvp: float,
        filters: str,
        anode_angle_deg: float = 12.0,
        *,
        allow_unfiltered: bool = False,
    ) -> Self:
        """A tungsten tube's. `filters` is the whole filtration in mm, such as "Al:2.5,Cu:0.1".

        It must include the tube's own aluminium. `allow_unfiltered` is for simulating a bare tube.
        """
        options = _c.new("rfnn_tube_options *", [kvp, anode_angle_deg, filters])
        options.allow_unfiltered = allow_unfiltered
        with _c.make("rfnn_tube", _c.lib.rfnn_tube_create, options) as tube:
            return cls._from_c(tube.spectrum)

    @classmethod
    def from_arrays(
        cls, energies_ev: ArrayLike, photons: ArrayLike, *, per_energy: bool = False
    ) -> Self:
        """The energies ascend, evenly or not. They are centres, or edges if there is one more.

        The photons are counts in each bin or, with `per_energy`, for each keV, as SpekPy's are.
        """
        energies, counts = (np.array(a, np.float64, ndmin=1) for a in (energies_ev, photons))
        if energies.ndim != 1 or counts.ndim != 1 or energies.size - counts.size not in (0, 1):
            raise SettingsError(
                f"energies_ev has the shape {energies.shape} and photons {counts.shape}: "
                "give one row of each, with as many energies or one more"
            )
        columns = _c.new("rfnn_spectrum_columns *")
        columns.energies_ev = _c.address(energies, "double *")
        columns.photons, columns.bins = _c.address(counts, "double *"), counts.size
        columns.has_edges, columns.per_energy = energies.size > counts.size, per_energy
        with _c.make("rfnn_spectrum_file", _c.lib.rfnn_spectrum_from_columns, columns) as made:
            return cls._from_c(made.spectrum)

    @classmethod
    def from_file(
        cls, path: AnyPath, *, energy_unit: str | None = None, photon_column: int = 0
    ) -> Self:
        """A table as SpekPy, a spreadsheet or a transport code saves it.

        The unit is "eV", "keV" or "MeV", and columns count from 1. Both are needed only where the
        file does not tell. A warning tells what was assumed.
        """
        options = _c.new("rfnn_spectrum_file_options *", file_options(energy_unit, photon_column))
        with _c.make("rfnn_spectrum_file", _c.lib.rfnn_spectrum_file_read, path, options) as file:
            _c.warn(file.note)
            return cls._from_c(file.spectrum)

    @classmethod
    def _from_c(cls, spectrum: Any) -> Self:
        photons = _c.view(spectrum.photons, spectrum.bins).copy()
        return cls(photons, spectrum.first_edge_ev, spectrum.bin_width_ev)
