"""The C keeps its promises, in every shape that it takes."""

import subprocess
from dataclasses import replace

import pytest

import mcufit
from mcufit.sim.simulator import Simulator
from mcufit.toolchain.host import host_runner
from mcufit.verify.compare import verify
from tests.support import tool
from tests.trained.curves import SHAPES, channel, evaluation, given, variant

VARIANTS = {"plain": {}, "small_unchecked": {"optimize": "size", "checked": False}}


def thinned(kernel, most):
    scenarios = kernel.oracle.scenarios(0)
    return [replace(s, calls=s.calls[:: len(s.calls) // most + 1]) for s in scenarios]


@pytest.fixture(scope="module")
def kernels():
    return {
        (shape, form): mcufit.load(variant(spec, name=f"{shape}_{form}", **keys))
        for shape, spec in SHAPES.items()
        for form, keys in VARIANTS.items()
    }


@pytest.fixture(scope="module")
def together(kernels, tmp_path_factory):
    """One file that includes every kernel, which only works if all of their names are their own."""
    folder = tmp_path_factory.mktemp("kernels")
    for kernel in kernels.values():
        mcufit.generate(kernel, folder)
    (folder / "all.c").write_text("".join(f'#include "{kernel.name}.c"\n' for kernel in kernels.values()))
    return folder / "all.c"


def test_the_shapes_differ_as_their_names_say(kernels):
    def source(shape):
        return kernels[shape, "plain"].files[f"{shape}_plain.c"]

    assert evaluation(kernels["constant", "plain"])["multiplies"] == 0
    assert evaluation(kernels["wide_cubic", "plain"])["products"] == "long"
    assert evaluation(kernels["even_pieces", "plain"])["products"] == "short"
    assert evaluation(kernels["sixteen_bits", "plain"])["products"] == "split"
    assert evaluation(kernels["sixty_four_bits", "plain"])["word_bits"] == 64
    assert "inputs->a | inputs->b" in source("weighted_sum") and "x_a" not in source("weighted_sum")
    assert "pieces[offset >>" in source("even_pieces")
    assert "starts[" in source("searched_pieces") and "starts[" in source("wide_pieces")


@pytest.mark.sweep
@pytest.mark.parametrize("shape", SHAPES)
def test_every_core_and_form_gives_the_same_bits(kernels, shape):
    tool("arm-none-eabi-gcc")
    plain, small = kernels[shape, "plain"], kernels[shape, "small_unchecked"]
    with host_runner(plain) as host:
        assert verify(plain, host, thinned(plain, 2000)).passed
    for kernel, core in ((plain, "cortex-m0plus"), (plain, "cortex-m4"), (small, "cortex-m3")):
        simulator = Simulator(kernel, core)
        readings = [s for s in thinned(plain, 100) if kernel is plain or s.label != "bad values"]
        verdict = verify(kernel, simulator, readings, twin=plain.oracle)
        assert verdict.passed, verdict.failures
        assert not [name for name in simulator.program.image.symbols if name.startswith("__aeabi")]


def test_no_count_is_undefined_behaviour(kernels, together):
    body = ""
    for kernel in kernels.values():
        fields = "".join(f"in.{name} = ({c.c_type.c_name})next();" for name, c in kernel.channels.items())
        body += f"{{ {kernel.name}_inputs_t in; {kernel.name}_result_t out; {fields}"
        body += f"seen += {kernel.name}_predict(&in, &out) == 0; }}\n"
    program = together.with_name("any_bits.c")
    program.write_text(
        '#include "all.c"\nstatic uint32_t state = 1, seen;\n'
        "static uint32_t next(void) { state = state * 1664525u + 1013904223u;\n"
        "  const uint32_t edges[] = { 0, 0x7FFFFFFFu, 0x80000000u, 0xFFFFFFFFu };\n"
        "  return (state >> 29) ? (state ^ (state >> 13)) >> (state >> 20 & 31) : edges[state >> 9 & 3]; }\n"
        f"int main(void) {{ for (int i = 0; i < 20000; i++) {{ {body} }} return seen == 0; }}\n"
    )
    flags = ["-fsanitize=undefined,bounds-strict", "-fno-sanitize-recover=all"]
    subprocess.run([tool("gcc"), *flags, program, "-o", program.with_suffix("")], check=True)
    subprocess.run([program.with_suffix("")], check=True)


def test_header_only_works(tmp_path):
    kernel = mcufit.load(SHAPES["even_pieces"], header_only=True)
    assert list(kernel.files) == ["k.h"] and mcufit.check(kernel).passed


def test_a_core_keeps_only_its_own_path():
    sources = [mcufit.load(SHAPES["even_pieces"], core=core).files["k.c"] for core in ("m0plus", "m4")]
    assert ["__ARM_FEATURE_DSP" in source for source in sources] == [False, True]


def test_check_notices_a_wrong_constant():
    kernel = mcufit.load(given({"x": channel(0, 1000)}, {"a": "x"}, [1, 2]))
    source = kernel.files["k.c"].replace(")inputs->x)", ")inputs->x + 1)")
    assert not mcufit.check(replace(kernel, files={**kernel.files, "k.c": source})).passed


def test_names_of_inputs_and_outputs_cannot_collide_with_the_code():
    inputs = {name: channel(0, 100) for name in ("sum", "x", "inputs", "offset")}
    terms = {"a": "sum * x", "b": "inputs * offset"}
    outputs = dict.fromkeys(("predict", "result", "c"), "prediction")
    assert mcufit.check(given(inputs, terms, [1, 2, 3], outputs=outputs)).passed
