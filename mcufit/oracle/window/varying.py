"""The twin of a window with a parameter in its terms, and the windows that try it hardest."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np

from mcufit.exact.expression import Apply, Expression, bare, dotted
from mcufit.exact.scale import floor_log2
from mcufit.fits.window.varying.pairing import BASIS_UNIT
from mcufit.fits.window.varying.planner import VaryingFit
from mcufit.fits.window.varying.quantities import GainQuantity
from mcufit.fits.window.varying.ratios import FUNDAMENTAL_SHARE
from mcufit.fits.window.varying.recurrence import SizedSums, SizedWaves
from mcufit.fits.window.varying.scalars import Centre, Reading
from mcufit.fits.window.varying.sizing import SizedProduct
from mcufit.fits.window.varying.tables import Table
from mcufit.fits.window.varying.vectors import (
    Folded,
    One,
    Owned,
    Product,
    RampSums,
    Slice,
    Vector,
    VectorSum,
    WaveSums,
)
from mcufit.kernel import Reply, Status
from mcufit.oracle.expressions.twin import ExpressionTwin
from mcufit.oracle.window.answers import Answers
from mcufit.oracle.window.nonlinear import Definition, ExpectedColumn, shaped_windows
from mcufit.oracle.window.vectors import Frames, Parameters, made_frames, middle_of

Wholes = Any
"""An array of Python's integers, with a row for each window."""
_MOST_SEAMS = 6
_AT_ONCE = 1 << 16  # samples


