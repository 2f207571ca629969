"""From a file's bytes to its lines, without what only a terminal would act on."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl
import webencodings

from mcufit.tables.binary import refuse_binary

HEAD_LINES = 300

_START_CHARACTERS = 1 << 16
_HEAD_CHARACTERS = 4 << 20
_HEAD_CELLS = 4000  # enough numbers to judge by, however wide the table is
# Escape sequences, also as a terminal shows them and as they are pasted; the bell; flow control.
_CODES = r"(?:[\x1b␛]|\^\[)(?:\[[0-9;?]*[A-Za-z]|\(B|c)|\[[01];3[0-9]m|\[0m\b|[\x07\x11\x13]"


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
    """Terminals' codes and a reset's NUL bytes are dropped, and a binary file is refused."""
    text = decoded = webencodings.decode(data, "utf-8")[0]
    if "\x1b" in text or re.search(_CODES, text[:_START_CHARACTERS]):
        text = pl.Series([text]).str.replace_all(_CODES, "").item()  # several times as quick as `re`
    if "\0" in text:
        # Inside a line they leave a mark, or the digits on both sides would become one number.
        text = re.sub(r"\0(?<![^\r\n]\0)\0*|\0+(?=[\r\n]|\Z)", "", re.sub(r"\0\0+", "\0", text))
        text = text.replace("\0", "\x1a")
    refuse_binary(data, start := text[:_START_CHARACTERS])
    if re.search(r"\r[^\n]", start):
        text = re.sub(r"\r+\n\r?|\n\r|\r", "\n", text)
    is_same = text is decoded and text.isascii() and len(text) == len(data)  # spares a large file a copy
    return FileText(text, data if is_same else text.encode())
