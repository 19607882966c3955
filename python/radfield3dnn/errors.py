"""The exceptions. Each failure of the library is an Error, or else a MemoryError."""

from ._flags import in_python_terms


class Error(RuntimeError):
    """The message names the cause, and the argument that mends it if there is one."""

    for_command: str
    """The same message, with the command's options in place of those arguments."""

    def __init__(self, message: str) -> None:
        super().__init__(in_python_terms(message))
        self.for_command = message


class SettingsError(Error, ValueError):
    """The call or the configuration is wrong."""


class FileError(Error, OSError):
    """The system could not read or write a file."""


class FormatError(Error, ValueError):
    """A file is cut short, inconsistent or past a stated limit."""


class UnsupportedError(Error):
    """It is valid, but beyond this model, build or machine, as is a set-up that collides."""


class DomainError(Error, ValueError):
    """A beam or a point lies outside what the model was trained on."""


class UntrustedError(Error):
    """A dose is in doubt, as after a model's failed test."""


class DivergenceError(Error):
    """A loss or a prediction is not finite."""


class DeviceError(Error):
    """A GPU was lost, or its driver failed."""


class BindingError(Exception):
    """A back end, grid, buffer or value that the predictor cannot use."""


class IncompleteSetupError(Exception):
    """Something must be set or bound first."""
