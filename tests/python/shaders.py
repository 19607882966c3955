"""Compiles a user's compute shader around an exported include, and runs it."""

import ctypes
import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from helpers import BUILD, run

TOOL = BUILD / "tests" / "shader_tool"
COMPILERS = ["glsl", "hlsl", "slang"]

# The buffers are `first` to `third`, which are read, and `results`. Mesa compiles ROLLED loops
# many times faster.
GLSL = """#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#define ROLLED [[dont_unroll]]
layout(local_size_x = 8) in;
layout(set = 0, binding = 0) readonly buffer A { float first[]; };
layout(set = 1, binding = 0) readonly buffer B { float second[]; };
layout(set = 2, binding = 0) readonly buffer C { float third[]; };
layout(set = 3, binding = 0) buffer D { float results[]; };
#define float3 vec3
%s
#include "%s.glsl"
void main() { uint n = gl_GlobalInvocationID.x; %s }
"""
HLSL = """#define ROLLED [loop]
[[vk::binding(0, 0)]] StructuredBuffer<float> first;
[[vk::binding(0, 1)]] StructuredBuffer<float> second;
[[vk::binding(0, 2)]] StructuredBuffer<float> third;
[[vk::binding(0, 3)]] RWStructuredBuffer<float> results;
%s
#include "%s.hlsl"
[numthreads(8, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { uint n = id.x; %s }
"""


def slangc(*arguments):
    """slangpy has Slang's library but not its command, which is little more than this."""
    os.environ["SLANG_USE_SPV_SOURCE_LANGUAGE_UNKNOWN"] = "1"  # older layers do not know Slang
    folder = Path(find_spec("slangpy").origin).parent
    slang = ctypes.CDLL(str(next(folder.glob("libslang-compiler.so*"))))
    slang.spCreateSession.restype = slang.spCreateCompileRequest.restype = ctypes.c_void_p
    slang.spGetEntryPointCode.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = ctypes.c_char_p
    session = ctypes.c_void_p(slang.spCreateSession(None))
    request = ctypes.c_void_p(slang.spCreateCompileRequest(session))
    words = (ctypes.c_char_p * len(arguments))(*(str(word).encode() for word in arguments))
    failed = slang.spProcessCommandLineArguments(request, words, len(words)) < 0
    failed = failed or slang.spCompile(request) < 0
    said = slang.spGetDiagnosticOutput(request).decode()
    assert not failed and not said, said[:3000]
    size = ctypes.c_size_t()
    code = slang.spGetEntryPointCode(request, 0, ctypes.byref(size))
    spirv = ctypes.string_at(code, size.value)
    slang.spDestroyCompileRequest(request)
    slang.spDestroySession(session)
    return spirv


def compile_text(source, compiler, text, environment="vulkan1.0"):
    """Writes the text to `source`, and gives the path of its SPIR-V. "slang_glsl" has Slang
    translate it to GLSL first."""
    spirv = source.with_suffix(".spv")
    source.write_text(text)
    spirv.unlink(missing_ok=True)
    entry = ["-entry", "main", "-stage", "compute", "-O0"]
    if compiler == "slang":
        target = ["-target", "spirv", "-profile", "spirv_1_3", "-o", spirv]
        spirv.write_bytes(slangc(source, *entry, *target))
        return spirv
    if compiler == "slang_glsl":
        source.write_bytes(slangc(source, *entry, "-target", "glsl", "-o", spirv))
    flags = ["--target-env", environment, *(["-D", "-e", "main"] if compiler == "hlsl" else [])]
    said = run("-V", "-S", "comp", *flags, source, "-o", spirv, program="glslangValidator")
    assert "WARNING" not in said.stdout
    return spirv


def compile_shader(folder, compiler, name, macros, body):
    text = (GLSL if compiler == "glsl" else HLSL) % (macros, name, body)
    return compile_text(folder / f"user.{compiler}", compiler, text)


def run_passes(passes, repeats, buffers):
    """Runs each (SPIR-V, threads) in turn, again and again, and gives the four buffers."""
    paths = [passes[0][0].with_name(f"buffer{index}") for index in range(4)]
    for path, values in zip(paths, buffers, strict=True):
        np.asarray(values, np.float32).tofile(path)
    words = [word for spirv, threads in passes for word in (spirv, -(-threads // 8))]
    run("run", *paths, repeats, *words, program=TOOL)
    return [np.fromfile(path, np.float32) for path in paths]


def run_shader(spirv, threads, buffers, result_count):
    return run_passes([(spirv, threads)], 1, [*buffers, np.zeros(result_count)])[3]
