"""The deployment calls of radfield3d-nn: predictors that run into buffers of your own."""

from ..errors import BindingError, DomainError, IncompleteSetupError
from .devices import (
    Backend,
    DeviceKind,
    ElementType,
    ExecutionOptions,
    SessionMemory,
    backend_from_string,
)
from .metadata import (
    BeamParameterSpec,
    CollimationType,
    ModelDomain,
    ModelInput,
    ModelInterface,
    ModelOutput,
    ModelProvenance,
    PackageMetadata,
    ParameterRange,
    ParameterRangeType,
)
from .model_packager import ModelPackager
from .normalizer import BeamParameters, ParameterNormalizer, Unit
from .packages import read_metadata
from .predictors import (
    EncodedBeam,
    PredictorType,
    SpectrumInputLayout,
    VolumeFieldPredictor,
    VoxelFieldPredictor,
)
from .store import ModelStore, load_rf3m, save, save_to_memory

__all__ = [
    "Backend",
    "BeamParameterSpec",
    "BeamParameters",
    "BindingError",
    "CollimationType",
    "DeviceKind",
    "DomainError",
    "ElementType",
    "EncodedBeam",
    "ExecutionOptions",
    "IncompleteSetupError",
    "ModelDomain",
    "ModelInput",
    "ModelInterface",
    "ModelOutput",
    "ModelPackager",
    "ModelProvenance",
    "ModelStore",
    "PackageMetadata",
    "ParameterNormalizer",
    "ParameterRange",
    "ParameterRangeType",
    "PredictorType",
    "SessionMemory",
    "SpectrumInputLayout",
    "Unit",
    "VolumeFieldPredictor",
    "VoxelFieldPredictor",
    "backend_from_string",
    "load_rf3m",
    "read_metadata",
    "save",
    "save_to_memory",
]

from . import rfnn_deploy as rfnn_deploy  # noqa: E402  (it imports the names above)
