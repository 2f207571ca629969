"""A table of weights times a vector, and the sum of two vectors."""

from collections.abc import Iterator, Mapping, Sequence

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.varying.steps import Step, address, block, evaluation, finder, lifted, member, printed
from mcufit.exact.scale import floor_log2
from mcufit.exact.types import INT32, UINT64
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.sizing import SizedProduct
from mcufit.fits.window.varying.vectors import Product, VectorSum

_MOST_AT_ONCE = 6  # weights in registers, beside as many entries


class ProductPrinter:
    def __init__(self, fit: VaryingFit, vector: Product, use: Helpers, dsp_use: Helpers | None) -> None:
        sized, words = fit.sizer.of[vector], fit.sizer.words
        assert isinstance(sized, SizedProduct)
        self._vector, self._sized, self._use, self._signals = vector, sized, use, fit.vectors[vector]
        self._word, self._sum = words.type.c_name, INT32 if words.is_short else UINT64
        self._dsp_use = dsp_use if words.is_short else None
        self._tables, self._comment = [printed(sized.table, words.type)], f"Finds {vector.meaning}."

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
        lines = [f"next = {use('evaluate')}(next, &{name}_shapes[row * {columns}u], {columns}u, at->x, weights);"]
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
        name = f"{use.prefix}_weigh_{vector.name}"
        comment = "found = weights * given" + " + addend" * bool(vector.addend)
        comment += ", for one signal. Weights that are always zero are left out."
        comment += " A sum's start makes up for rounding down." * any(self._sized.starts)
        step = Step(comment, f"static void {name}({given}, {word} *found)", self._rows(used, None), self._tables)
        if self._dsp_use and len(self._signals) > 1 and max(map(len, used.values())) <= _MOST_AT_ONCE:
            step = step._replace(tuned=Step(comment, step.head, self._rows(used, self._dsp_use)))
        yield step
        lines = [f"{word} weights[{len(places)}];", evaluation(use, table, "weights")]
        for signal in self._signals:
            arrays = (address(each, signal) for each in (*vector.operands, vector.whole))
            lines.append(f"{name}(weights, {', '.join(arrays)});")
        yield Step(self._comment, finder(use, vector), lines)

    def _rows(self, used: Mapping[int, Sequence[tuple[int, int]]], dsp_use: Helpers | None) -> list[str]:
        """Each row has its columns, with the places of their weights. Loads in a run are quicker."""
        add = self._use("add_high_half" if self._sum is INT32 else "accumulate")
        lines, loaded = [f"{self._sum.c_name} sum;"], set[int]()
        for row in sorted(used, key=lambda row: [column for column, _ in used[row]]):
            lines += [f"const {self._word} given{k} = given[{k}];" for k, _ in used[row] if k not in loaded]
            loaded |= {column for column, _ in used[row]}
            weights = [f"weights[{place}]" for _, place in used[row]]
            if dsp_use:
                names = [f"row{row}weight{column}" for column, _ in used[row]]
                loads = (f"(int32_t){dsp_use('load_word')}(&{each})" for each in weights)
                lines += [f"const int32_t {name} = {next(loads)};" for name in names]
                weights = names
            lines.append(f"sum = {self._start(row, f'addend[{row}]')};")
            lines += [
                f"sum = {add}(sum, {each}, given{k});" for each, (k, _) in zip(weights, used[row], strict=True)
            ]
            lines.append(f"found[{row}] = {self._entry('sum')};")
        return lines


def sum_step(fit: VaryingFit, vector: VectorSum, use: Helpers) -> Step:
    sizer, lines = fit.sizer, []
    shifts = [floor_log2(sizer.of[vector].step / sizer.of[each.vector].step) for each in vector.parts]
    for signal in fit.vectors[vector]:
        parts = [f"work->{member(each.vector, signal)}[k]" for each in vector.parts]
        texts = (f"({part} >> {shift})" if shift else part for part, shift in zip(parts, shifts, strict=True))
        lines.append(f"work->{member(vector, signal)}[k] = {' + '.join(texts)};")
    loop = block(f"for (size_t k = 0u; k < {vector.length}u; k++)", lines)
    head = f"static void {use.prefix}_find_{vector.name}({use.prefix}_work_t *work)"
    return Step(f"Finds {vector.meaning}.", head, [use("UNROLLED"), *loop])
