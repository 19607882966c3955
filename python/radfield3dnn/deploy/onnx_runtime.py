"""`radfield3dnn.deploy`, under the name of the module that loads packages in radfield3d-nn."""

from . import *  # noqa: F403
from . import rfnn_deploy as rfnn_deploy
