"""The table in a workbook's first sheet with numbers."""

import numpy as np
import polars as pl

from mcufit.errors import McufitError, install_extra
from mcufit.tables.grid import CellGrid, column_names, unusual_rows
from mcufit.tables.plain.layout import find_layout
from mcufit.tables.text import HEAD_LINES

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def workbook_grid(data: bytes) -> CellGrid | None:
    try:
        import fastexcel
    except ImportError:
        raise McufitError("reading a workbook needs fastexcel", install_extra("xlsx")) from None
    try:
        book = fastexcel.read_excel(data)
        for sheet in book.sheet_names:
            text, numbers = (
                book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
                for kind in ("string", "float")
            )
            cells = pl.DataFrame([_unrounded(*pair) for pair in zip(text, numbers, strict=True)])
            if layout := find_layout(cells.head(HEAD_LINES).fill_null("").rows()):
                break
        else:
            return None
    except fastexcel.FastExcelError:
        raise McufitError("not a workbook that can be read", "Save it again, as xlsx or as CSV.") from None
    # A sheet's cells cannot slip into other columns, so those beside the table do no harm.
    names = column_names(layout.width)[:-1]
    body = cells.slice(layout.start).select(pl.nth(index).alias(name) for index, name in enumerate(names))
    lines = np.arange(layout.start + 1, cells.height + 1)
    notes = (f"Read the sheet '{sheet}', the first with numbers.",) if len(book.sheet_names) > 1 else ()
    return CellGrid(body, lines, unusual_rows(body.to_series()), layout.top, layout.headers, notes=notes)


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine places. As numbers, it turns dates and truths into some."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text)
