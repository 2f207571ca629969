"""The one exception that users see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from os import PathLike

_ALIKE = 0.65  # difflib's own cut-off takes "order" for "ridge", and "min" for "missing"


class McufitError(Exception):
    """The input or the set-up is wrong. The message names the file, the key or line, the cause and the cure."""

    def __init__(self, cause: str, cure: str = "", *, where: str = "", file: str | PathLike[str] = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.cure = cure
        self.where = where
        self.file = str(file)

    def __str__(self) -> str:
        message = ": ".join(part for part in (self.file, self.where, self.cause) if part)
        return f"{message}. {self.cure}" if self.cure else message


class MissingToolError(McufitError):
    """A program that the job needs is not installed."""


@contextmanager
def located(where: str = "", *, file: str | PathLike[str] = "") -> Iterator[None]:
    """Say where an error comes from, unless the code that raised it already has."""
    try:
        yield
    except McufitError as error:
        if not error.file:
            error.where = error.where or where
            error.file = str(file)
        raise


def suggest(word: str, choices: Iterable[str]) -> str:
    """The cure for an unknown word: the nearest known one, or else the list."""
    known = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), known, n=1, cutoff=_ALIKE):
        return f"Did you mean '{known[nearest[0]]}'?"
    return f"Use one of: {', '.join(known.values())}." if known else ""


def install_extra(extra: str) -> str:
    """The cure for a missing optional package."""
    return f'Install mcufit with its "{extra}" extra: pip install ".[{extra}]" in its folder.'
