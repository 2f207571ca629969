"""Flash wait states: a call's instructions and its reads of constants, replayed through a chip's flash interface.

docs/performance.md has the sources of the figures, and what the model assumes where they are silent.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

_WORD_BYTES = 8  # what one read of the flash gives
_WORDS_IN_A_LINE = 4  # of a cache


@dataclass(frozen=True)
class Chip:
    """A chip at its highest clock, with prefetch and any caches on."""

    name: str
    megahertz: int
    wait_states: int
    code_lines: int = 0
    data_lines: int = 0


CHIPS = {
    "cortex-m3": Chip("STM32F103", 72, wait_states=2),
    "cortex-m4": Chip("STM32L476", 80, wait_states=4, code_lines=32, data_lines=8),
}
"""The chip that stands for each core."""


class Executed(NamedTuple):
    """One run of an instruction: its bytes, its cycles at zero wait states, and what it loads from flash."""

    code: range
    cycles: int
    reads: Sequence[range] = ()


class ChipCycles(NamedTuple):
    """A call's modelled cycles with wait states: from empty caches, and straight after the same call."""

    cold: int
    warm: int


def cycles_on(chip: Chip, executed: Sequence[Executed]) -> ChipCycles:
    code, data = _Cache(chip.code_lines), _Cache(chip.data_lines)
    cold = _FlashInterface(chip.wait_states, code, data).run(executed)
    return ChipCycles(cold, _FlashInterface(chip.wait_states, code, data).run(executed))


class _Cache:
    """Lines fill a word at a time, and the least recently used one is replaced."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._lines: OrderedDict[int, set[int]] = OrderedDict()

    def __contains__(self, word: int) -> bool:
        return word in self._lines.get(word // _WORDS_IN_A_LINE, ())

    def use(self, word: int) -> None:
        if not self._capacity:
            return
        line = word // _WORDS_IN_A_LINE
        self._lines.setdefault(line, set()).add(word)
        self._lines.move_to_end(line)
        if len(self._lines) > self._capacity:
            self._lines.popitem(last=False)


class _FlashInterface:
    """One call's clock. The flash makes one read at a time, and finishes each that it starts."""

    def __init__(self, wait_states: int, code: _Cache, data: _Cache) -> None:
        self._wait_states, self._code, self._data = wait_states, code, data
        self._now = self._idle_from = self._prefetched_at = 0
        self._current: int | None = None
        self._prefetched: int | None = None

    def run(self, executed: Sequence[Executed]) -> int:
        for code, cycles, reads in executed:
            first, last = code.start // _WORD_BYTES, (code.stop - 1) // _WORD_BYTES
            wanted = () if first == last == self._current else [w for w in _words(code) if w != self._current]
            for word in wanted:
                self._fetch(word)
            for read in reads:
                for word in _words(read):
                    self._load(word)
            if wanted:  # after the instruction's loads, as data has priority
                self._prefetch(wanted[-1] + 1)
            self._now += cycles
        return self._now

    def _fetch(self, word: int) -> None:
        if word not in self._code:
            self._now = max(self._now, self._prefetched_at) if word == self._prefetched else self._read()
        self._code.use(word)
        self._current = word

    def _load(self, word: int) -> None:
        if word not in self._data:
            self._now = self._read()
        self._data.use(word)

    def _prefetch(self, word: int) -> None:
        if word not in self._code and word != self._prefetched:
            self._prefetched, self._prefetched_at = word, self._read()

    def _read(self) -> int:
        """Start a read as soon as the flash is idle, and say when the core can go on with what it gives."""
        ready = max(self._now, self._idle_from) + self._wait_states
        self._idle_from = ready + 1
        return ready


def _words(span: range) -> range:
    return range(span.start // _WORD_BYTES, (span.stop - 1) // _WORD_BYTES + 1)
