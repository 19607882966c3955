"""Modules that are trained inside a user's shaders, beside the CPU."""

import re

import numpy as np
import pytest
from helpers import BUILD, ROOT, needs_vulkan, refusal, run
from PIL import Image
from shaders import TOOL, compile_text, run_passes, slangc

BATCH, STEPS = 24, 3

# A sample is x and a target. The two buffers before the samples are those of the include.
GLSL = """#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#define net_LOOP [[dont_unroll]]
layout(local_size_x = 8) in;
layout(set = 2, binding = 0) readonly buffer A { float samples[]; };
layout(set = 3, binding = 0) buffer B { float results[]; };
#define net_BUFFER set = 0, binding = 0
#define net_LOSSES set = 1, binding = 0
%s
#include "net.glsl"
void main() { uint n = gl_GlobalInvocationID.x; %s }
"""
HLSL = """[[vk::binding(0, 0)]] RWByteAddressBuffer state;
[[vk::binding(0, 1)]] RWByteAddressBuffer losses;
[[vk::binding(0, 2)]] StructuredBuffer<float> samples;
[[vk::binding(0, 3)]] RWStructuredBuffer<float> results;
#define net_LOOP [loop]
#define net_BUFFER state
#define net_LOSSES losses
%s
#include "net.hlsl"
[numthreads(8, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { uint n = id.x; %s }
"""
SAMPLE = f"""uint at = 5 * ((net_steps() - 1) * {BATCH} + n);
    float x[2] = {{samples[at], samples[at + 1]}};
    float target[3] = {{samples[at + 2], samples[at + 3], samples[at + 4]}};"""
TRAIN = f"""{SAMPLE} float components[net_COMPONENTS];
    net_train(x, target, components);
    net_loss_config config = {{3, 8}};
    net_accumulate(components, config);"""
UPDATE = """net_adam adam = net_adam_of(0.01);
    adam.epsilon = 1e-3;
    adam.weight_decay = 0.5;
    net_update(n, adam);
    results[0] = float(net_skipped());"""


def floats(path):
    return np.fromfile(path, np.float32)


def user_text(compiler, choices, body):
    macros = "\n".join(f"#define net_{choice}" for choice in choices)
    return (GLSL if compiler == "glsl" else HLSL) % (macros, body)


def compile_pass(source, compiler, choices, body):
    return compile_text(source, compiler, user_text(compiler, choices, body), "vulkan1.1")


class Learner:
    """A checkpoint after one step, exported, and what the CPU makes of it in STEPS more."""

    def __init__(self, folder, precision="float"):
        self.folder, self.module = folder, folder / "net.rfnm"
        self.samples = np.random.default_rng(1).random((STEPS * BATCH, 5), np.float32)
        self.samples.tofile(folder / "samples")
        run("learner", self.module, folder / "samples", STEPS, folder / "cpu", program=TOOL)
        flags = ["--loss", "L2", *(["--half"] if precision == "half" else [])]
        run("shader", self.module, "-o", folder, "--name", "net", *flags)
        run("state", self.module, precision, folder / "state", program=TOOL)
        self.start = floats(folder / "state")
        self.expected, self.loss = np.split(floats(folder / "cpu"), [-3])
        self.count = int(re.search(r"net_WEIGHTS (\d+)", (folder / "net.glsl").read_text())[1])

    def train(self, compiler, choices=(), body=TRAIN):
        """The state, the sums of the loss, and results, whose first counts skipped weights."""
        choices = ["TRAINING", *choices]
        passes = [
            (compile_pass(self.folder / f"train.{compiler[:5]}", compiler, choices, body), BATCH),
            (compile_pass(self.folder / "update.glsl", "glsl", ["TRAINING"], UPDATE), self.count),
        ]
        state, sums, _, results = run_passes(
            passes, STEPS, [self.start, np.ones(6), self.samples, [0, 0]]
        )
        return state, sums - 1, results

    def miss_in(self, state):
        """Of the weights, as a share of how far the CPU moved them."""
        start, cpu, shader = (s[: self.count] for s in (self.start, self.expected, state))
        assert np.array_equal(shader == start, cpu == start) and (cpu == start).sum() >= 3 * 17
        return np.linalg.norm(shader - cpu) / np.linalg.norm(cpu - start)


