"""The certified solve alone, on nearly singular rows, against exact fractions."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import NamedTuple

from flint import fmpz_mat

from benchmarks.cells import Spec, kernel_of
from benchmarks.meters import plane
from benchmarks.report import Report, Selection, Target
from mcufit.exact.real import midpoint
from mcufit.fits.online.plan import OnlinePlan, make_plan
from mcufit.fits.online.saved import ModelLayout
from mcufit.kernel import Call, Status
from mcufit.spec.document import read_spec
from mcufit.toolchain.host import host_runner

Rows = list[list[int]]
SPECS = {
    f"{terms} terms of {bits} bits, {label}": plane(terms, online, 2**bits - 1)
    for terms, bits in ((4, 12), (6, 16), (10, 12), (5, 24))
    for label, online in (("64 rows", {"samples": 64}), ("λ = 0.9", {"forgetting": "0.9"}))
}
_CASES = 5000


class Tally(NamedTuple):
    outcomes: Counter[str]  # "certified", "refused", "singular" and "wrong"
    worst: float  # the largest error of a certified fit, as a part of what its certificate allows


def nearly_singular(random: Random, terms: int, high: int) -> Rows:
    """Inputs of any spread, of which some follow others but for a little noise, or stop moving."""
    count, bits = terms + random.choice([0, 1, 4, 20, 54]), high.bit_length()
    columns: list[list[float]] = []
    for place in range(terms):
        spread = 2 ** random.uniform(0, bits - 4)
        column = [random.gauss(0, spread) for _ in range(count)]
        if columns and random.random() < (0.7 if place == terms - 1 else 2 / terms):
            noise = random.choice([0, 0.3, 2 ** random.uniform(-2, bits / 2)])
            others = [(random.choice([1, -2, random.gauss(0, 1)]), each) for each in random.choices(columns, k=2)]
            column = [sum(w * each[row] for w, each in others) + random.gauss(0, noise) for row in range(count)]
        elif random.random() < 0.5 / terms:
            still = random.randrange(count)
            column[still:] = [0] * (count - still)
        columns.append([round(value) for value in column])
    centres = [random.randint(high // 8, high - high // 8) for _ in columns]
    return [
        [min(max(int(c + v), 0), high) for c, v in zip(centres, row, strict=True)]
        for row in zip(*columns, strict=True)
    ]


def exact_slopes(plan: OnlinePlan, rows: Rows) -> list[Fraction] | None:
    factor = plan.window.forgetting or Fraction(1)
    table = [[1, *row] for row in rows]
    weights = [factor.numerator**age * factor.denominator ** (len(rows) - age) for age in range(len(rows))][::-1]
    weighted = fmpz_mat(
        [[weight * value for value in row[:-1]] for weight, row in zip(weights, table, strict=True)]
    )
    gram = weighted.transpose() * fmpz_mat([row[:-1] for row in table])
    if not gram.det():
        return None
    return [
        midpoint(each)
        for each in gram.solve(weighted.transpose() * fmpz_mat([row[-1:] for row in table])).entries()
    ][1:]


def share_used(plan: OnlinePlan, model: dict[str, int], slopes: list[Fraction]) -> Fraction:
    """The slopes' errors past their rounding, in their tolerances, added up. A certificate claims under 1."""
    total = Fraction(0)
    for j, exact in enumerate(slopes, 1):
        step = plan.precision.coefficients[j].step
        total += max(abs(model[f"b{j}"] * step - exact) - step / 2, Fraction(0)) / plan.precision.tolerances[j]
    return total


def tally(spec: Spec, cases: int, seed: int = 0) -> Tally:
    """The exact fallback is taken out of the C, so that every OK rests on a certificate."""
    kernel, plan, random = kernel_of(spec), make_plan(read_spec(spec).spec), Random(seed)
    source = kernel.files["plane.c"].replace("if (status == PLANE_UNDECIDED)", "if (0)")
    layout, outcomes, worst = ModelLayout(plan), Counter[str](), Fraction(0)
    with host_runner(replace(kernel, files={**kernel.files, "plane.c": source})) as host:
        for _ in range(cases):
            rows = nearly_singular(random, len(plan.basis.columns), spec["signal"]["range"][1])
            calls = [Call("init"), *(Call("push", (tuple(row[:-1]), row[-1])) for row in rows), Call("solve")]
            *_, solved, saved = host.run([*calls, Call("model_save", results=layout.size)])
            slopes = exact_slopes(plan, rows)
            if solved.status != Status.OK:
                outcomes["refused" if slopes else "singular"] += 1
                continue
            share = share_used(plan, layout.load(bytes(saved.values)) or {}, slopes) if slopes else Fraction(1)
            outcomes["certified" if share < 1 else "wrong"] += 1
            worst = max(worst, share)
    return Tally(outcomes, float(worst))


def run(selection: Selection) -> Report:
    names = [name for name in SPECS if not selection.specs or name in selection.specs]
    found = {name: tally(SPECS[name], _CASES, selection.seed) for name in names}
    rows = [
        (name, *(each.outcomes[key] for key in ("certified", "refused", "singular", "wrong")), f"{each.worst:.2f}")
        for name, each in found.items()
    ]
    wrong = sum(each.outcomes["wrong"] for each in found.values())
    target = Target("No wrong OK on nearly singular rows", f"{wrong} of {_CASES * len(found):,}", not wrong)
    header = ("Fit", "Certified", "Not certified", "Singular, and refused", "Wrong", "Worst part of the tolerance")
    return Report("The certificate on nearly singular rows", header, rows, [target])
