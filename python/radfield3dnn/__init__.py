"""Learns and predicts the X-ray field around a patient. Arrays over a grid are indexed [x, y, z].

`radfield3dnn.deploy` has the calls of radfield3d-nn, for buffers of your own.
"""

from . import modules
from .beams import Beam, NamedInput, c_arm_direction
from .configs import read_config
from .datasets import Dataset
from .domains import Domain
from .dose_reports import DoseReport, IrradiationEvents, read_dose_report
from .doses import Dose, DoseProgress, Estimate, PointDoses, PrecisionError, simulate_dose
from .dosimeters import Dosimeters
from .errors import (
    DeviceError,
    DivergenceError,
    DomainError,
    Error,
    FileError,
    FormatError,
    SettingsError,
    UnsupportedError,
    UntrustedError,
)
from .fields import Field, Layer, read_field, write_field, write_vti
from .models import Model
from .procedures import Assumption, Exposure, Procedure, read_procedure
from .scene_training import ErrorSpread, SceneRun, SceneScore, train_scene
from .simulation import (
    SimulationProgress,
    read_scene_inputs,
    simulate_dataset,
    simulate_field,
    write_scene,
)
from .spectra import Spectrum
from .staff import Point, read_points, read_staff
from .studies import DoseMap, Saving, Study, study_dose
from .training import Evaluation, Run, TrainingProgress, evaluate, train
from .tuning import tune

__all__ = [
    "Assumption",
    "Beam",
    "Dataset",
    "DeviceError",
    "DivergenceError",
    "Domain",
    "DomainError",
    "Dose",
    "DoseMap",
    "DoseProgress",
    "DoseReport",
    "Dosimeters",
    "Error",
    "ErrorSpread",
    "Estimate",
    "Evaluation",
    "Exposure",
    "Field",
    "FileError",
    "FormatError",
    "IrradiationEvents",
    "Layer",
    "Model",
    "NamedInput",
    "Point",
    "PointDoses",
    "PrecisionError",
    "Procedure",
    "Run",
    "Saving",
    "SceneRun",
    "SceneScore",
    "SettingsError",
    "SimulationProgress",
    "Spectrum",
    "Study",
    "TrainingProgress",
    "UnsupportedError",
    "UntrustedError",
    "c_arm_direction",
    "evaluate",
    "modules",
    "read_config",
    "read_dose_report",
    "read_field",
    "read_points",
    "read_procedure",
    "read_scene_inputs",
    "read_staff",
    "simulate_dataset",
    "simulate_dose",
    "simulate_field",
    "study_dose",
    "train",
    "train_scene",
    "tune",
    "write_field",
    "write_scene",
    "write_vti",
]
