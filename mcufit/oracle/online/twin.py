"""The bit-exact model of the C. That is exact up to each stated rounding, so plain integers serve."""

from collections import deque
from collections.abc import Iterator, Sequence
from math import isqrt

from mcufit.exact.types import INT32, UINT32
from mcufit.fits.online.basis import Variable
from mcufit.fits.online.fields import LinearField, OnlineField, RmsField, Statistic, TimeField, TotalField
from mcufit.fits.online.forms import value_of
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.saved import ModelLayout
from mcufit.fits.online.sums import sum_name
from mcufit.kernel import Call, Reply, Status
from mcufit.oracle.expressions.twin import ExpressionTwin
from mcufit.oracle.online.arguments import CountRow, pushed_row
from mcufit.oracle.online.cholesky import high_product, high_words
from mcufit.oracle.online.solver import SingularError, solved
from mcufit.oracle.online.statistics import statistic_of
from mcufit.oracle.online.transforms import rounded_steps


class _RefusedError(Exception):
    def __init__(self, status: Status) -> None:
        self.status = status


def _require(condition: object, status: Status) -> None:
    if not condition:
        raise _RefusedError(status)


class Twin:
    """One state and one model. Each method is the C function of the same name."""

    def __init__(self, plan: OnlinePlan) -> None:
        self._plan, self._basis, self._window = plan, plan.basis, plan.window
        self._layout = ModelLayout(plan)
        sums = plan.sums
        self._kept = [(sum_name(each), each, sums.frac_bits - sums.dropped(each)) for each in sums.kept]
        self._moves = [
            (sum_name(each), c, sum_name(lower), drop, sums.dropped(each) - sums.dropped(lower))
            for each in sums.kept[::-1]
            for c, lower, drop in sums.moved(each)
        ]
        self._decays = {name: sums.decay(name) for name in sums.bounds if plan.window.forgetting}
        channels = (each.channel for each in (*plan.basis.inputs, *plan.basis.samples))
        self._readings = [(each.low, each.high, each.missing) for each in channels]
        self._clock = plan.basis.inputs.index(plan.basis.clock) if plan.basis.clock else None
        self._span = plan.basis.clock.limit if plan.basis.clock else 0
        self._expressions = ExpressionTwin(plan.computed.calculation) if plan.computed else None
        self.init()
        self.model_clear()

    def run(self, calls: Sequence[Call]) -> Iterator[Reply]:
        return map(self.call, calls)

    def call(self, call: Call) -> Reply:
        arguments = call.arguments
        if call.function == "push":
            arguments = pushed_row(self._plan.spec, arguments)
        elif call.function == "predict" and not self._basis.inputs:
            arguments = ((), *arguments)
        try:
            return Reply(Status.OK, getattr(self, call.function)(*arguments) or ())
        except _RefusedError as refusal:
            return Reply(refusal.status)

    def init(self) -> None:
        self._forget()
        self._rows: deque[tuple[CountRow, CountRow | None]] = deque()
        self._waiting: deque[tuple[CountRow, bool]] = deque()  # and whether each came early
        self._newest: int | None = None
        self._origin = self._pushes = self._taken = self._elapsed = 0

    def _forget(self) -> None:
        self._sums = dict.fromkeys(self._plan.sums.bounds, 0)
        self._good = 0

    def push(self, inputs: CountRow, samples: CountRow) -> None:
        _require(self._taken != self._window.total, Status.FULL)
        early = False
        if (clock := self._clock) is not None:
            early = self._newest is not None and 0 < UINT32.wrap(self._newest - inputs[clock]) <= self._span
            self._newest = self._newest if early else inputs[clock]
            inputs = (*inputs[:clock], self._newest or 0, *inputs[clock + 1 :])
        self._waiting.append((inputs, early))
        if len(self._waiting) > self._window.lead:
            earlier, was_early = self._waiting.popleft()
            self._take(earlier, None if was_early else samples)
        _require(not early and self._is_good(inputs, samples), Status.BAD_SAMPLE)

    def _is_good(self, inputs: CountRow, samples: CountRow) -> bool:
        for (low, high, missing), count in zip(self._readings, (*inputs, *samples), strict=True):
            if not low <= count <= high or count in missing:
                return False
        return True

    def _age(self, inputs: CountRow) -> int:
        return 0 if self._clock is None else UINT32.wrap(self._origin - inputs[self._clock])

    def _take(self, inputs: CountRow, samples: CountRow | None) -> None:
        window, rows = self._window, self._rows
        step = UINT32.wrap(-self._age(inputs))
        if window.samples:
            while rows and (len(rows) == window.samples or self._age(rows[0][0]) + step > self._span):
                self._account(*rows.popleft(), -1)
            rows.append((inputs, samples))
        elif window.total:
            self._elapsed += step if self._taken else 0
            self._taken = self._taken + 1 if self._elapsed <= self._span else window.total
            _require(self._elapsed <= self._span, Status.FULL)
        elif step > self._span:
            self._forget()
        if self._clock is not None:
            for name, c, lower, drop, shift in self._moves:
                self._sums[name] += (c * self._sums[lower] * step**drop) >> shift
            self._origin = inputs[self._clock]
        self._pushes += 1
        for name, (multiplier, shift, is_coarse) in self._decays.items():
            old = self._sums[name]
            if is_coarse:
                self._sums[name] = old + high_product(old, multiplier)
            else:
                self._sums[name] = (
                    high_words(old, multiplier, shift // 32) if shift > 64 else old * multiplier >> shift
                )
        self._account(inputs, samples, 1)

    def _account(self, inputs: CountRow, samples: CountRow | None, sign: int) -> None:
        if samples is not None and self._is_good(inputs, samples):
            values = self._point(self._basis.inputs, inputs, self._origin) | _centred(
                self._basis.samples, samples, 0
            )
            if values.get("w") == 0:
                return
            for name, monomial, frac_bits in self._kept:
                term = sign << frac_bits
                for factor in monomial:
                    term *= values[factor]
                self._sums[name] += term
            self._good = min(self._good + sign, INT32.high)

    def _point(self, known: Sequence[Variable], inputs: CountRow, origin: int) -> dict[str, int]:
        """The variables that come from the inputs. Only the counts of the `known` ones need be in range."""
        basis = self._basis
        values = _centred(basis.inputs, inputs, origin)
        if basis.weight or basis.rounded:
            counts = {each.field: count for each, count in zip(basis.inputs, inputs, strict=True) if each in known}
            values |= {"w": counts.get(basis.weight.field, 0)} if basis.weight else {}
            for each, transform in zip(basis.rounded, basis.transforms, strict=True):
                if transform.input in counts:
                    values[each.symbol] = rounded_steps(transform, counts[transform.input]) - each.centre
        return values

    def solve(self) -> None:
        plan = self._plan
        _require(self._good >= plan.min_rows, Status.NOT_READY)
        try:
            values = solved(plan, self._sums, self._pushes)
        except SingularError:
            raise _RefusedError(Status.SINGULAR) from None
        for name, form in (*plan.squares, *plan.line.items()):
            values[name] = value_of(form, values)
        _require(all(value_of(each.excess, values) <= 0 for each in plan.doubts), Status.UNCERTAIN)
        for field in plan.fields:
            if isinstance(field, RmsField):
                mean_square = value_of(field.numerator, values) // value_of(field.denominator, values)
                values[field.stored_as] = (isqrt(mean_square) + 1) >> 1
            elif isinstance(field, Statistic):
                values[field.output.name] = statistic_of(field, plan, values)
        values |= {"rows": self._good, "origin": INT32.wrap(self._origin)}
        self._model = {member.name: values[member.name] for member in plan.stored}

    def predict(self, inputs: CountRow, parameters: CountRow = ()) -> tuple[int, ...]:
        basis = self._basis
        _require(self._model["rows"] > 0, Status.NOT_READY)
        counts = dict(zip(self._plan.spec.inputs, inputs, strict=True))
        are_good = all(each.channel.accepts(counts[each.field]) for each in self._plan.point)
        _require(are_good and _accepted(basis.parameters, parameters), Status.BAD_SAMPLE)
        values = self._model | self._point(self._plan.point, inputs, self._model.get("origin", 0))
        _require(basis.clock is None or abs(values[basis.clock.symbol]) <= self._span, Status.BAD_SAMPLE)
        return self._results(values | _centred(basis.parameters, parameters, 0), parameters, counts)

    def read(self, parameters: CountRow = ()) -> tuple[int, ...]:
        _require(self._model["rows"] > 0, Status.NOT_READY)
        _require(_accepted(self._basis.parameters, parameters), Status.BAD_SAMPLE)
        return self._results(self._model | _centred(self._basis.parameters, parameters, 0), parameters, {})

    def _results(self, values: dict[str, int], parameters: CountRow, inputs: dict[str, int]) -> tuple[int, ...]:
        plan = self._plan
        if not self._expressions:
            return tuple(_field(field, values) for field in plan.fields)
        # The first failure in the C's order is the status.
        fields = {field.output.name: field for field in plan.fields}
        quantities = {name: _field(fields[name], values) for name in self._expressions.order(plan.asked)}
        found = self._expressions.fields(
            quantities.__getitem__, inputs | dict(zip(plan.spec.parameters, parameters, strict=True))
        )
        found |= quantities
        return tuple(each.type.high if (value := found[each.name]) is None else value for each in plan.outputs)

    def model_clear(self) -> None:
        self._model = {"rows": 0}

    def model_save(self) -> tuple[int, ...]:
        _require(self._model["rows"] > 0, Status.NOT_READY)
        return tuple(self._layout.save(self._model))

    def model_load(self, data: Sequence[int], length: int) -> None:
        model = self._layout.load(bytes(data[:length]))
        _require(model, Status.BAD_MODEL)
        self._model = model or {}


def _accepted(variables: Sequence[Variable], counts: CountRow) -> bool:
    return all(each.channel.accepts(count) for each, count in zip(variables, counts, strict=True))


def _centred(variables: Sequence[Variable], counts: CountRow, origin: int) -> dict[str, int]:
    return {
        each.symbol: INT32.wrap(count - origin) if each.span else count - each.centre
        for each, count in zip(variables, counts, strict=True)
    }


def _field(field: OnlineField, values: dict[str, int]) -> int:
    match field:
        case LinearField():
            total = value_of(field.total, values)
            _require(field.low <= total <= field.high, Status.OVERFLOW)
            return field.scaling(total)
        case TotalField():
            total = value_of(field.total, values)
            _require(field.limits[0] <= total <= field.limits[1], Status.OVERFLOW)
            return total
        case Statistic():
            return values[field.output.name]
        case RmsField():
            return field.output.type.wrap(values[field.stored_as])
        case TimeField():
            values = values | {"gap": value_of(field.gap, values), "rate": value_of(field.rate, values)}
            _require(
                not field.doubts or any(value_of(each, values) >= 0 for each in field.doubts), Status.SINGULAR
            )
            if values["gap"] <= 0:
                return 0
            if value_of(field.late, values) > 0:
                return field.output.type.high
            return value_of(field.numerator, values) // value_of(field.denominator, values)
    return values["rows"]
