"""A `[trained]` spec that makes the same fit, for `mcufit generate`."""

import json
import os
import re
from collections.abc import Collection
from decimal import Context, Decimal
from fractions import Fraction
from math import ceil, floor, gcd, log10
from pathlib import Path

from mcufit.errors import McufitError
from mcufit.exact.expression import MATH_FUNCTIONS
from mcufit.regression.file_fit import FileFit
from mcufit.spec.model import MAX_TERMS
from mcufit.spec.names import require_identifiers
from mcufit.spec.terms import INTERCEPT
from mcufit.spec.values import InvalidError
from mcufit.tables.column import Column

BANNER = "# Written by mcufit fit."
_MAX_STEPS = 1 << 24  # as many as the finest converters have
_MIN_STEPS = 1000
_MAX_COUNT = (1 << 31) - 1
_RESERVED = (INTERCEPT, "prediction", "pi", *MATH_FUNCTIONS)


def spec_text(fit: FileFit, path: Path) -> str:
    """The spec, as it should read at `path`."""
    problem, source = fit.problem, fit.source
    if len(fit.terms) > MAX_TERMS:
        raise McufitError(f"{len(fit.terms)} terms are past a spec's limit of {MAX_TERMS}", "Use fewer inputs.")
    lines = [f"{BANNER} Set each input's scale, offset and range to what the chip reads."]
    if (name := _identifier(path.stem, "curve", ())) != path.stem.replace("-", "_"):
        lines.append(f'name = "{name}"')
    data = Path(os.path.relpath(source.path.resolve(), path.resolve().parent)).as_posix()
    lines += ["", "[trained]", f"data = {_toml(data)}"]
    lines.append(f"target = {_toml(source.references[problem.target_name])}")
    if source.missing:
        lines.append(f"missing = [{', '.join(map(_toml, source.missing))}]")
    lines += ["", "[inputs]  # value = offset + scale * count"]
    taken = list(_RESERVED)
    for number, (title, column) in enumerate(problem.inputs.items(), 1):
        taken.append(_identifier(title.lower(), f"x{number}", taken))
        keys = {"column": _toml(source.references[title]), **_channel(column)}
        if unit := re.search(r"[(\[]([^()\[\]]*[^\d()\[\]][^()\[\]]*)[)\]]( \[\d+\])?$", title):
            keys["unit"] = _toml(unit[1])
        lines.append(f"{taken[-1]} = {{ {', '.join(f'{key} = {value}' for key, value in keys.items())} }}")
    model = [] if problem.intercept else ["intercept = false"]
    if problem.highest_power != 1:
        model.append(f"degree = {problem.degree}")
    if problem.ridge:
        model.append(f"ridge = {_toml(problem.ridge)}")
    return "\n".join([*lines, *(["", "[model]", *model] if model else []), ""])


def _channel(column: Column) -> dict[str, str]:
    """Counts that cover the data, in steps of its last decimal place where a converter could have that many."""
    low, high = column.extremes
    grain = column.unit * gcd(*column.integers().tolist())
    scale = Fraction(1)
    while (grain / scale).denominator != 1:
        scale /= 10
    span = high - low or abs(high) or Fraction(1)
    if span > scale * _MAX_STEPS:
        scale = Fraction(10) ** ceil(log10(span / _MAX_STEPS))
    if span < scale * _MIN_STEPS and grain.denominator != 1:
        scale = Fraction(10) ** floor(log10(span / _MIN_STEPS))  # a table's step is coarser than its sensor's
    offset = floor(low / scale) * scale if max(-low, high) / scale >= _MAX_COUNT else Fraction(0)
    first = floor((low - offset) / scale)
    keys = {"range": f"[{first}, {max(ceil((high - offset) / scale), first + 1)}]", "scale": _toml(scale)}
    return keys | ({"offset": _toml(offset)} if offset else {})


def _identifier(title: str, fallback: str, taken: Collection[str]) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", title))
    try:
        require_identifiers([name], "")
    except InvalidError:
        name = fallback
    while name in taken:
        name += "_in"
    return name


def _toml(value: str | int | Fraction) -> str:
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if value.denominator == 1 and abs(value.numerator) < 2**63:
        return str(value)
    context = Context(prec=1000)
    decimal = context.divide(Decimal(value.numerator), value.denominator).normalize(context)
    return str(decimal).lower() if decimal == value else f'"{value}"'
