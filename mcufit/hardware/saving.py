"""Puts a firmware's images and sources in the user's folder, over an earlier build but over nothing else."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from mcufit.cgen.banner import is_generated
from mcufit.files import protect_foreign, protect_inputs, write_files
from mcufit.hardware.firmware import CONFIG, Firmware
from mcufit.kernel import Kernel
from mcufit.sim.cpu import read_elf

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
        protect_foreign(path, partial(_is_image, firmware, images["elf"], name), _CURE)
    for name in (CONFIG, *kernel.files):
        protect_foreign(folder / name, is_generated, _CURE)
    if not (folder / CONFIG).is_file():  # the other sources are copies, known only by the company they keep
        for name in firmware.sources:
            protect_foreign(folder / name, lambda content: False, _CURE)
    write_files(files)
    return images, folder


def _is_image(firmware: Firmware, elf: Path, format_name: str, content: bytes) -> bool:
    """An ELF file is known by a symbol of the test loop, and another format by being a copy of that file."""
    if format_name == "elf":
        return content.startswith(b"\x7fELF") and b"mcufit_invoke\0" in content
    return elf.is_file() and replace(firmware, image=read_elf(elf)).as_format(format_name) == content
