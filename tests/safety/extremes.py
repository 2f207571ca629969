"""Specs at the edges of the stated limits. Each must pass `check`, or be refused.

The tests take the first few. For more, run `python -m tests.safety.extremes FIRST LAST`.
"""

import sys
import traceback
from collections import Counter
from multiprocessing import Pool
from random import Random

import mcufit
from mcufit.toolchain.compilers import CompileError

RANGES = [(0, 1), (-1, 0), (0, 255), (0, 4095), (-32768, 32767), (0, 65535), (-(2**23), 2**23 - 1)]
RANGES += [
    (-(2**31), 2**31 - 1),
    (0, 2**32 - 1),
    (2**32 - 3, 2**32 - 1),
    (-(2**31), 1 - 2**31),
    (10**9, 10**9 + 999),
]
TYPES = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


class Extremes(Random):
    def sometimes(self, chance, **keys):
        return keys if self.random() < chance else {}

    def size(self):
        """A positive number: as often ordinary as absurd."""
        exponent = self.choice([0, 0, 0, -1, 2, -3, 6, -9, 15, -30, 40, -100, 150, -299, 299])
        return f"{self.choice([1, 1, 2.5, 3.3, 7.123456789012345])}e{exponent}"

    def signed(self):
        return self.choice(["", "", "-"]) + self.size()

    def channel(self):
        low, high = self.choice(RANGES)
        keys = {"range": [low, high]} | self.sometimes(0.4, scale=self.signed())
        keys |= self.sometimes(0.2, offset=self.signed())
        return keys | (
            self.sometimes(0.15, missing=[self.choice([low, high])]) or self.sometimes(0.15, checked=False)
        )

    def outputs(self, values):
        outputs = {}
        for value in self.sample(values, min(len(values), self.choice([1, 1, 2, 3]))):
            keys = {"value": f"{self.signed()} * {value}" if self.random() < 0.1 else value}
            keys |= self.sometimes(0.1, resolution=self.size()) | self.sometimes(0.1, max_error=self.size())
            keys |= self.sometimes(0.12, type=self.choice(TYPES))
            if "time_to" in value:
                keys |= {"direction": self.choice(["rising", "falling"]), "horizon": self.size()}
            outputs[f"out{len(outputs)}"] = keys
        return outputs

    def window(self, longest):
        length = self.choice([1, 2, 3, 5, 8, 24, 24, 33, 100, 257, 1000, 4096, 16384])
        length = min(length, longest)
        window, model, tables = {"samples": length}, {}, {}
        values = ["fit(last)", "fit(middle)", f"fit({self.signed()})", "residual_rms()", "r_squared()", "rms()"]
        step = self.size() if self.random() < 0.4 else "1"
        if self.random() < 0.15:
            start = self.choice([0, 1.76e9, -1e15])
            window["times"] = sorted(start + self.choice([1, 1e-6, 1e6]) * self.random() for _ in range(length))
        else:
            window[self.choice(["period", "period", "rate"])] = step
        if self.random() < 0.35:
            cycles = self.choice([1, 1, 2.3, 0.4, 0.001, length / 2.1])
            frequency = f"{cycles} / {length} {'*' if 'rate' in window else '/'} {step}"
            model["harmonics"] = {
                "frequency": frequency,
                "orders": self.choice([[1], [1, 2], [1, 3, 5], [1, 65536]]),
            }
            values += ["amplitude(1)", "phase(1)", "thd()", "rms(1)", "cos1"]
        else:
            model["degree"] = min(self.choice([0, 1, 1, 1, 2, 3, 5, 9, 14]), length - 1)
            values += ["slope(last)", "c1", f"derivative({model['degree']}, first)"] * (model["degree"] > 0)
            if model["degree"] == 1 and self.random() < 0.3:
                values = ["time_to(goal)"]
                tables["parameters"] = {"goal": self.channel()}
        model |= self.sometimes(0.1, terms={"decay": f"exp(-(t - first) / {self.size()})"})
        weights = ["1 + t", "1 + (t - first)**2", "exp((t - last) / (last - first + 1) * 50)", self.size()]
        window |= self.sometimes(0.25, weights=self.choice(weights)) | self.sometimes(0.25, stream=True)
        window |= self.sometimes(0.1, stride=self.choice([2, 3, 256 if length < 200 else 5]))
        return tables | {
            "window": window,
            "signal": self.channel(),
            "model": model,
            "outputs": self.outputs(values),
        }

    def online(self, longest):
        inputs = {name: self.channel() for name in "abcde"[: self.choice([0, 1, 1, 1, 2, 3, 5])]}
        if inputs and self.random() < 0.35:
            inputs["a"] = {"clock": True, "span": self.choice([1, 2, 1000, 2**31 - 1])}
            inputs["a"] |= self.sometimes(0.5, scale=self.size())
        model = self.sometimes(0.3 * (len(inputs) == 1), degree=self.choice([0, 2, 3, 5]))
        online = self.choice(
            [
                {"samples": min(self.choice([1, 2, 8, 64, 65535]), 4 * longest)},
                {"total": self.choice([1, 9, 2**31 - 1])},
                {"forgetting": self.choice(["1e-9", "1e-40", "1e-299", "0.5", "0.99", "0.999999999"])},
            ]
        )
        online |= self.sometimes(0.25 * bool(inputs), lead=self.choice([1, 3, min(4096, longest)]))
        values = ["prediction", "intercept", "residual_rms()", "rows()"]
        values += ["slope()", f"time_to({self.signed()})"] * (len(inputs) == 1)
        tables = {"online": online, "inputs": inputs, "signal": self.channel(), "model": model}
        return tables | {"outputs": self.outputs(values)}

    def trained(self, longest):
        inputs = {name: self.channel() for name in "abc"[: self.choice([1, 1, 1, 2, 3])]}
        offers = ["a", "a**2", "a**3", "a**9", "sqrt(abs(a))", "log(1 + a**2)", "exp(-abs(a))", "1 / (1 + a**2)"]
        offers = offers if len(inputs) == 1 else ["a", "b", "a * b", "a**2 * b**3", f"{list(inputs)[-1]}**2"]
        terms = {f"k{n}": text for n, text in enumerate(self.sample(offers, self.choice([1, 2, 3])))}
        trained = {"coefficients": {name: self.signed() for name in ("intercept", *terms)}}
        outputs = self.outputs(["prediction", "k0", "1.8 * prediction + 32"])
        return {"trained": trained, "inputs": inputs, "model": {"terms": terms}, "outputs": outputs}


