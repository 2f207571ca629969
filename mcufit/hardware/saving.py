"""Puts a firmware's images and sources in the user's folder, over an earlier build but over nothing else."""

import re
import struct
from functools import partial
from pathlib import Path

from mcufit.cgen.banner import is_generated
from mcufit.files import protect_foreign, protect_inputs, write_files
from mcufit.hardware.firmware import CONFIG, Firmware
from mcufit.kernel import Kernel

# An image has no banner, but every release's test loop has these: a timing loop's push {r0-r7} and pop {r0-r7},
# and the start of its CRC table.
_MARKS = (bytes.fromhex("ffb4ffbc"), struct.pack("<2I", 0x1DB71064, 0x3B6E20C8))
_CURE = "choose another folder with -o"


def save_firmware(firmware: Firmware, kernel: Kernel, directory: Path) -> tuple[dict[str, Path], Path]:
    """Returns the images by format, and the folder of sources."""
    board = firmware.board
    folder = directory / f"{kernel.name}-{board.name}"
    images = {name: directory / f"{folder.name}.{name}" for name in firmware.formats}
    files: dict[Path, str | bytes] = {path: firmware.as_format(name) for name, path in images.items()}
    files |= {folder / name: text for name, text in firmware.sources.items()}

    protect_inputs(files, [*kernel.sources, *board.sources])
    for name, path in images.items():
        protect_foreign(path, partial(_is_image, name), _CURE)
    for name in (CONFIG, *kernel.files):
        protect_foreign(folder / name, is_generated, _CURE)
    if not (folder / CONFIG).is_file():  # the other sources are copies, known only by the company they keep
        for name in firmware.sources:
            protect_foreign(folder / name, lambda content: False, _CURE)
    write_files(files)
    return images, folder


def _is_image(format_name: str, content: bytes) -> bool:
    if format_name == "uf2":
        content = b"".join(content[start + 32 : start + 288] for start in range(0, len(content), 512))
    elif format_name == "hex":
        records = re.findall(rb"(?m)^:\w{6}00((?:[0-9A-Fa-f]{2})+)\w\w\r?$", content)
        content = bytes.fromhex(b"".join(records).decode())
    return all(mark in content for mark in _MARKS)
