"""What a window computes after its mix: the non-linear outputs, and the tests that stand before its result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from mcufit.exact.curves import ONE
from mcufit.exact.printing import figure
from mcufit.exact.types import INT32, INT64, UINT32, UINT64
from mcufit.fits.window.fitted import Fitted
from mcufit.fits.window.nonlinear import quantities
from mcufit.fits.window.nonlinear.plan import NonLinearField, Variance
from mcufit.fits.window.plan import Linear, WindowPlan
from mcufit.fits.window.skipping.plan import square_name, total_name
from mcufit.ir.integers import Integer, Statement, call, integer, none_of
from mcufit.ir.procedure import Procedure, Terms, counts_of
from mcufit.kernel import Status
from mcufit.lowering.expressions import ExpressionSteps
from mcufit.lowering.window_values import SignalNames, known_count, known_moment, linear_of

_ROOTS = 0, INT32.high  # the grids leave room for a root's error
_MEAN_SQUARES = 0, INT32.high**2


def finish(fitted: Fitted) -> list[Statement]:
    """From `linear`, `sums` and `params` to `result`, which is written only once nothing can fail."""
    code = Procedure()
    counts = {counts_of(name, channel, "params->"): channel for name, channel in fitted.parameters.items()}
    code.refuse(counts, Status.BAD_SAMPLE)
    if not (skipping := fitted.skipping):
        _variances(code, fitted)
    nonlinear = {f.output.name: (signal, f) for signal, own in fitted.of.items() for f in own.nonlinear.fields}
    # Hidden rows of two signals may have one name, but it is no output's or leaf's.
    linears = {each.name: (signal, each) for signal, own in fitted.of.items() for each in own.plan.linears}

    def quantity(key: str) -> Integer:
        if key in nonlinear:
            signal, field = nonlinear[key]
            code.note(f"{key} = {field.output.expression}")
            return _FieldSteps(code, field, fitted, signal).lowered()
        if skipping and key in (*skipping.counts, *skipping.moments):
            return known_count(skipping) if key in skipping.counts else known_moment(fitted, key)
        if key in fitted.covariances:
            return _covariance(code, key, fitted)
        return linear_of(fitted, *linears[key])

    fields = []
    steps = fitted.computed and ExpressionSteps(code, fitted.computed.calculation, fitted.parameters, quantity)
    for output in fitted.outputs:
        if output.name in nonlinear or (skipping and output.name in skipping.counts):
            fields.append(quantity(output.name))
        elif steps and output.name not in linears:
            fields.append(steps.field(output.name))
        else:
            code.values["linear"] = _with_parameters(code, *linears[output.name], fitted)
            fields.append(code.confine("linear", output.limits, Status.OVERFLOW))
    code.fill_result(fitted.outputs, fields)
    return code.ops


def whole_moments(fitted: Fitted) -> list[Statement]:
    """From the sums of a window with no sample left out, the moments that a refit would otherwise give."""
    assert fitted.skipping
    code = Procedure()
    _variances(code, fitted)
    for signal, own in fitted.of.items():
        for field in own.nonlinear.fields:
            for name, value in _FieldSteps(code, field, fitted, signal).whole_squares():
                code.assign(known_moment(fitted, name), value)
    for name, moment in fitted.skipping.moments.items():
        if name in fitted.covariances:
            code.assign(known_moment(fitted, name), _covariance(code, name, fitted))
        elif moment.whole_root is not None:
            code.assign(known_moment(fitted, name), integer(moment.whole_root))
    return code.ops


def _covariance(code: Procedure, key: str, fitted: Fitted) -> Integer:
    covariance, totals = fitted.covariances[key], []
    for signal in covariance.names:
        own = fitted.of[signal]
        totals += [linear_of(fitted, signal, each) for each in own.plan.linears if each.name == own.total]
    products, supply = Integer("products", covariance.products, INT64, f"sums->{key}."), covariance.supply
    if supply.stored:
        products, *totals = (replace(each, span=each.type.span) for each in (products, *totals))
    code.note(
        f"{key} = the covariance of {' and '.join(covariance.names)}, exactly, in steps of "
        f"{figure(covariance.step)}: {covariance.length} * the sum of their products - the product of their sums."
    )
    terms: Terms = [(covariance.length, (products,)), (-1, tuple(totals))]
    span = supply.stored or supply.span
    return code.define(f"covariance_{key}", terms, span=span, wraps=INT64.holds(*span))


def _with_parameters(code: Procedure, signal: str, linear: Linear, fitted: Fitted) -> Integer:
    """Counts that are not checked can hold any bits, so the sums wrap."""
    own, value = fitted.of[signal], linear_of(fitted, signal, linear)
    planned, terms = own.linear_outputs[linear.name], [(1, (value,))]
    if not planned.scalings:
        return value
    code.note(f"{linear.name} = {own.expressions[linear.name].text}, in steps of {figure(linear.scale)}")
    for place, (name, scaling) in enumerate(planned.scalings.items()):
        channel, shift = fitted.parameters[name], scaling.shift
        count = counts_of(name, channel, "params->")
        code.remark(f"A count of {name} is {scaling.multiplier}{f' / 2^{shift}' * bool(shift)} steps.")
        if shift:
            count = count if channel.checked else replace(count, span=count.type.span)
            rounded: Terms = [(scaling.multiplier, (count,)), (scaling.addend, ())]
            span = scaling.span(channel.range)
            count = code.define(f"part{place}_{linear.name}", rounded, shift=shift, span=span, wraps=True)
        terms.append((1 if shift else scaling.multiplier, (count,)))
    return code.define(f"sum_{linear.name}", terms, wraps=True)


def _variances(code: Procedure, fitted: Fitted) -> None:
    for signal, own in fitted.of.items():
        if own.nonlinear.variance:
            _variance(code, own.nonlinear.variance, own.plan, signal, SignalNames.of(signal, fitted))


def _variance(code: Procedure, variance: Variance, plan: WindowPlan, owner: str, names: SignalNames) -> None:
    """Its terms may wrap, and so may the sum of the squares, but the result is in range."""
    length, signal = plan.length, plan.signal
    total, bits = names.read(variance.total), variance.bits
    most = length * (max(end * end for end in signal.range) >> variance.dropped)
    squares = Integer("squares", (0, min(most, UINT64.high)), UINT64, names.sums)
    step = abs(signal.scale) / length / Fraction(2) ** bits
    subject = f"The variance of {owner}" if owner else "The samples' variance"
    lost = f" Each square lacks its low {variance.dropped} bits." if variance.dropped else ""
    code.note(
        f"{subject}, {'exactly' if bits >= 0 else 'to within one'}, in steps of "
        f"({figure(step, signal.unit)})^2: ({length} * the sum of squares - the square of the sum) "
        f"* 2^{2 * bits}.{lost}"
    )
    terms: Terms
    if bits >= 0:
        terms = [(length, (squares,)), (-1, (total, total))]
        if bits:
            span = 0, _MEAN_SQUARES[1] >> (2 * bits)
            spread = code.define(f"spread_{owner}".rstrip("_"), terms, span=span, c_type=UINT64, wraps=True)
            terms = [(1 << (2 * bits), (spread,))]
    else:
        shift = -2 * bits - variance.dropped
        above = (
            (1, (call("coarse_product", squares, length, shift),)) if shift > 0 else (length << -shift, (squares,))
        )
        terms = [above, (-1, (call("coarse_square", total, -bits),))]
    span = -INT64.high if variance.dropped else 0, _MEAN_SQUARES[1]
    code.define(names.variance, terms, span=span, c_type=INT64, wraps=True)


class _FieldSteps:
    """One non-linear output. Its twin is its quantity's `raw`, and then its scaling.

    Samples that are not checked can put any bits in `linear`, so sums of its members wrap.
    """

    def __init__(self, code: Procedure, field: NonLinearField, fitted: Fitted, signal: str) -> None:
        self._code, self._field, self._fitted = code, field, fitted
        self._unit, self._names = fitted.signals[signal].unit, SignalNames.of(signal, fitted)
        self._inputs = [self._names.read(linear) for linear in field.inputs]
        self._floor = f"the floor of {self._physical(field.setting.floor)}"

    def lowered(self) -> Integer:
        code, quantity, output = self._code, self._field.quantity, self._field.output
        match quantity:
            case quantities.Magnitude():
                return self._scaled(self._root("raw", self._sum_of_squares("power", self._inputs)))
            case quantities.RootMeanSquare():
                return self._scaled(self._root("raw", self._mean_square("power", quantity)))
            case quantities.Phase():
                least = self._threshold("The larger part", UINT32.high, quantity.share)
                raw = code.define(self._name("raw"), call("angle", *self._inputs, least))
                if output.type == INT32 and self._is_unscaled:
                    return raw  # the routine's NONE is the field's
        none = none_of(output, is_public=output in self._fitted.outputs)
        field = code.declare(Integer(self._name("field"), output.type.span, output.type), none)
        match quantity:
            case quantities.Phase():
                with code.when(code.test(raw, "!=", quantities.NONE)):
                    self._answer(field, raw)
            case quantities.Distortion():
                self._distortion(field)
            case quantities.Determination():
                self._determination(field, quantity)
            case quantities.Arrival():
                self._arrival(field, quantity)
        return field

    @property
    def _is_unscaled(self) -> bool:
        return (self._field.scaling.multiplier, self._field.scaling.shift) == (1, 0)

    def _name(self, stem: str) -> str:
        return f"{stem}_{self._field.output.name}"

    def _physical(self, value: Fraction) -> str:
        return figure(value, self._unit)

    def _threshold(self, subject: str, most: int, share: Fraction = Fraction(3, 4)) -> int:
        grid = self._field.inputs[0].scale
        threshold = min(self._field.setting.threshold(grid, share), most)
        self._code.remark(
            f"{subject} must reach {threshold} steps of {self._physical(grid)}: {share} of {self._floor}."
        )
        return threshold

    def _scaling(self, raw: Integer) -> Terms:
        """The field, before the scaling's shift."""
        scaling, output = self._field.scaling, self._field.output
        multiplier, shift = scaling.multiplier, scaling.shift
        raw_step = output.scale * multiplier / (1 << shift)
        self._code.remark(
            f"To the nearest step of {figure(output.scale, output.unit)}, from steps of "
            f"{figure(raw_step, output.unit)}. Their ratio is {multiplier} / 2^{shift}."
        )
        return [(-1 if multiplier < 0 else 1, (raw, integer(abs(multiplier)))), (scaling.addend, ())]

    def _scaled(self, raw: Integer) -> Integer:
        """The field, or a return of OVERFLOW."""
        code, scaling, name = self._code, self._field.scaling, self._name("scaled")
        if self._is_unscaled:
            code.values[name] = replace(raw, span=self._field.span)
        else:
            terms, shift = self._scaling(raw), scaling.shift
            code.define(name, terms, shift=shift, span=self._field.span, wraps=not shift)
        return code.confine(name, self._field.output.limits, Status.OVERFLOW)

    def _answer(self, field: Integer, raw: Terms | Integer) -> None:
        """Replace the field's NONE."""
        code, scaling = self._code, self._field.scaling
        is_safe = field.type == INT32 and INT32.holds(self._field.span[0], self._field.span[1] + 1)
        if is_safe and self._is_unscaled:
            code.assign(field, raw)
        elif is_safe:
            code.assign(field, self._scaling(code.define(self._name("raw"), raw)), shift=scaling.shift)
        else:
            code.assign(field, self._scaled(code.define(self._name("raw"), raw)))

    def _root(self, stem: str, square: Integer) -> Integer:
        root = call("square_root" if self._field.setting.exact else "quick_root", square, span=_ROOTS)
        return self._code.define(self._name(stem), root, c_type=INT32 if stem == "raw" else UINT32)

    def _fraction(self, part: Integer, whole: Integer) -> Integer:
        return call("exact_fraction" if self._field.setting.exact else "fraction64", part, whole, span=(0, ONE))

    def _sum_of_squares(self, stem: str, values: Sequence[Integer]) -> Integer:
        terms = [(1, (value, value)) for value in values]
        return self._code.define(self._name(stem), terms, span=_MEAN_SQUARES, c_type=UINT64, wraps=True)

    def whole_squares(self) -> Iterator[tuple[str, Integer]]:
        """Its mean squares with no sample left out, each under its moment's name."""
        quantity, name = self._field.quantity, self._field.output.name
        if isinstance(quantity, quantities.Energy):
            yield square_name(name), self._from_variance("power", quantity, None)
        if isinstance(quantity, quantities.Determination):
            yield total_name(name), self._from_variance("sum", quantity, quantity.means)

    def _mean_square(self, stem: str, energy: quantities.Energy, count: int | None = None) -> Integer:
        if self._fitted.skipping:
            name = self._field.output.name
            return known_moment(self._fitted, square_name(name) if count is None else total_name(name))
        return self._from_variance(stem, energy, count)

    def _from_variance(self, stem: str, energy: quantities.Energy, count: int | None) -> Integer:
        """From the variance and the first so many inputs; by default, all."""
        squares = [
            (1 if k < energy.added else -1, (call("fine_square", each),) if energy.is_fine else (each, each))
            for k, each in enumerate(self._inputs[:count])
        ]
        total = self._code[self._names.variance]
        if squares:
            self._code.remark(
                "Each component is a weighted sum of the samples, whose square corrects the variance."
            )
            total = self._code.define(
                self._name(stem), [(1, (total,)), *squares], span=INT64.span, c_type=INT64, wraps=True
            )
        return call("not_negative", total, span=_MEAN_SQUARES) if total.span[0] < 0 else total

    def _distortion(self, field: Integer) -> None:
        code, most = self._code, int(self._field.quantity.high)
        below = self._root("fundamental", self._sum_of_squares("power", self._inputs[:2]))
        above = self._root("harmonics", self._sum_of_squares("rest", self._inputs[2:]))
        code.remark(f"The ratio has an answer up to {most}.")
        ceiling = code.define(self._name("ceiling"), [(most, (below,))], c_type=UINT64)
        least = self._threshold("The fundamental", UINT32.high)
        with code.when(code.test(below, ">=", least), code.test(above, "<=", ceiling)):
            self._answer(field, self._fraction(above, ceiling))

    def _determination(self, field: Integer, quantity: quantities.Determination) -> None:
        code = self._code
        total = code.define(self._name("total"), self._mean_square("sum", quantity, quantity.means), c_type=UINT64)
        left = Integer(self._name("left"), _MEAN_SQUARES, UINT64)
        code.declare(left, self._mean_square("residual", quantity), shift=quantity.spread)
        least = min(quantity.least_total(self._field.setting), UINT64.high)
        code.remark(f"The total must reach {least} of the variance's steps: the square of 3/4 of {self._floor}.")
        with code.when(code.test(total, ">=", least)):
            with code.when(code.test(left, ">", total)):
                code.assign(left, total)
            code.remark(f"1 - residual / total, where 1 is 2^{(ONE >> quantity.spread).bit_length() - 1}.")
            terms = [(ONE >> quantity.spread, ()), (-1, (self._fraction(left, total),))]
            self._answer(field, terms)

    def _arrival(self, field: Integer, quantity: quantities.Arrival) -> None:
        code, (gap, travel) = self._code, self._inputs
        step = self._physical(self._field.inputs[0].scale)
        if name := quantity.parameter:
            code.remark(f"A count of {name} is {abs(quantity.multiplier)} steps of {step}.")
            level = counts_of(name, self._fitted.parameters[name], "params->")
            gap = code.define(
                self._name("gap"), [(1, (gap,)), (quantity.multiplier, (level,))], c_type=INT64, wraps=True
            )
        tolerance = quantity.tolerance(self._field.setting)
        code.remark(f"The gap may be out by {tolerance} steps of {step}, so one that small may be none.")
        with code.when(code.test(gap, "<=", tolerance)):
            code.assign(field, ())
        with code.otherwise():
            least = self._threshold("The line's travel within the horizon", INT64.high)
            with code.when(code.test(travel, ">=", least), code.test(gap, "<=", travel)):
                self._answer(field, self._fraction(gap, travel))
