"""Runs a page of the manual from top to bottom, in a scratch folder that holds a copy of examples/.

A block with `title="name"` is written to that file. Then, by its language:

- `sh` runs in a new `bash -euo pipefail`, without the lines that exempt.py lists.
- `python` with no title runs. The blocks of a page share their globals.
- `c` is compiled, with `.` and `out` as include paths. With no title and no `#include` it is a quotation:
  each of its lines, but for comments and `...`, must be in C that an earlier block left.
- `toml` must parse, and with no title a whole spec must load.
- `text` is for what cannot run, and is ignored. Any other block with no title is an error.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tomllib

from markdown_it import MarkdownIt

import mcufit
from tests.docs.exempt import EXEMPT
from tests.support import ROOT, tool, user_environment

# The README does not ask for these, so a page stops where it needs one that is not installed.
OPTIONAL_TOOLS = {name: name for name in ("arm-none-eabi-gcc", "cmake", "cppcheck", "ninja")}
OPTIONAL_TOOLS["--qemu"] = "qemu-system-arm"


def is_exempt(line):
    command = re.sub(r"\s+#.*", "", line).strip()
    return all(any(re.fullmatch(pattern, part) for pattern in EXEMPT) for part in command.split(" && "))


def shell(script, folder):
    for name in set(re.findall(r"[\w+-]+", script)) & OPTIONAL_TOOLS.keys():
        tool(OPTIONAL_TOOLS[name])
    command = [tool("bash"), "-euxo", "pipefail", "-c", script]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=folder, env=user_environment(), timeout=300, **options)
    assert done.returncode == 0, done.stdout[-4000:]


def code_lines(c):
    lines = re.sub(r"/\*.*?\*/", "", c, flags=re.DOTALL).splitlines()
    return {" ".join(line.split()) for line in lines} - {"", "..."}


class Reader:
    """Someone who does all that a page says."""

    def __init__(self, folder):
        self.folder = folder
        self.globals = {"__name__": "__main__"}
        shutil.copytree(ROOT / "examples", folder / "examples")

    def follow(self, markdown, name):
        for block in MarkdownIt().parse(markdown):
            if block.type == "fence":
                try:
                    self.block(block.info, block.content)
                except Exception as error:
                    error.add_note(f"in the block at {name}:{block.map[0] + 1}")
                    raise

    def block(self, info, text):
        language, title = re.fullmatch(r'(\w*)(?: title="(.+)")?.*', info).groups()
        if title:
            (self.folder / title).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / title).write_text(text)
        if language in ("sh", "python", "c", "toml"):
            with contextlib.chdir(self.folder):
                getattr(self, language)(text, title)
        else:
            assert title or language == "text", "give the block a language that runs, a title, or `text`"

    def sh(self, text, title):
        if not title:
            shell("\n".join(line for line in text.splitlines() if not is_exempt(line)), self.folder)

    def python(self, text, title):
        code = compile(text, title or "<block>", "exec")
        if not title:
            exec(code, self.globals)

    def c(self, text, title):
        if title or "#include" in text:
            flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function", "-I.", "-Iout"]
            command = [tool("cc"), *flags, "-c", "-xc", title or "-", "-o", os.devnull]
            done = subprocess.run(command, input=text, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        else:
            written = set().union(*(code_lines(path.read_text()) for path in self.folder.rglob("*.[ch]")))
            assert code_lines(text) - written == set(), "these lines are in no C file"

    def toml(self, text, title):
        tables = tomllib.loads(text).keys()
        if not title and tables & {"window", "online", "trained"} and tables & {"signal", "signals", "inputs"}:
            (self.folder / "snippet.toml").write_text(text)
            mcufit.load("snippet.toml")
