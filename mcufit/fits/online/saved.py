"""A model as bytes: a tag, the spec's identity, the members as little-endian words, and a CRC-32."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from zlib import crc32

from mcufit.fits.online.fields import RmsField, Statistic
from mcufit.fits.online.forms import monomials
from mcufit.fits.online.plan import OnlinePlan
from mcufit.fits.online.sums import WEIGHT

VERSION = 1
TAG = b"MCF" + bytes([VERSION])


@dataclass(frozen=True)
class ModelLayout:
    plan: OnlinePlan

    @cached_property
    def head(self) -> bytes:
        """The tag, then a hash of all that gives the members their meaning and their error bounds."""
        plan, basis, window = self.plan, self.plan.basis, self.plan.window
        channels = [
            (
                each.field,
                *each.channel.range,
                each.channel.scale,
                each.channel.offset,
                each.channel.unit,
                each.span,
            )
            for each in basis.variables
        ]
        signals = [each.value for each in basis.targets]
        ratios = [field.ratio for field in plan.fields if isinstance(field, RmsField)]
        facts = [
            (plan.spec.name, window.samples, window.total, window.forgetting, window.lead, plan.spec.model.ridge),
            *channels,
            *((each.function, each.input, each.factor, *each.above, *each.below) for each in basis.transforms),
            *((each.name, each.base, each.step, each.unit) for each in basis.targets if each.formula),
            *(sorted(monomials(value).items()) for value in (*basis.term_values, *basis.columns, *signals)),
            (self._released_bits, *(each.exponent for each in plan.precision.coefficients)),
            *((member.name, member.words) for member in plan.stored),
            *(((r.numerator, ("squares",)), (r.denominator, (WEIGHT,))) for r in ratios),
            *(field.meaning for field in plan.fields if isinstance(field, Statistic)),
        ]
        return TAG + sha256("\n".join(" ".join(map(str, fact)) for fact in facts).encode()).digest()[:8]

    @property
    def _released_bits(self) -> int:
        """Release 0.2.0 hashed its sums' fraction bits. A model that it could not have saved leaves them out."""
        basis = self.plan.basis
        is_newer = basis.rounded or basis.weight or any(each.name or each.formula for each in basis.targets)
        has_statistic = any(isinstance(field, Statistic) for field in self.plan.fields)
        return 0 if is_newer or has_statistic else self.plan.precision.released_bits

    @cached_property
    def offsets(self) -> dict[str, int]:
        """Where each member starts, and then the `checksum`."""
        offsets, offset = {}, len(self.head)
        for member in self.plan.stored:
            offsets[member.name] = offset
            offset += 4 * member.words
        return offsets | {"checksum": offset}

    @property
    def size(self) -> int:
        return self.offsets["checksum"] + 4

    def save(self, model: Mapping[str, int]) -> bytes:
        members = self.plan.stored
        body = self.head + b"".join(model[m.name].to_bytes(4 * m.words, "little", signed=True) for m in members)
        return body + crc32(body).to_bytes(4, "little")

    def load(self, data: bytes) -> dict[str, int] | None:
        """The model in the first bytes, or None if they do not hold one of this spec's."""
        body, checksum = data[: self.size - 4], data[self.size - 4 : self.size]
        if not body.startswith(self.head) or checksum != crc32(body).to_bytes(4, "little"):
            return None
        return {
            member.name: int.from_bytes(
                body[self.offsets[member.name] :][: 4 * member.words], "little", signed=True
            )
            for member in self.plan.stored
        }
