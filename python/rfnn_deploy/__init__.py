"""`radfield3dnn.deploy`, for callers that import radfield3d-nn's native module directly."""

from radfield3dnn.deploy import *  # noqa: F403
