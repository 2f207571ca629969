"""Which names from a spec may become C identifiers."""

import re
from collections.abc import Iterable

from mcufit.spec.values import InvalidError

_KEYWORDS = frozenset(
    re.findall(
        r"\w+",
        """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
        char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
        constinit continue decltype default delete do double dynamic_cast else enum explicit export extern
        false float for friend goto if inline int long mutable namespace new noexcept not not_eq nullptr
        operator or or_eq private protected public register reinterpret_cast requires restrict return short
        signed sizeof static static_assert static_cast struct switch template this thread_local throw true
        try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t
        while xor xor_eq""",
    )
)
# Macros, types and file names of the standard headers and compilers.
_TAKEN = re.compile(
    r"NULL|errno|linux|unix|std(int|def)|mcufit|(u?int\w*|size|ptrdiff)_t"
    r"|(U?INT\w*|SIZE|PTRDIFF|WCHAR|WINT|SIG_ATOMIC)_(MIN|MAX|WIDTH)"
)
MAX_NAME_LENGTH = 48


def require_identifiers(names: Iterable[str], key: str) -> None:
    """Refuse names that C or C++ would, and names that collide once they are upper-cased for macros."""
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name) or len(name) > MAX_NAME_LENGTH:
            raise InvalidError(
                f"{name[:80]!r} cannot be a name in C",
                f"Use up to {MAX_NAME_LENGTH} letters, digits and single underscores, starting with a letter.",
                key,
            )
        if name in _KEYWORDS or _TAKEN.fullmatch(name):
            raise InvalidError(f"'{name}' is a keyword or reserved in C or C++", "Choose another name.", key)
        if name.upper() in seen:
            raise InvalidError(f"'{name}' collides with '{seen[name.upper()]}'", "Rename one of them.", key)
        seen[name.upper()] = name
