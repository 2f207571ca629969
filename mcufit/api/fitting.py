"""`fit` and `fit_file`: least squares on the host."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from pathlib import Path
from typing import Any

from mcufit.errors import McufitError, located
from mcufit.files import StrPath, protect_foreign, protect_inputs, write_files
from mcufit.regression.arrays import column_of, columns_of, names_of
from mcufit.regression.file_fit import FileFit
from mcufit.regression.problem import Problem
from mcufit.regression.result import Fit
from mcufit.regression.selection import select
from mcufit.spec.values import InvalidError, to_number
from mcufit.tables.markers import markers_of
from mcufit.tables.reader import read_table

NumberLike = float | Decimal | Fraction | str


def fit(
    X: Any,
    y: Any,
    intercept: bool = True,
    ridge: NumberLike = 0,
    *,
    degree: int | None = None,
    weights: Any = None,
    standardize: bool = False,
) -> Fit:
    """Fit y to the columns of X, exactly. Each may be a list, an array or a data frame.

    `ridge` is scikit-learn's alpha, and spares the intercept. With `standardize` it acts on terms of unit
    variance, and the coefficients are still in the original units. `weights` multiply the squared residuals.
    """
    inputs = columns_of(X, "X")
    rows = len(next(iter(inputs.values())))
    name, target = column_of(y, "y", rows)
    factors = None if weights is None else column_of(weights, "weights", rows)[1]
    if factors and (negative := factors.parts[0] < 0).any():
        raise McufitError("the weight is negative", "Use zero or more.", where=f"weights, row {negative.argmax()}")
    problem = Problem(
        inputs, target, name, bool(intercept), _degree(degree), _number(ridge, "ridge"), factors, standardize
    )
    return Fit(problem, problem.solve(), by_name=names_of(X) is not None)


def fit_file(
    path: StrPath,
    target: str | int,
    inputs: str | Sequence[str | int] | None = None,
    *,
    degree: int | None = None,
    intercept: bool = True,
    ridge: NumberLike = 0,
    missing: NumberLike | Iterable[NumberLike] = (),
    plot: StrPath | None = None,
    spec: StrPath | None = None,
    on_progress: Callable[[float], object] = lambda percent: None,
) -> FileFit:
    """Fit one column of a table to others: by default, to every other column of numbers.

    `missing` lists values or words that mark no reading. `plot` and `spec` are files to write: a picture,
    and a `[trained]` spec. `on_progress` is told each further percentage of the work as it is done.
    """
    path, penalty = Path(path), _number(ridge, "ridge")
    markers = markers_of(missing)
    with located(file=path):
        table = read_table(path, markers)
        on_progress(35)
        if isinstance(inputs, str):
            inputs = [inputs] if table.named(inputs) else inputs.split(",")
        columns, source = select(table, target, inputs, markers, lambda share: on_progress(40 * share))
        del table  # its text is several times the size of its numbers
        name = next(iter(columns))
        measured = columns.pop(name)
        problem = Problem(columns, measured, name, intercept, _degree(degree), penalty)
        result = FileFit(problem, problem.solve(lambda share: on_progress(25 * share)), source)
    _write(result, plot, spec)
    return result


def _write(result: FileFit, plot: StrPath | None, spec: StrPath | None) -> None:
    from mcufit.regression.plot import plot_bytes
    from mcufit.regression.spec_text import BANNER, spec_text

    files: dict[Path, str | bytes] = {}
    if plot is not None:
        files[Path(plot)] = plot_bytes(result, Path(plot))
    if spec is not None:
        if Path(spec).suffix.lower() != ".toml":
            raise McufitError("a spec cannot be saved under this name", "End it in .toml.", file=spec)
        with located(file=spec):
            files[Path(spec)] = spec_text(result, Path(spec))
    protect_inputs(files, [result.source.path])
    if spec is not None:
        protect_foreign(Path(spec), lambda content: BANNER.encode() in content, "give --spec another name")
    write_files(files)


def _number(value: NumberLike, argument: str) -> Fraction:
    try:
        return to_number(value)
    except InvalidError:
        raise McufitError(f"'{value}' is not a finite number", "Write one such as 0.5.", where=argument) from None


def _degree(degree: object) -> int | None:
    if degree is not None and not isinstance(degree, Integral):
        raise McufitError(f"the degree {degree!r} is not a whole number", "Give one such as 2.")
    return None if degree is None else int(degree)
