"""Keeps the names in generated C apart from each other, and from the C library's."""

import re

_LIBRARY_HEADERS = frozenset(
    re.findall(
        r"\w+",
        """assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign stdarg
        stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath threads time uchar
        wchar wctype
        alloca dirent endian fcntl features malloc memory newlib poll pthread reent regex sched search semaphore
        strings termios unistd arm_acle arm_mve""",
    )
)


def local(name: str, prefix: str) -> str:
    """A local variable's name, if users' text is part of it.

    Every name at file scope starts with the kernel's prefix. So no local does, and none can hide one of those.
    """
    return f"local_{name}" if name.startswith(f"{prefix}_") else name


def hidden_header_notes(prefix: str) -> tuple[str, ...]:
    """Windows and macOS ignore the case of a file's name."""
    if prefix.lower() not in _LIBRARY_HEADERS:
        return ()
    return (
        f"{prefix}.h hides the C library's <{prefix.lower()}.h> wherever its folder is on the include path. "
        f'To cure that, put a line such as name = "{prefix}_fit" at the top of the spec.',
    )
