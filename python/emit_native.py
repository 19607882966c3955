"""Writes the C source of radfield3dnn._native, from the public headers.

usage: emit_native.py INCLUDE_FOLDER OUTPUT.c
"""

import re
import sys
from pathlib import Path

from cffi import FFI

# Each after those that it includes.
HEADERS = "base staff beam tables field model predictor module network cuda package tube evaluate"
HEADERS += " train migrate simulate"
HEADERS += " dose_report lists procedure procedure_list simulate_dose predict_dose dose_map savings"
HEADERS += " dosimeters inspect volume builder world shader train_scene"
HEADERS += " internal/front_ends internal/dose_page"


def declarations(header: Path) -> str:
    """The header less its preprocessor lines, which cffi cannot read; the limits stay."""
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", header.read_text(), flags=re.S)
    text = re.sub(r"/\*.*?\*/|RFNN_(BEGIN|END)_DECLS", "", text, flags=re.S)
    return re.sub(r"^#(?!define \w+ +\d+ *$).*", "", text, flags=re.M)


ffi, (folder, output) = FFI(), sys.argv[1:]
for name in HEADERS.split():
    ffi.cdef(declarations(Path(folder, "rfnn", name + ".h")))
includes = "".join(f'#include "rfnn/{name}.h"\n' for name in HEADERS.split())
ffi.set_source("radfield3dnn._native", includes)
ffi.emit_c_code(output)
