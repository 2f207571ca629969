"""Files that are not text, refused by their kind."""

import re

from mcufit.errors import McufitError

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


def refuse_binary(data: bytes, text: str) -> None:
    """`text` is the start of what the data decode to."""
    for signature, (kind, cure) in _BINARY_KINDS.items():
        if data.startswith(signature):
            raise McufitError(f"this is {kind}, and not text", cure)
    later = text[len(text) // 2 :]  # a boot loader at another baud rate garbles only the start
    if len(_CONTROL.findall(later)) > max(4, _MOST_CONTROLS * len(later)):
        cure = "Export the table as CSV: in UTF-8, or in UTF-16 with a byte-order mark."
        raise McufitError("this is binary data, and not text", cure)
