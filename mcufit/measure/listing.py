"""Disassembly that shows where a call's time goes."""

from collections import Counter
from itertools import groupby

from mcufit.sim.executable import Cost, Executable


def listing(program: Executable, cost: Cost) -> str:
    """Each instruction that ran, with how often and for how many cycles in all; then totals for each mnemonic."""
    unit = "instructions" if cost.cycles is None else "cycles"
    text = [f"{'address':>8}  {'times':>6}  {'' if cost.cycles is None else unit:>6}  instruction"]
    totals: Counter[str] = Counter()
    for function, lines in groupby(cost.profile(), lambda line: program.locate(line.instruction.address)[0]):
        text.append(f"{function}:")
        for instruction, executions, cycles in lines:
            text.append(f"{instruction.address:8x}  {executions:6}  {cycles or '':>6}  {instruction}")
            totals[instruction.mnemonic.partition(".")[0]] += cycles or executions
    text.append(f"{unit} by mnemonic: " + ", ".join(f"{name} {total}" for name, total in totals.most_common()))
    return "\n".join(text)