@needs_vulkan
@pytest.mark.parametrize(
    "compiler, choices",
    [("glsl", ["NO_SUBGROUPS"]), ("glsl", ["FLOAT_ATOMICS"]), ("hlsl", ["COMPONENTS 5"])],
)
def test_steps_in_a_shader_are_the_cpus(compiler, choices, tmp_path):
    learner = Learner(tmp_path)
    state, sums, _ = learner.train(compiler, choices)
    assert learner.miss_in(state) < 1e-4
    moments = np.s_[2 * learner.count : 4 * learner.count]
    np.testing.assert_allclose(state[moments], learner.expected[moments], rtol=1e-3, atol=1e-6)
    assert state.view(np.uint32)[4 * learner.count] == 1 + STEPS
    np.testing.assert_allclose(sums / (STEPS * BATCH), [0, 0, *learner.loss, 0], rtol=1e-5)


@needs_vulkan
@pytest.mark.parametrize("compiler, choices", [("glsl", []), ("slang_glsl", ["COOPERATIVE"])])
def test_half_precision_follows_the_cpu_and_keeps_its_copies(compiler, choices, tmp_path):
    """For GLSL, Slang turns cooperative vectors into loops, which any driver can run."""
    learner = Learner(tmp_path, "half")
    state, sums, _ = learner.train(compiler, choices)
    assert 1e-5 < learner.miss_in(state) < 0.01
    np.testing.assert_allclose(sums[2:5] / (STEPS * BATCH), learner.loss, rtol=3e-3)
    copies = np.s_[learner.count : floats(tmp_path / "net.weights").size]
    halves = state[copies].view(np.float16)
    matrices = state[learner.count - 18 * 17 - 17 * 17 - 88 : learner.count - 54]
    matrices = np.delete(matrices, np.r_[18 * 17 : 19 * 17, -17:0])
    np.testing.assert_allclose(np.sort(halves[halves != 0]), np.sort([*matrices] * 2), rtol=1e-3)


def test_slang_compiles_cooperative_vectors_and_float_atomics_to_their_instructions(tmp_path):
    Learner(tmp_path, "half")
    source = tmp_path / "train.hlsl"
    source.write_text(user_text("slang", ["TRAINING", "COOPERATIVE", "FLOAT_ATOMICS"], TRAIN))
    spirv = slangc(
        source, "-entry", "main", "-stage", "compute", "-O0", "-target", "spirv", "-o", "x"
    )
    assert b"SPV_NV_cooperative_vector" in spirv and b"SPV_EXT_shader_atomic_float_add" in spirv


@needs_vulkan
def test_slang_differentiates_a_chain_of_the_module_and_the_users_own(tmp_path):
    learner = Learner(tmp_path)
    body = f"""{SAMPLE} net_module network;
        Miss miss = {{target}};
        rfnn_chain<2, 3, 1, net_module, Miss> chain = {{network, miss}};
        var pair = diffPair(x);
        bwd_diff(loss_of<2>)(chain, pair, 1.0 / {BATCH});
    }}
    struct Miss : rfnn_module<3, 1> {{
        float target[3];
        [NoDiffThis] [BackwardDifferentiable] float[1] forward(float y[3]) {{
            float3 miss = float3(y[0] - target[0], y[1] - target[1], y[2] - target[2]);
            return {{dot(miss, miss) / 3}};
        }}
    }}
    [BackwardDifferentiable] float loss_of<let N : int>(rfnn_module<N, 1> module, float x[N]) {{
        return module.forward(x)[0];"""
    assert learner.miss_in(learner.train("slang", ["AUTODIFF"], body)[0]) < 1e-4


@needs_vulkan
def test_a_sample_that_is_not_finite_shows_in_the_loss_and_spares_the_weights(tmp_path):
    learner = Learner(tmp_path)
    learner.samples[0, 2] = np.nan
    state, sums, (skipped, _) = learner.train("glsl")
    assert np.isfinite(state[: 4 * learner.count]).all()
    assert np.isnan(sums[2]) and skipped > 18 * 17


@needs_vulkan
def test_loops_that_the_driver_cuts_short_move_no_weight(tmp_path):
    learner = Learner(tmp_path)
    body = f"""{SAMPLE} float components[net_COMPONENTS];
        uint turns = 0;
        while (turns < 70000 + net_steps()) turns++;
        results[1] = turns;
        net_train(x, target, components);"""
    state, _, (skipped, turns) = learner.train("glsl", [], body)
    if turns > 70000:
        pytest.skip("this driver runs every loop to its end")
    assert np.array_equal(state[: learner.count], learner.start[: learner.count]) and skipped


