"""What a package's header holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Self


class ModelInput(IntFlag):
    NONE = 0
    POSITION = 0x001
    QUERY_DIRECTION = 0x002
    TUBE_SPECTRUM = 0x004
    BEAM_DIRECTION = 0x008
    SOURCE_DISTANCE = 0x010
    SOURCE_ORIGIN_3D = 0x020
    BEAM_COLLIMATION = 0x040
    PATIENT_TRANSLATION_3D = 0x080
    PATIENT_ROTATION_3D = 0x100
    GEOMETRY_MAP = 0x200
    ANODE_ANGLE = 0x400


class ModelOutput(IntFlag):
    NONE = 0
    FLUX = 0x01
    SPECTRUM = 0x02
    ANGULAR_FLUX = 0x04
    ERROR = 0x08
    AIR_KERMA = 0x10
    SEPARATE_CHANNELS = 0x20


def names_in(flags: ModelInput | ModelOutput) -> str:
    """As the C++ headers spell them, such as TubeSpectrum|BeamDirection."""
    return (flags.name or "").title().replace("_", "")


class ParameterRangeType(IntEnum):
    MinMax = 0
    Spectrum = 1
    Map = 2


class CollimationType(IntEnum):
    None_ = 0
    Rectangle = 1
    Cone = 2
    Ellipsoid = 3


@dataclass
class ParameterRange:
    type: ParameterRangeType | int = ParameterRangeType.MinMax
    min: float = 0.0
    max: float = 0.0
    bin_width: float = 0.0
    unit: str = ""
    children: list[tuple[str, "ParameterRange"]] = field(default_factory=list)
    payload: bytes = field(default=b"", repr=False)
    """What else the entry holds, which is all of one whose type has no name."""

    @classmethod
    def min_max(cls, min: float, max: float, unit: str = "") -> Self:
        return cls(ParameterRangeType.MinMax, min, max, unit=unit)

    @classmethod
    def spectrum(cls, min: float, max: float, bin_width: float, unit: str = "") -> Self:
        return cls(ParameterRangeType.Spectrum, min, max, bin_width, unit)

    @classmethod
    def nested(cls, children: Sequence[tuple[str, "ParameterRange"]]) -> Self:
        return cls(ParameterRangeType.Map, children=list(children))


@dataclass
class BeamParameterSpec:
    name: str
    range: ParameterRange = field(default_factory=ParameterRange)


@dataclass
class ModelDomain:
    spectrum_bins: int = 0
    spectrum_max_energy_ev: float = 0.0
    field_dimensions_m: Sequence[float] = (0.0, 0.0, 0.0)
    beam_parameters: list[BeamParameterSpec] = field(default_factory=list)
    angular_phi_segments: int = 0
    angular_theta_segments: int = 0
    collimation: CollimationType = CollimationType.None_

    @property
    def collimation_dims(self) -> int:
        return (0, 2, 1, 2)[self.collimation]


@dataclass
class ModelProvenance:
    dataset_name: str = ""
    software_version: str = ""
    physics: str = ""


@dataclass
class ModelInterface:
    inputs: ModelInput = ModelInput.NONE
    outputs: ModelOutput = ModelOutput.NONE
    resolution_aware: bool = False
    region_state_dims: int = 0
    region_width_frame: float = 1.0

    @staticmethod
    def make_id(inputs: ModelInput, outputs: ModelOutput) -> int:
        return int(inputs) << 32 | int(outputs)

    @property
    def id(self) -> int:
        return self.make_id(self.inputs, self.outputs)

    @property
    def is_voxelwise(self) -> bool:
        return self.takes(ModelInput.POSITION)

    def takes(self, flag: ModelInput) -> bool:
        return bool(self.inputs & flag)

    def gives(self, flag: ModelOutput) -> bool:
        return bool(self.outputs & flag)

    def validate(self, domain: ModelDomain) -> None:
        """Raises RuntimeError unless a package could have this interface and that domain."""
        from .packages import check_header

        check_header(PackageMetadata(self, domain, ModelProvenance(), {}))


@dataclass
class PackageMetadata:
    interface: ModelInterface
    domain: ModelDomain
    provenance: ModelProvenance
    metrics: dict[str, float]
