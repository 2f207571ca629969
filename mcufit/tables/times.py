"""Dates and times of day, as seconds from the first of them."""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from mcufit.tables.column import CellError

_PARTS = (
    r"^(?<day>.*?)[T ,]*(?:(?<hours>[0-9]{1,6}):(?<minutes>[0-5]?[0-9])(?::(?<seconds>[0-5]?[0-9]|60))?"
    r"(?<fraction>[.,][0-9]+(?:,[0-9]{3})?|:[0-9]{3})? ?(?<half>(?i:[AP]M))?"
    r"(?:Z| ?UTC| ?(?<zone>[-+][0-9]{2}):?(?<zone_minutes>[0-9]{2}))?(?<year> [0-9]{4})?)?$"
)
_ORDERS = (
    *(f"{year} %m %d" for year in ("%Y", "%y")),
    *(f"{day} {year}" for day in ("%d %m", "%m %d", "%d %b", "%b %d") for year in ("%Y", "%y")),
    "%b %d",
)
_MAX_PLACES = 12
_DAY = 86400
_CURE = "Write times as in 2026-03-01 09:15:00.5, or as seconds."


def seconds_of(cells: pl.Series) -> pl.Series:
    """Each cell as a decimal. Null stays null."""
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    has_clock, day = parts["hours"].is_not_null(), parts["day"] + parts["year"].fill_null("")
    has_day = day != ""
    first = int(cells.is_not_null().arg_true()[0])
    if (unlike := (has_day != has_day[first]) | (~has_day & ~has_clock)).any():
        raise CellError(unlike, "is not a time like the first in its column", _CURE)

    def whole(name: str) -> pl.Series:
        return parts[name].cast(pl.Int64).fill_null(0)

    hours = whole("hours")
    hours = (hours % 12 + 12 * (parts["half"].str.to_uppercase() == "PM").cast(pl.Int64)).fill_null(hours)
    seconds = 60 * hours + whole("minutes")
    # With a fraction, 15:00.5 can only be minutes and seconds.
    is_short = parts["seconds"].is_null()
    if not (is_short & parts["fraction"].is_not_null()).any():
        if (unsure := is_short & (hours > 24)).any():
            raise CellError(unsure, "could be hours and minutes, or minutes and seconds", _CURE)
        seconds, turn = 60 * seconds + whole("seconds"), _DAY
    elif (unlike := ~is_short).any():
        raise CellError(unlike, "has hours, and others in its column have none", _CURE)
    else:
        turn = 3600
    zone_sign = 1 - 2 * parts["zone"].str.starts_with("-").cast(pl.Int64).fill_null(0)
    seconds = (seconds - 3600 * whole("zone") - 60 * zone_sign * whole("zone_minutes")).set(cells.is_null(), None)
    if has_day[first]:
        seconds += _DAY * _days(day)
    elif seconds.max() <= turn:  # type: ignore[operator]
        seconds += turn * (seconds.forward_fill().diff() < -turn // 2).fill_null(False).cum_sum().cast(pl.Int64)
    digits = parts["fraction"].fill_null("").str.replace_all("[.,:]", "").str.slice(0, _MAX_PLACES)
    places = int(digits.str.len_bytes().max())  # type: ignore[arg-type]
    fractions = ("0" + digits.str.pad_end(places, "0")).cast(pl.Int64)
    steps = pl.lit(seconds - seconds[first]).cast(pl.Int128) * 10**places + pl.lit(fractions - fractions[first])
    return pl.select(steps.cast(pl.String) + f"e-{places}").to_series()


def _days(cells: pl.Series) -> pl.Series:
    """Days from the first date. Every order of day, month and year that fits them all must agree."""
    if (counts := cells.cast(pl.UInt16, strict=False)).null_count() == cells.null_count():
        return counts.cast(pl.Int64) - int(counts.drop_nulls()[0])
    distinct = cells.drop_nulls().unique(maintain_order=True).to_list()
    dates = [
        re.sub(r"[-/., ]+", " ", re.sub(r"^[A-Za-z]{3},? (?=[A-Za-z]|\d+ )(?=.*[A-Za-z])", "", d))
        for d in distinct
    ]
    readings, furthest = [], 0
    for order in _ORDERS:
        if order.startswith("%m") and "." in distinct[0]:  # nobody writes the month first with points
            continue
        days: list[int] = []
        with suppress(ValueError):
            # A leap year stands in for one that is not given.
            given, pad = (order, "") if "%y" in order.lower() else (f"{order} %Y", " 2000")
            days.extend(datetime.strptime(date + pad, given).toordinal() for date in dates)
            readings.append([day - days[0] for day in days])
        furthest = max(furthest, len(days))
    if not readings:
        raise CellError(cells == distinct[furthest], "is not a date", _CURE)
    for date, *days in zip(distinct, *readings, strict=True):
        if len(set(days)) > 1:
            raise CellError(cells == date, "does not show which part is the day and which the month", _CURE)
    return cells.replace_strict(distinct, readings[0], return_dtype=pl.Int64)