@needs_vulkan
def test_128_components_add_up_where_each_thread_says(tmp_path):
    run("module", "loss", tmp_path / "loss.rfnm", "-", "-", program=TOOL)
    run("shader", tmp_path / "loss.rfnm", "-o", tmp_path, "--name", "net")
    body = """float sums[128], terms[128];
        for (uint c = 0; c < 128; c++) terms[c] = c + n;
        net_loss_config config = {n < 60 ? 1000 : 7, n % 3 == 0 && n < 30 ? 4 * 129 : 4};
        net_zero(sums);
        net_add(sums, terms, config);
        net_add(sums, terms, config);
        net_accumulate(sums, config);"""
    spirv = compile_pass(tmp_path / "sums.glsl", "glsl", ["COMPONENTS 128"], body)
    expected = np.zeros(258)
    for n in range(64):
        first, count = 129 if n % 3 == 0 and n < 30 else 1, 128 if n < 60 else 7
        expected[first : first + count] += 2 * (np.arange(count) + n)
    assert np.array_equal(run_passes([(spirv, 64)], 1, [[], np.zeros(258), [], []])[1], expected)


def test_the_code_is_small_and_its_choices_are_checked(tmp_path):
    module = tmp_path / "wide.rfnm"
    (tmp_path / "none").touch()
    run("module", "wide", module, tmp_path / "none", tmp_path / "cpu", program=TOOL)
    run("shader", module, "-o", tmp_path, "--from_buffer")
    assert (tmp_path / "network.glsl").stat().st_size < (
        tmp_path / "network.weights"
    ).stat().st_size
    out = ["-o", tmp_path / "out"]
    assert "relative_l2" in run("shader", module, *out, "--loss", "l3", status=2).stderr
    assert "is no loss" in refusal("shader", module, *out, "--loss", module)
    assert "no .rfnm" in run("shader", "lab", *out, "--half", status=2).stderr
    run("module", "narrow", module, tmp_path / "none", tmp_path / "cpu", program=TOOL)
    assert "16 or more" in refusal("shader", module, *out, "--half")
    assert not (tmp_path / "out").exists()


@needs_vulkan
def test_weights_in_the_text_make_straight_line_code_which_does_not_train(tmp_path):
    """A driver takes minutes to compile loops over a table of a few thousand weights."""
    module, source = tmp_path / "narrow.rfnm", tmp_path / "train.comp"
    (tmp_path / "none").touch()
    run("module", "narrow", module, tmp_path / "none", tmp_path / "cpu", program=TOOL)
    run("shader", module, "-o", tmp_path, "--name", "net")
    assert "for (" not in (tmp_path / "net.glsl").read_text().split("void net_forward")[1]
    source.write_text(user_text("glsl", ["TRAINING"], ""))
    said = run("-V", source, "-o", tmp_path / "spv", program="glslangValidator", status=2)
    assert "export with from_buffer" in said.stdout


@needs_vulkan
@pytest.mark.usefixtures("leaky_driver")
def test_the_example_reaches_the_cpus_loss(tmp_path):
    y, x = np.mgrid[:24, :40]
    pixels = np.stack([6 * x, 10 * y, 40 + 170 * ((x // 4 + y // 4) % 2)], -1).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "in.png")
    example, spirv = BUILD / "example_texture", tmp_path / "texture.spv"
    run(tmp_path, program=example)
    source = ROOT / "examples" / "texture" / "texture.comp"
    flags = ["-V", "--target-env", "vulkan1.2", f"-I{tmp_path}"]
    run(*flags, source, "-o", spirv, program="glslangValidator")
    said = run(spirv, tmp_path / "in.png", tmp_path / "out.png", 1, program=example).stdout
    in_shader, on_cpu = map(float, re.search(r"loss (\S+) in the shader, (\S+)", said).groups())
    assert in_shader == pytest.approx(on_cpu, rel=0.02)
    drawn = np.asarray(Image.open(tmp_path / "out.png"))
    assert np.mean((drawn / 255 - pixels / 255) ** 2) < 1e-3