def extreme_spec(seed, longest=16384):
    draw = Extremes(seed)
    tables = draw.choice([draw.window, draw.window, draw.online, draw.trained])(longest)
    if "trained" not in tables:
        tables["model"] |= draw.sometimes(0.12, ridge=draw.size()) | draw.sometimes(0.08, intercept=False)
    return tables | {"name": "extreme"} | draw.sometimes(0.15, optimize="size")


def outcome(tables):
    """Either "passed" or "refused", or else what went wrong."""
    try:
        kernel = mcufit.load(tables)
    except mcufit.McufitError:
        return "refused"
    verdict = mcufit.check(kernel)
    return "passed" if verdict.passed else f"{verdict.failures[0].scenario}: {verdict.failures[0].message}"


def _described(seed):
    try:
        return seed, outcome(extreme_spec(seed))
    except Exception as error:
        places = [f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-4:]]
        return seed, f"{error!r:.{900 if isinstance(error, CompileError) else 120}} in {' > '.join(places)}"


if __name__ == "__main__":
    tally = Counter()
    with Pool() as pool:
        for seed, result in pool.imap_unordered(_described, range(int(sys.argv[1]), int(sys.argv[2]) + 1)):
            tally[result if result in ("passed", "refused") else "wrong"] += 1
            if result not in ("passed", "refused"):
                print(seed, result, flush=True)
    print(dict(tally))
    sys.exit("wrong" in tally)
