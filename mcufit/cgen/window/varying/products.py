"""A table of weights times a vector."""

from collections.abc import Iterator

from mcufit.cgen.helpers import Helpers
from mcufit.cgen.text import literal
from mcufit.cgen.window.varying.steps import Step, address, block, evaluation, finder, member, printed
from mcufit.exact.types import UINT64
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.sizing import SizedProduct
from mcufit.fits.window.varying.vectors import Product


def _start(sized: SizedProduct, addend: str) -> str:
    start = literal(sized.start, UINT64)
    if not addend:
        return start
    lifted = (
        f"((uint64_t){addend} << {sized.lift})"
        if sized.lift > 0
        else f"(uint64_t)({addend} >> {min(-sized.lift, 63)})"
    )
    return f"{lifted if sized.lift else f'(uint64_t){addend}'} + {start}"


def _entry(sized: SizedProduct, word: str, total: str) -> str:
    return f"({word})((int64_t){total} >> {sized.shift})" if sized.shift else f"({word}){total}"


def product_steps(fit: VaryingFit, vector: Product, use: Helpers) -> Iterator[Step]:
    sized, word, p = fit.sizer.of[vector], fit.sizer.words.type, use.prefix
    assert isinstance(sized, SizedProduct)
    table, (rows, columns), addend = sized.table, vector.matrix.shape, vector.addend
    comment, tables = f"Finds {vector.meaning}.", [printed(table, word)]
    if vector.matrix.is_dense:
        name = f"{p}_{vector.name}"
        lines = [f"next = {use('evaluate')}(next, &{name}_degrees[row * {columns}u], {columns}u, at->x, weights);"]
        for signal in fit.vectors[vector]:
            start = _start(sized, f"work->{member(addend.vector, signal)}[row]" if addend else "")
            total = f"{use('dot')}({start}, weights, {address(vector.operand, signal)}, {columns}u)"
            lines.append(f"work->{member(vector, signal)}[row] = {_entry(sized, word.c_name, total)};")
        head = [f"const {word.c_name} *next = {name}_table[at->piece];", f"{word.c_name} weights[{columns}];"]
        yield Step(
            comment,
            finder(use, vector),
            [*head, *block(f"for (size_t row = 0u; row < {rows}u; row++)", lines)],
            tables,
        )
        return

    places, lines = {each: place for place, each in enumerate(table.stored)}, []
    for row in range(rows):
        lines.append(f"{'uint64_t ' * (not row)}sum = {_start(sized, f'addend[{row}]' if addend else '')};")
        for column, polynomial in enumerate(table.polynomials[row * columns : (row + 1) * columns]):
            if polynomial in places:
                lines.append(f"sum = {use('accumulate')}(sum, weights[{places[polynomial]}], given[{column}]);")
        lines.append(f"found[{row}] = {_entry(sized, word.c_name, 'sum')};")
    given = [f"const {word.c_name} *{each}" for each in ("weights", "given", *["addend"] * bool(addend))]
    head_of_one = f"static void {p}_weigh_{vector.name}({', '.join(given)}, {word.c_name} *found)"
    yield Step(
        f"One signal's {vector.name}. Weights that are always zero are left out.", head_of_one, lines, tables
    )
    arrays = (
        [address(each, signal) for each in (*vector.operands, vector.whole)] for signal in fit.vectors[vector]
    )
    calls = [f"{p}_weigh_{vector.name}(weights, {', '.join(each)});" for each in arrays]
    yield Step(
        comment,
        finder(use, vector),
        [f"{word.c_name} weights[{len(places)}];", evaluation(use, table, "weights"), *calls],
    )
