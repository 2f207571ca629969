"""A table of weights times a vector, and the sum of that with the vector."""

from collections.abc import Container, Iterator, Mapping, Sequence

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.varying.steps import Step, address, block, evaluation, finder, lifted, member, printed
from mcufit.exact.scale import floor_log2
from mcufit.exact.types import INT32, UINT64
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.sizing import SizedProduct
from mcufit.fits.window.varying.vectors import Product, VectorSum

_MOST_AT_ONCE = 6  # weights in registers, beside as many entries
_MOST_COPIES = 2  # of the code, one for each signal. A copy needs no registers for its pointers
Rows = Mapping[int, Sequence[tuple[int, int]]]
"""Each row's columns, with the places of their weights."""


class ProductPrinter:
    def __init__(self, fit: VaryingFit, vector: Product, use: Helpers, dsp_use: Helpers | None) -> None:
        sized, words = fit.sizer.of[vector], fit.sizer.words
        assert isinstance(sized, SizedProduct)
        self._vector, self._sized, self._use, self._signals = vector, sized, use, fit.vectors[vector]
        self._word, self._sum = words.type.c_name, INT32 if words.is_short else UINT64
        self._dsp_use = dsp_use if words.is_short else None
        self._totals = {
            each: [floor_log2(fit.sizer.of[each].step / fit.sizer.of[part.vector].step) for part in each.parts]
            for each in fit.vectors
            if isinstance(each, VectorSum) and each.parts[1].vector is vector
        }
        self._tables = [printed(sized.table, words.type)]
        self._comment = f"Finds {', and '.join(each.meaning for each in (vector, *self._totals))}."

    def steps(self) -> Iterator[Step]:
        return self._by_rows() if self._vector.matrix.is_dense else self._written_out()

    def _start(self, row: int, addend: str) -> str:
        start, lift = literal(self._sized.starts[row], self._sum), self._sized.lift
        if not self._vector.addend:
            return start
        if self._sum is INT32:
            value = lifted(addend, lift, "int32_t")
            return f"(int32_t)((uint32_t)({value}) + {start}u)" if self._sized.starts[row] else value
        if lift > 0:
            return f"((uint64_t){addend} << {lift}) + {start}"
        return f"(uint64_t)(int64_t)({lifted(addend, lift, self._word)}) + {start}"

    def _entry(self, total: str) -> str:
        if self._sum is INT32:
            return lifted(total, -self._sized.shift, self._word)
        return f"({self._word})({lifted(f'(int64_t){total}', -self._sized.shift, 'int64_t')})"

    def _by_rows(self) -> Iterator[Step]:
        vector, use, word = self._vector, self._use, self._word
        name, (rows, columns) = f"{use.prefix}_{vector.name}", vector.matrix.shape
        lines = [f"next = {use('evaluate')}(next, &{name}_shapes[row * {columns}u], {columns}u, at, weights);"]
        for place, signal in enumerate(self._signals):
            start = self._start(0, f"work->{member(vector.operands[-1].vector, signal)}[row]")
            total = f"{use('dot')}(start{place}, weights, {address(vector.operand, signal)}, {columns}u)"
            lines += [f"const uint64_t start{place} = {start};", f"const uint64_t sum{place} = {total};"]
            lines.append(f"work->{member(vector, signal)}[row] = {self._entry(f'sum{place}')};")
        head = [f"const {word} *next = {name}_table[at->piece];", f"{word} weights[{columns}];"]
        loop = block(f"for (size_t row = 0u; row < {rows}u; row++)", lines)
        yield Step(self._comment, finder(use, vector), [*head, *loop], self._tables)

    def _written_out(self) -> Iterator[Step]:
        """Rows that read the same entries stand together, so that those stay in registers."""
        vector, use, word, table = self._vector, self._use, self._word, self._sized.table
        places, (rows, columns) = {each: place for place, each in enumerate(table.stored)}, vector.matrix.shape
        used = {
            row: [
                (k, places[each])
                for k, each in enumerate(table.polynomials[row * columns :][:columns])
                if each in places
            ]
            for row in range(rows)
        }
        given = ", ".join(
            f"const {word} *{each}" for each in ("weights", "given", *["addend"] * bool(vector.addend))
        )
        found = ", ".join(f"{word} *{each}" for each in ("found", *["total"] * len(self._totals)))
        name = f"{use.prefix}_weigh_{vector.name}"
        comment = "found = weights * given" + " + addend" * bool(vector.addend)
        comment += ", and total = given + found" * len(self._totals)
        comment += ", for one signal. Weights that are always zero are left out."
        comment += " A sum's start makes up for rounding down." * any(self._sized.starts)
        head = f"void {name}({given}, {found})"
        step = Step(comment, f"static {head}", list(self._rows(used)), self._tables)
        if self._dsp_use and max(map(len, used.values())) <= _MOST_AT_ONCE:
            kind = f"{use.prefix.upper()}_INLINE" if len(self._signals) <= _MOST_COPIES else "static"
            step = step._replace(tuned=Step(comment, f"{kind} {head}", list(self._blocks(used, self._dsp_use))))
        yield step
        lines = [f"{word} weights[{len(places)}];", evaluation(use, table, "weights")]
        for signal in self._signals:
            arrays = (*vector.operands, *(each.whole for each in (vector, *self._totals)))
            lines.append(f"{name}(weights, {', '.join(address(each, signal) for each in arrays)});")
        yield Step(self._comment, finder(use, vector), lines)

    def _stores(self, row: int, total: str, loaded: Container[int]) -> Iterator[str]:
        yield f"found[{row}] = {self._entry(total)};"
        for shifts in self._totals.values():
            parts = zip(
                (f"given{row}" if row in loaded else f"given[{row}]", f"found[{row}]"), shifts, strict=True
            )
            texts = (f"({part} >> {shift})" if shift else part for part, shift in parts)
            yield f"total[{row}] = {' + '.join(texts)};"

    def _rows(self, used: Rows) -> Iterator[str]:
        add, loaded = self._use("add_high_half" if self._sum is INT32 else "accumulate"), set[int]()
        yield f"{self._sum.c_name} sum;"
        for row in sorted(used, key=lambda row: _columns(used, row)):
            yield from (f"const {self._word} given{k} = given[{k}];" for k, _ in used[row] if k not in loaded)
            loaded.update(_columns(used, row))
            yield f"sum = {self._start(row, f'addend[{row}]')};"
            yield from (f"sum = {add}(sum, weights[{place}], given{k});" for k, place in used[row])
            yield from self._stores(row, "sum", loaded)

    def _blocks(self, used: Rows, dsp_use: Helpers) -> Iterator[str]:
        """Loads in a run are quicker. A weight that is the same across the diagonal serves both rows."""
        add, load = self._use("add_high_half"), f"(int32_t){dsp_use('load_word')}"
        left = {(row, k): place for row in used for k, place in used[row]}
        loaded, begun = set[int](), set[int]()
        for row in sorted(used, key=lambda row: _columns(used, row)):
            yield from (f"const int32_t given{k} = {load}(&given[{k}]);" for k, _ in used[row] if k not in loaded)
            loaded.update(_columns(used, row))
            own = [(k, place) for k, place in used[row] if (row, k) in left]
            yield from (f"const int32_t row{row}weight{k} = {load}(&weights[{place}]);" for k, place in own)
            products = [(row, k, k) for k, _ in own]
            products += [
                (k, row, k) for k, place in own if k != row and row in loaded and left.get((k, row)) == place
            ]
            for each in dict.fromkeys([row, *(each for each, _, _ in products)]):
                if each not in begun:
                    yield f"int32_t sum{each} = {self._start(each, f'addend[{each}]')};"
                    begun.add(each)
                for _, k, weight in (product for product in products if product[0] == each):
                    del left[each, k]
                    yield f"sum{each} = {add}(sum{each}, row{row}weight{weight}, given{k});"
                if each == row:
                    yield from self._stores(row, f"sum{row}", loaded)


def _columns(used: Rows, row: int) -> list[int]:
    return [column for column, _ in used[row]]
