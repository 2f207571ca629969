"""Puts a firmware's images and sources in the user's folder, over an earlier build but over nothing else."""

import re
import struct
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from mcufit.cgen.banner import is_generated
from mcufit.files import protect_foreign, protect_inputs, write_files
from mcufit.hardware.board import Board
from mcufit.hardware.firmware import CONFIG
from mcufit.kernel import Kernel

# An image has no banner, but every release's test loop has these: a timing loop's push {r0-r7} and pop {r0-r7},
# and the start of its CRC table.
_MARKS = (bytes.fromhex("ffb4ffbc"), struct.pack("<2I", 0x1DB71064, 0x3B6E20C8))
_CURE = "choose another folder with -o"


def save_build(
    kernel: Kernel, board: Board, images: Mapping[Path, bytes], folders: Mapping[Path, Mapping[str, str]]
) -> None:
    """Write the images, and each folder's sources: all of them, or none."""
    files: dict[Path, str | bytes] = dict(images)
    files |= {folder / name: text for folder, sources in folders.items() for name, text in sources.items()}
    protect_inputs(files, [*kernel.sources, *board.sources])
    for path in images:
        protect_foreign(path, partial(_is_image, path.suffix[1:]), _CURE)
    for folder, sources in folders.items():
        for name in sources:
            if name == CONFIG or name in kernel.files or name.endswith(".ino"):
                protect_foreign(folder / name, is_generated, _CURE)
        if not (folder / CONFIG).is_file():  # the other sources are copies, known only by the company they keep
            for name in sources:
                protect_foreign(folder / name, lambda content: False, _CURE)
    write_files(files)


def _is_image(format_name: str, content: bytes) -> bool:
    if format_name == "uf2":
        content = b"".join(content[start + 32 : start + 288] for start in range(0, len(content), 512))
    elif format_name == "hex":
        records = re.findall(rb"(?m)^:\w{6}00((?:[0-9A-Fa-f]{2})+)\w\w\r?$", content)
        content = bytes.fromhex(b"".join(records).decode())
    return all(mark in content for mark in _MARKS)
