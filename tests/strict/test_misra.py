"""cppcheck's MISRA C:2012 add-on finds nothing in the portable code but the deviations of docs/misra.md."""

import re
import subprocess
from dataclasses import replace

import mcufit
from tests.strict.kernels import SOME, kernel, portable
from tests.support import ROOT, tool

# A deviation covers only the lines that its reason is about.
DEVIATIONS = {
    "2.3": r"_needs_twos_complement",
    "2.5": r"^#define ",
    "8.7": r"^\w+ \w+\(",
    "8.9": r"^static const ",
    "10.1": r" >> ",
    "10.8": r"\(int(32|64)_t\)\(|\(size_t\)\(\w+ - ",
    "15.5": r"return\b",
    "18.4": r" [-+]= \d+;|\(size_t\)\(\w+ - ",
}
WIDE_PRODUCTS = ("wide_power", "loadcell100", "online_mean", "online_cubic", "trained_wide_cubic")


def findings(kernels, folder, *defines):
    """(rule, place, line of C) for each finding. What cppcheck cannot parse is one too."""
    for each in kernels:
        mcufit.generate(each, folder)
    flags = ["--addon=misra", "--enable=style", "--std=c99", "--platform=unix32", "-D__GNUC__", *defines]
    command = [tool("cppcheck"), "--quiet", *flags, "--template={id}:{severity}:{file}:{line}"]
    done = subprocess.run(
        [*command, *(f"{each.name}.c" for each in kernels)], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")
    for report in done.stderr.splitlines():
        check, severity, file, line = report.split(":")
        if check.startswith("misra") or (severity == "error" and not check.startswith("shift")):  # as rule 10.1
            code = (folder / file).read_text().splitlines()[int(line) - 1]
            yield check.removeprefix("misra-c2012-"), f"{file}:{line}", code


def unexcused(found):
    return [(rule, at, code) for rule, at, code in found if not re.search(DEVIATIONS.get(rule, "(?!)"), code)]


def test_the_findings_are_the_deviations(tmp_path):
    found = list(findings([portable(name) for name in SOME], tmp_path))
    assert not unexcused(found), "\n".join(map(" ".join, unexcused(found)))
    assert {rule for rule, _, _ in found} == set(DEVIATIONS)


def test_so_are_those_in_the_plain_c_for_armv6m(tmp_path):
    assert (
        unexcused(findings([portable(name) for name in WIDE_PRODUCTS], tmp_path, "-D__ARM_ARCH_ISA_THUMB=1")) == []
    )


def test_the_manual_lists_the_same_rules():
    assert re.findall(r"^\| (\d+\.\d+) ", (ROOT / "docs" / "misra.md").read_text(), re.M) == list(DEVIATIONS)


def test_a_breach_is_found(tmp_path):
    line = kernel("trained_line")
    source = (
        line.files["trained_line.c"]
        + "static int f(int x)\n{\n    if (x > 1)\n        x = 010;\n    return x;\n}\n"
    )
    broken = replace(line, files={**line.files, "trained_line.c": source})
    assert {"7.1", "15.6"} <= {rule for rule, _, _ in unexcused(findings([broken], tmp_path))}
