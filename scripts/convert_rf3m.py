#!/usr/bin/env python3
"""`rfnn convert`, as radfield3d-nn starts it. It needs the package: pip install -e .

usage: convert_rf3m.py FOLDER [--write] [--frame centred|unit]
"""

import sys

from radfield3dnn.commands import become

arguments = [argument for argument in sys.argv[1:] if argument != "--write"]
become("convert", *arguments, *([] if "--write" in sys.argv else ["--dry_run"]))