class VaryingTwin:
    """Many valid windows at once, each at its own count of the parameter."""

    def __init__(self, fit: VaryingFit, frames: Frames, counts: Parameters) -> None:
        self._fit, self._words, pieces = fit, fit.sizer.words, fit.sizer.pieces
        self._samples = {name: frames[:, :, place].astype(object) for place, name in enumerate(fit.signals)}
        distinct, self._rows = np.unique(counts, return_inverse=True)
        self._pieces = np.searchsorted([last for _, last in pieces.ends], distinct)
        ends, gains = np.array(pieces.ends, object)[self._pieces], np.array(pieces.gains, object)[self._pieces]
        self._places = (2 * distinct.astype(object) - ends.sum(axis=1)) * gains
        self.vector, self.weights, self._waves = (
            cache(self._vector),
            cache(self._evaluated),
            cache(self._made_waves),
        )

    @cached_property
    def _basis(self) -> list[Wholes]:
        """Chebyshev's polynomials at twice each distinct count's place."""
        values = [BASIS_UNIT << 16, ((BASIS_UNIT << 16) * self._places >> 32) * 2]
        for _ in range(self._fit.sizer.basis_pairs):
            values.append((values[-1] * self._places >> 32) * 4 - values[-2])
        return [each >> 16 for each in values]

    def _evaluated(self, table: Table) -> Wholes:
        """For each distinct count."""
        columns = []
        for polynomial in table.polynomials:
            coefficients, powers = np.array(polynomial.pieces, object)[self._pieces].T, polynomial.powers
            value, *others = coefficients[:powers]
            for coefficient in others:
                value = coefficient + (value * self._places >> 32)
            small = sum(each * self._basis[k] for k, each in enumerate(coefficients[powers:], powers))
            columns.append(value + (small >> polynomial.shift))
        return np.column_stack(columns)

    def centre(self, signal: str) -> Wholes:
        mean = self._fit.centring.mean
        return (self._samples[signal].sum(axis=1) * mean.multiplier + mean.addend) >> mean.shift

    def _centred(self, signal: str, lift: int) -> Wholes:
        if self._fit.centring.is_mean:
            return (self._samples[signal] - self.centre(signal)[:, None]) << lift
        return (self._samples[signal] << lift) - round(self._fit.centring.zeros[signal] * (1 << lift))

    def _entries(self, signal: str, entries: Slice) -> Wholes:
        return self.vector(entries.vector, signal)[:, entries.places]

    def _vector(self, vector: Vector, signal: str) -> Wholes:
        sized = self._fit.sizer.of[vector]
        if isinstance(vector, Product) and isinstance(sized, SizedProduct):
            weights = self.weights(sized.table).reshape(-1, *vector.matrix.shape)[self._rows]
            sums = (weights * self._entries(signal, vector.operand)[:, None] >> self._words.dropped_in_rows).sum(
                axis=2
            )
            if vector.addend:
                sums += _lifted(self._entries(signal, vector.addend), sized.lift)
            return (sums + np.array(sized.starts, object)) >> sized.shift
        if isinstance(vector, One):
            return np.full((len(self._rows), 1), int(1 / sized.step), object)
        if isinstance(vector, VectorSum):
            steps = (self._fit.sizer.of[each.vector].step / sized.step for each in vector.parts)
            return sum(_lifted(self._entries(signal, each), floor_log2(next(steps))) for each in vector.parts)
        if isinstance(vector, WaveSums) and isinstance(sized, SizedWaves):
            halves = self._halves(vector, signal)
            sums = [self._sum(sized, wave, halves[k % 2]) for k, wave in enumerate(self._waves(vector))]
            sums[1::2] = [self._of_sine(vector, place, each) for place, each in enumerate(sums[1::2])]
            return np.column_stack([sized.total(self._centred(signal, 0).sum(axis=1)), *sums])
        if isinstance(vector, RampSums) and isinstance(sized, SizedSums):
            even, odd = self._halves(vector.waves, signal)
            cosine, slope = self._waves(vector.waves)[2 * vector.harmonic :][:2]
            ramps = [self._ramp(vector, sized, *pair) for pair in ((slope, even), (cosine, odd))]
            return np.column_stack([-self._of_sine(vector.waves, vector.harmonic, ramps[0]), ramps[1]])
        return self._centred(signal, -floor_log2(sized.step))

    def _sum(self, sized: SizedSums, weights: Wholes, half: Wholes) -> Wholes:
        return (
            (weights[self._rows] * half >> self._words.dropped_in_sums).sum(axis=1) + sized.start
        ) >> sized.shift

    def _of_sine(self, waves: WaveSums, place: int, of_slope: Wholes) -> Wholes:
        sized = self._fit.sizer.of[waves]
        assert isinstance(sized, SizedWaves)
        gain, chain = self.weights(sized.gains)[self._rows, place], sized.chains[place]
        return _lifted((of_slope << chain.spare) * gain >> self._words.bits, chain.lift)

    def _ramp(self, ramps: RampSums, sized: SizedSums, weights: Wholes, half: Wholes) -> Wholes:
        totals = (weights[self._rows] * half >> self._words.dropped_in_sums).cumsum(axis=1)
        whole = totals[:, -1] * (self._fit.length + 1) >> ramps.shift
        return (whole - (totals >> (ramps.shift - 1)).sum(axis=1) + sized.start) >> sized.shift

    def _halves(self, waves: WaveSums, signal: str) -> tuple[Wholes, Wholes]:
        samples, length = self.vector(waves.folded, signal), self._fit.length
        newer, older = samples[:, length // 2 :], samples[:, (length - 1) // 2 :: -1]
        even = newer + older
        if length % 2:
            even[:, 0] = newer[:, 0]
        return even, newer - older

    def _made_waves(self, waves: WaveSums) -> list[Wholes]:
        """Each cosine and its slope from the middle outwards, for each distinct count."""
        sized, bits, length = self._fit.sizer.of[waves], self._words.bits, self._fit.length
        made: list[Wholes] = []
        assert isinstance(sized, SizedWaves)
        starts = self.weights(sized.starts)
        for place, chain in enumerate(sized.chains):
            bend, wave, steps = self.weights(chain.bend)[:, 0], starts[:, place], []
            slope = -(bend * wave >> bits) * (length % 2)
            for _ in range((length + 1) // 2):
                kick = bend * wave >> bits
                steps.append((wave, slope + kick))
                slope = slope + 2 * kick
                wave = wave + _lifted(slope, -chain.shift)
            made += map(np.column_stack, zip(*steps, strict=True))
        return made

    def read(self, source: Reading) -> Wholes:
        if isinstance(source, Centre):
            return self.centre(source.signal)
        if isinstance(source, Owned):
            return self._entries(*source)[:, 0]
        if isinstance(source.left.entries.vector, Folded):
            return (self._centred(source.left.signal, 0) * self._centred(source.right.signal, 0)).sum(axis=1)
        return (self._entries(*source.left) * self._entries(*source.right) >> self._words.dropped).sum(axis=1)


def _lifted(values: Wholes, bits: int) -> Wholes:
    return values << bits if bits >= 0 else values >> -bits


class VaryingAnswers(Answers):
    def __init__(self, fit: VaryingFit) -> None:
        super().__init__(fit, fit.design.at)
        self._fit, self._twin = fit, ExpressionTwin(fit.computed.calculation)
        self._place = list(fit.parameters).index(fit.parameter)

    def replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        size = max(1, _AT_ONCE // self._fit.length // len(self._fit.design.terms))
        for first in range(0, len(frames), size):
            yield from self._replies(frames[first : first + size], parameters[first : first + size])

    def _replies(self, frames: Frames, parameters: Parameters) -> Iterator[Reply]:
        fit, valid = self._fit, self.valid(frames, parameters)
        rows: Iterator[Any] = iter(())
        if valid.any():
            twin = VaryingTwin(fit, frames[valid], parameters[valid, self._place])
            rows = zip(*map(twin.read, fit.reads.values()), strict=True)
        names = [read.name for read in fit.reads]
        for is_valid, counts in zip(valid, parameters.tolist(), strict=True):
            if not is_valid:
                yield Reply(Status.BAD_SAMPLE)
                continue
            known = dict(zip(names, next(rows), strict=True))
            fields = self._twin.fields(known.__getitem__, dict(zip(fit.parameters, counts, strict=True)))
            yield self.narrowed([fields[output.name] for output in fit.outputs])

    def columns(self, frames: Frames, parameters: Parameters) -> list[ExpectedColumn]:
        fit = self._fit
        gains = {leaf.key: each for leaf, each in fit.quantities.items() if isinstance(each, GainQuantity)}
        wanted = {
            leaf.key: Definition(leaf.node, each.floor)
            for leaf, each in fit.quantities.items()
            if leaf.key not in gains
        }
        drifting = {leaf.key: leaf.signals[0] for leaf in fit.quantities if _is_frequency(leaf.node)}
        sizes = {
            f"{key} size": Definition(Apply(dotted(name, "rms"), (Fraction(1),))) for key, name in drifting.items()
        }

        def amended(leaves: dict[str, ExpectedColumn]) -> dict[str, ExpectedColumn]:
            for key, name in drifting.items():
                signal, (size, doubt, _) = fit.signals[name], leaves[f"{key} size"]
                values = float(signal.scale) * frames[:, :, list(fit.signals).index(name)]
                spread = (
                    values.std(axis=1)
                    if fit.centring.is_mean
                    else np.sqrt(((values + float(signal.offset)) ** 2).mean(axis=1))
                )
                is_faint = size - doubt < float(FUNDAMENTAL_SHARE) * spread
                leaves[key] = leaves[key]._replace(may_be_none=leaves[key].may_be_none | is_faint)
            return leaves | {key: self._gain_column(each, parameters) for key, each in gains.items()}

        columns = self.definitions.columns(wanted | sizes, frames, parameters, None, fit.computed, amended)
        return [columns[output.name] for output in fit.outputs]

    def _gain_column(self, gain: GainQuantity, parameters: Parameters) -> ExpectedColumn:
        length, (sizes, tolerances) = self._fit.length, np.zeros((2, len(parameters)))
        for rows, stacks in self.definitions.stacks(parameters, None):
            stack = stacks[gain.owner]
            sizes[rows], tolerances[rows] = stack.noise_gain(stack.form(Expression("", gain.linear)))
        widening = (length / (length - len(self._fit.design.terms))) ** 0.5
        return ExpectedColumn(sizes * widening, tolerances * widening, np.zeros(len(sizes), bool))

    def hard_windows(self, seed: int) -> Iterator[tuple[str, Frames, Parameters | None]]:
        """At both ends of the parameter's range, on both sides of seams between its pieces, and in between."""
        fit, random = self._fit, np.random.default_rng(seed)
        channel, ends = fit.parameters[fit.parameter], fit.sizer.pieces.ends
        seams = random.permutation([first for first, _ in ends[1:]])[:_MOST_SEAMS].tolist()
        groups = {
            "ends of the parameter's range": channel.range,
            "seams between the parameter's pieces": [count - side for count in seams for side in (1, 0)],
            "within the parameter's pieces": [
                int(random.integers(ends[k][0], ends[k][1] + 1)) for k in random.integers(len(ends), size=3)
            ],
        }
        for label, counts in groups.items():
            frames, parameters = [], []
            for count in map(channel.reading_near, counts):
                given = {name: middle_of(each) for name, each in fit.parameters.items()} | {fit.parameter: count}
                frames.append(self._windows_at(given, random))
                parameters += [list(given.values())] * len(frames[-1])
            if frames:
                yield label, np.vstack(frames), np.array(parameters)

    def _windows_at(self, counts: Mapping[str, int], random: np.random.Generator) -> Frames:
        """Close fits of every size, and the corners of the range at which each coefficient is largest."""
        each_signal = []
        for name, signal in self._fit.signals.items():
            reference = self.definitions.reference_at(name, counts)
            signs = np.linalg.pinv(reference.columns)[random.permutation(reference.columns.shape[1])[:3]] > 0
            corners = np.where(np.vstack([signs, ~signs[:1]]), signal.high, signal.low)
            each_signal.append(np.vstack([corners, *shaped_windows(reference, signal, random, 3)]))
        return made_frames(np.stack(each_signal, axis=2), self._fit.signals)


def _is_frequency(node: object) -> bool:
    return isinstance(node, Apply) and bare(node.function) == "frequency"
