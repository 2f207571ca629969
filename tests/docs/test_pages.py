"""Every command and snippet of the manual runs."""

import subprocess

import pytest

from mcufit import McufitError
from tests.docs.exempt import EXEMPT
from tests.docs.pages import Reader, is_exempt, shell
from tests.support import ROOT, SCRIPTS, tool

PATTERNS = ("README.md", "docs/*.md", "examples/*/README.md", "benchmarks/README.md")
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern))


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    Reader(tmp_path).follow((ROOT / page).read_text(), page)


@pytest.mark.parametrize(
    ("info", "text"),
    [
        ("sh", "false\ntrue"),
        ("sh", "false | cat"),
        ("sh", "make demo && false"),
        ("python", "assert 1 == 2"),
        ("c", '#include "absent.h"'),
        ('c title="a.c"', "int f(void) { return g(); }"),
        ("c", "int never_generated(void);"),
        ("toml", "a = "),
        ("toml", "[window]\nsample = 3\n[signal]\nrange = [0, 1]"),
        ("bash", "true"),
        ("", "true"),
    ],
)
def test_a_wrong_block_fails_and_is_named(info, text, tmp_path):
    with pytest.raises((AssertionError, ValueError, McufitError)) as raised:
        Reader(tmp_path).follow(f"# Page\n\n```{info}\n{text}\n```\n", "page.md")
    assert raised.value.__notes__ == ["in the block at page.md:3"]


def test_each_exemption_names_a_test_that_exists():
    for test in EXEMPT.values():
        path, _, name = test.partition("::")
        assert f"def {name or 'test_'}" in (ROOT / path).read_text()
    assert is_exempt("make demo  # the main job") and not is_exempt("mcufit check meter.toml")


def recipe(goal):
    """The commands that the Makefile runs once everything is installed."""
    venv = SCRIPTS.parent
    installed = [f"--assume-old={venv}/installed-{extra}" for extra in ("all", "dev")]
    command = [tool("make"), "--dry-run", "--no-print-directory", f"VENV={venv}", *installed, goal]
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_commands_of_make_demo_run(tmp_path):
    shell(recipe("demo"), Reader(tmp_path).folder)
    assert (tmp_path / "out" / "meter.c").exists()


def test_ci_runs_make_lint_and_make_test():
    assert {"make lint", "make test"} <= set((ROOT / ".ci" / "run").read_text().splitlines())
    assert "pytest" in recipe("test") and "ruff" in recipe("lint")
