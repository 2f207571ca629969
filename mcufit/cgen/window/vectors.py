"""Helium's operations as C expressions."""

from mcufit.cgen.helpers import Helpers
from mcufit.cores import VECTOR_BITS
from mcufit.exact.types import IntType
from mcufit.ir.ops import Dual, Load, Loaded, PackedAdd


def lane_of(lanes: int) -> IntType:
    return IntType(VECTOR_BITS // abs(lanes), signed=True)


def vector_type(lane: IntType) -> str:
    return f"int{lane.bits}x{VECTOR_BITS // lane.bits}_t"


def vector_value(op: Load | PackedAdd | Dual, lane: IntType, bias: int, use: Helpers) -> str:
    """Samples are loaded less the bias."""
    if isinstance(op, Load):
        if op.form is Loaded.WEIGHT:
            return f"{use(f'next_weights{lane.bits}', 'next_weights', lane=lane)}(&{op.cursor})"
        name = f"{'next' if op.lanes > 0 else 'earlier'}_samples{lane.bits}"
        return f"{use(name, 'vector_of_samples', lane=lane, bias=bias, backward=op.lanes < 0)}(&{op.cursor})"
    if isinstance(op, PackedAdd):
        return f"v{'sub' if op.subtract else 'add'}q_s{lane.bits}({op.left}, {op.right})"
    # No instruction totals 16-bit lanes in 64 bits.
    weights = op.weights or "vdupq_n_s16(1)" * (op.wide and lane.bits == 16)
    name = f"vmla{'l' * op.wide}dav" if weights else f"vadd{'l' * op.wide}v"
    c_type = "int64_t" if op.wide else "int32_t"
    arguments = filter(None, (op.base and f"({c_type}){op.base}", op.pair, weights))
    return f"(u{c_type}){name}{'a' * bool(op.base)}q_s{lane.bits}({', '.join(arguments)})"
