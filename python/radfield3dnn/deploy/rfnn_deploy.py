"""`radfield3dnn.deploy`, under the name of radfield3d-nn's native module."""

from . import *  # noqa: F403
