"""Errors that shrink with the signal, so that a power factor of faint signals needs no finer rows than power does.

A row that cancels a level, and whose rounded weights do too, sees only the samples' distances from their mean. By
Cauchy and Schwarz its value and its error are then at most in proportion to the samples' standard deviation.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from mcufit.exact.expression import Node
from mcufit.exact.scale import root_above
from mcufit.fits.window.design import Design
from mcufit.fits.window.nonlinear.needs import gain_of
from mcufit.fits.window.nonlinear.plan import NonLinearField
from mcufit.fits.window.nonlinear.squares import deviation_gain
from mcufit.fits.window.plan import Linear
from mcufit.fits.window.rounding import residues
from mcufit.fits.window.solve import Row
from mcufit.outputs.graph.fixed import Discount
from mcufit.outputs.graph.parts import Extent
from mcufit.outputs.graph.ranges import NEGLIGIBLE
from mcufit.spec.channel import Channel


@dataclass(frozen=True)
class RelativeBounds:
    """Of one signal, whose rms() is the leaf `node`."""

    design: Design
    signal: Channel
    node: Node

    @cached_property
    def _spread(self) -> Fraction:
        """The most that the 2-norm of the counts about their mean can be, for each unit of rms()."""
        return (
            deviation_gain(self.design) * root_above(Fraction(self.design.window.length)) / abs(self.signal.scale)
        )

    def _slack(self, row: Row) -> Fraction:
        """What the row's own uncertainty can add, and that of a hidden row which stands for its like."""
        most = max(map(abs, self.signal.range))
        return row.radius * len(row) * most + row.constant_radius + abs(self.signal.scale) * NEGLIGIBLE

    def extent(self, row: Row) -> Extent:
        level = abs(Fraction(sum(row.numerators), row.denominator)) * max(map(abs, self.signal.range))
        norm = root_above(Fraction(sum(each * each for each in row.numerators), row.denominator**2))
        return Extent(self.node, norm * self._spread, level + abs(row.constant) + self._slack(row))

    def _error(self, linear: Linear, sizes: Mapping[Node, Fraction]) -> Fraction:
        if self.node not in sizes:
            return linear.error
        row, step = linear.row, linear.scale / (1 << linear.shift)
        misses, denominator = residues(row, linear.weights, step)
        lost = (
            sum(abs(factor) * ((1 << total.dropped) - 1) for factor, total in linear.products)
            + (1 << linear.shift)
            - 1
        )
        level = Fraction(abs(sum(misses)), denominator) * max(map(abs, self.signal.range))
        flat = (level + lost) * step + abs(linear.start * step - row.constant) + self._slack(row)
        norm = root_above(Fraction(sum(each * each for each in misses), denominator**2)) * step
        return min(linear.error, flat + norm * self._spread * sizes[self.node])

    def of_linear(self, linear: Linear) -> Discount:
        return lambda sizes: linear.error - self._error(linear, sizes)

    def of_root(self, field: NonLinearField, node: Node) -> Discount:
        """Of an amplitude or an RMS, which is the leaf `node`. A quick root's error is a share of the root."""
        quantity, gain = field.quantity, abs(gain_of(field.call))

        def discount(sizes: Mapping[Node, Fraction]) -> Fraction:
            if node not in sizes:
                return Fraction(0)
            errors = [self._error(each, {node: sizes[node]}) for each in field.inputs]
            faint = replace(quantity, high=min(sizes[node] / gain, quantity.high)).error(errors, field.setting)
            return (quantity.error([each.error for each in field.inputs], field.setting) - faint) * gain

        return discount
