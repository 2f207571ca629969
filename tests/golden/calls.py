"""The calls whose replies are pinned. They owe nothing to `check`'s, and a change here moves every result."""

from hashlib import sha256
from itertools import count

from mcufit.kernel import Call

WRAP = 1 << 32


class Draws:
    """Counts that are the same in every version of Python and numpy."""

    def __init__(self, name):
        self._words = (int.from_bytes(sha256(f"{name} {k}".encode()).digest()[:8]) for k in count())

    def below(self, limit):
        return next(self._words) % limit

    def reading(self, channel, percent=None, noise=0):
        """A good count: anywhere in the range, or within `noise` percent of a place in it."""
        width = channel.high - channel.low
        if percent is None:
            return channel.reading_near(channel.low + self.below(width + 1))
        blur = width * noise // 100
        place = width * percent // 100 - blur + self.below(2 * blur + 1)
        return channel.reading_near(channel.low + min(max(place, 0), width))

    def params(self, spec):
        return (tuple(map(self.reading, spec.parameters.values())),) if spec.parameters else ()


def _refused(channel):
    """A count that is no reading, if C can be given one and tests for it."""
    counts = (*channel.missing, channel.high + 1, channel.low - 1)
    return next((each for each in counts if channel.checked and channel.c_type.holds(each, each)), None)


def window_calls(spec):
    draws, signal, length, stride = Draws(spec.name), spec.signal, spec.window.length, spec.window.stride

    def buffer(counts):
        return [each for each in counts for _ in range(stride)][: (len(counts) - 1) * stride + 1]

    shapes = [
        lambda k: draws.reading(signal, 0),
        lambda k: draws.reading(signal, 100),
        lambda k: draws.reading(signal, 100 * (k % 2)),
        lambda k: draws.reading(signal, 100 * (2 * k < length)),
        lambda k: draws.reading(signal, 10 + 30 * k // length, noise=1),
        lambda k: draws.reading(signal, 90 - 30 * k // length, noise=1),
        lambda k: draws.reading(signal, 5 + 180 * min(k, length - k) // length, noise=2),
        lambda k: draws.reading(signal, 50, noise=1),
        *[lambda k: draws.reading(signal)] * 4,
    ]
    windows = [list(map(shape, range(length))) for shape in shapes]
    if (bad := _refused(signal)) is not None:
        windows.append([*windows[-1][1:], bad])
    calls = [Call("fit", (buffer(window), *draws.params(spec)), skew=k % 2) for k, window in enumerate(windows)]
    ring = [*windows[8], *windows[9][:3]]
    for oldest in (0, 1, length // 2, len(ring) - 1, len(ring)):
        calls.append(Call("fit_ring", (buffer(ring), len(ring), oldest, *draws.params(spec))))
    if spec.window.stream:
        calls += [Call("init"), Call("read", draws.params(spec))]
        calls += [Call("push", (sample,)) for sample in windows[4][2:]]
        calls.append(Call("filter", (buffer(ring[:4]), len(ring[:4]), *draws.params(spec)), len(ring[:4])))
        for sample in (*windows[9][:3], windows[-1][-1]):
            calls += [Call("push", (sample,)), Call("read", draws.params(spec))]
    return calls


def online_calls(spec, model_bytes):
    """A tilted plane with noise, a gap and a long pause. A clock wraps on the way, and never runs backwards."""
    draws, inputs = Draws(spec.name), list(spec.inputs.values())
    rows = min(spec.online.total or 40, 40) + spec.online.lead + 2
    span = max((each.span or 0 for each in inputs), default=0)
    now = -span // 4

    def point(percents):
        pairs = zip(inputs, percents, strict=True)
        counts = tuple(now % WRAP if each.clock else draws.reading(each, at, noise=1) for each, at in pairs)
        return (counts,) if inputs else ()

    calls = [Call("init"), Call("model_clear"), Call("solve")]
    for row in range(rows):
        now += 1 + draws.below(span // rows or 1)
        percents = [100 * row // rows if each.clock else draws.below(101) for each in inputs]
        level = 20 + sum(at * 60 // (k + 1) for k, at in enumerate(percents)) // (100 * max(len(inputs), 1))
        sample = _refused(spec.signal) if row == 8 else None
        sample = draws.reading(spec.signal, level, noise=2) if sample is None else sample
        calls.append(Call("push", (*point(percents), sample)))
        if row % 6 == 5 or row == rows - 1:
            calls.append(Call("solve"))
            for place in (percents, [draws.below(101) for _ in inputs]):
                calls.append(Call("predict", (*point(place), *draws.params(spec))))
    calls.append(Call("model_save", results=model_bytes))
    if 0 < span < 1 << 30:
        now += span + 1
        calls += [Call("push", (*point(percents), sample)), Call("solve")]
    return calls


def trained_calls(spec):
    draws, inputs = Draws(spec.name), list(spec.inputs.values())
    rows = [[draws.reading(each, percent) for each in inputs] for percent in (0, 1, 50, 99, 100)]
    rows += [list(map(draws.reading, inputs)) for _ in range(24)]
    if (bad := _refused(inputs[-1])) is not None:
        rows.append([*rows[-1][:-1], bad])
    return [Call("predict", (tuple(row),)) for row in rows]


def calls_for(spec, kernel):
    if spec.online:
        return online_calls(spec, kernel.facts["model_bytes"])
    return window_calls(spec) if spec.window else trained_calls(spec)
