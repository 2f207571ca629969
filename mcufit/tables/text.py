"""From a file's bytes to its lines, without what only a terminal would act on."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import webencodings

from mcufit.errors import McufitError

HEAD_LINES = 300

_HEAD_CHARACTERS = 4 << 20
_HEAD_CELLS = 4000  # enough numbers to judge by, however wide the table is
_ESCAPE = r"[\x1b␛]\[[0-9;?]*[A-Za-z]"
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROLS = 0.04  # random bytes have 0.1
_EXPORT = "Export the table as CSV."
_UNPACK = "Unpack it, or if it is a workbook, end its name in .xlsx."
_BINARY_KINDS = {
    b"PK\x03\x04": ("a ZIP archive or a workbook", _UNPACK),
    b"\xd0\xcf\x11\xe0": ("an Office document", "If it is a workbook, end its name in .xls."),
    b"\x1f\x8b": ("a gzip archive", "Unpack it."),
    b"\x7fELF": ("an ELF program", "Give the log that it prints."),
    b"%PDF-": ("a PDF document", _EXPORT),
    b"\x89PNG": ("a PNG picture", _EXPORT),
    b"\xff\xd8\xff": ("a JPEG picture", _EXPORT),
    b"RIFF": ("a WAV or other RIFF file", _EXPORT),
    b"\x93NUMPY": ("a NumPy array", "Save it with numpy.savetxt."),
    b"MATLAB 5.0": ("a MATLAB file", _EXPORT),
    b"\x89HDF": ("an HDF5 file", _EXPORT),
    b"PAR1": ("a Parquet file", _EXPORT),
    b"SQLite format": ("an SQLite database", _EXPORT),
    b"TDSm": ("a TDMS file", _EXPORT),
    b"<SALEAE>": ("a Saleae binary capture", _EXPORT),
}


@dataclass(frozen=True, eq=False)
class FileText:
    """A file's text. Each line ends in LF or CRLF, but for the last, which may have no end."""

    text: str
    encoded: bytes  # the same in UTF-8, for polars
    head_lines: int = HEAD_LINES

    @cached_property
    def head(self) -> list[str]:
        """The first lines, with their ends. A wide table gives fewer."""
        lines: list[str] = []
        start = cells = 0
        while len(lines) < self.head_lines and start < min(len(self.text), _HEAD_CHARACTERS):
            line = self.text[start : (start := self.text.find("\n", start) + 1 or len(self.text))]
            width = len(re.findall(r"[\d.]+", line[:_HEAD_CHARACTERS]))
            cells += width if width > 20 else 0
            if cells > _HEAD_CELLS and len(lines) >= 10 and all(len(a) > len(line) / 2 for a in lines[-8:]):
                break
            lines.append(line[:_HEAD_CHARACTERS])
        return lines

    @cached_property
    def lines(self) -> pl.Series:
        """Every line, without its end."""
        whole = pl.read_csv(
            self.encoded, has_header=False, separator="\0", quote_char=None, schema={"line": pl.String}
        )
        return whole.to_series().fill_null("")

    @property
    def unfinished(self) -> str:
        """The last line, if it has no end."""
        return "" if self.text.endswith("\r") else self.text[self.text.rfind("\n") + 1 :]


def text_of(data: bytes) -> FileText:
    """Colour codes and a reset's NUL bytes are dropped, and a binary file is refused."""
    for signature, (kind, cure) in _BINARY_KINDS.items():
        if data.startswith(signature):
            raise McufitError(f"this is {kind}, and not text", cure)
    text = decoded = webencodings.decode(data, "utf-8")[0]
    if "\x1b" in text or "␛" in text:
        text = pl.Series([text]).str.replace_all(_ESCAPE, "").item()  # several times as quick as `re`
    if "\0" in text:
        # Inside a line they leave a mark, or the digits on both sides would become one number.
        text = re.sub(r"\0(?<![^\r\n]\0)\0*|\0+(?=[\r\n]|\Z)", "", re.sub(r"\0\0+", "\0", text))
        text = text.replace("\0", "\x1a")
    sample = text[: 1 << 16]
    later = sample[len(sample) // 2 :]  # a boot loader at another baud rate garbles only the start
    if len(_CONTROL.findall(later)) > max(4, _MOST_CONTROLS * len(later)):
        cure = "Export the table as CSV: in UTF-8, or in UTF-16 with a byte-order mark."
        raise McufitError("this is binary data, and not text", cure)
    if re.search(r"\r[^\n]", sample):
        text = re.sub(r"\r+\n\r?|\n\r|\r", "\n", text)
    is_unchanged = text is decoded and text.isascii() and len(text) == len(data)
    return FileText(text, data if is_unchanged else text.encode())
