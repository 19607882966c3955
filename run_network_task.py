"""`rfnn train`, as radfield3d-nn starts it. It needs the package: pip install -e ."""

from radfield3dnn.commands import run_network_task

run_network_task()
