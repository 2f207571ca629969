"""Values and users' text as they are written in C."""

import re
import textwrap
from fractions import Fraction
from math import ceil

from mcufit.exact.printing import decimal
from mcufit.exact.scale import floor_log2, power_of_two
from mcufit.exact.types import IntType
from mcufit.kernel import Function, Output, Role
from mcufit.spec.channel import Channel

LINE_WIDTH = 100
MOST_COLUMNS = 120
_BREAKS = re.compile(r"""\"[^\"]*\"|/\*.*|(?P<before> (?=[-+|?:] |&& |\|\| ))|(?P<after>(?<=[,{]) |(?<= =) )""")


def plain(text: str) -> str:
    """Text made safe inside a C comment: one line, with no comment marks, trigraphs or line splices."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"(?<=\*)(?=[/\\])|(?<=/)(?=[*\\])|(?<=\?)(?=\?)", " ", printable).replace("\\", "∖")


def wrapped(text: str, indent: str = " * ", width: int = LINE_WIDTH) -> str:
    """Safe text as the lines of a block comment. Text that is set in, like an equation, goes on further in."""
    hanging = " " * 6 * text.startswith(" ")
    lines = textwrap.wrap(plain(text), width - len(indent), subsequent_indent=hanging, break_on_hyphens=False)
    return "\n".join(indent + line for line in lines) or indent.rstrip()


def comment(text: str, width: int = LINE_WIDTH) -> str:
    """Safe text as a whole comment."""
    return "/* " + wrapped(text, width=width)[3:] + " */"


def indented(code: str, width: int) -> str:
    """All but the preprocessor's lines."""
    return textwrap.indent(code, " " * width, lambda line: not line.startswith("#"))


def within_columns(code: str) -> str:
    """Long lines of code, broken after a comma or `=` or before an operator, as far out of brackets as can be."""
    lines = []
    for line in "\n".join(_spread(line) if line[MOST_COLUMNS:] else line for line in code.split("\n")).split("\n"):
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        while len(line) > MOST_COLUMNS and not line.lstrip().startswith(("#", "* ")):
            places = [found.start() for found in _BREAKS.finditer(line, len(indent)) if found.lastgroup]
            if not (places := [place for place in places if len(indent) + 8 < place <= MOST_COLUMNS]):
                break
            place = max(places, key=lambda at: at - 12 * (line.count("(", 0, at) - line.count(")", 0, at)))
            lines.append(line[:place])
            line = indent + line[place + 1 :]
        lines.append(line)
    return "\n".join(lines)


def _spread(line: str) -> str:
    """A function's body goes below its head, and a comment above its code."""
    if function := re.fullmatch(r"(\w.*?\)) \{ (.*;) \}", line):
        return f"{function[1]}\n{{\n    {function[2]}\n}}"
    if remark := re.fullmatch(r"( *)(\S.*;|) */\* (.*) \*/", line):
        return textwrap.indent(f"{comment(remark[3])}\n{remark[2]}".rstrip(), remark[1])
    return line


def literal(value: int, c_type: IntType) -> str:
    """An integer constant that has the right value whether `int` has 16 bits or 32."""
    assert value.bit_length() <= 64, "GCC would cut it short, with only a warning"
    if c_type.signed and value == c_type.low and c_type.bits >= 16:
        return f"INT{c_type.bits}_MIN"
    if c_type.bits == 64 and abs(value) >= 1 << 31:
        return f"{'-' * (value < 0)}{c_type.name.upper()}_C({abs(value)})"
    return f"{value}{'' if c_type.signed else 'u'}"


def double(value: Fraction) -> str:
    """The nearest double, as a literal."""
    return repr(float(value))


def frac_bits(output: Output) -> int | None:
    """How many fraction bits the field has, if its scale is a power of two."""
    exponent = floor_log2(output.scale)
    return -exponent if power_of_two(exponent) == output.scale else None


def error_in_steps(output: Output) -> int:
    return ceil(output.max_error / output.scale)


def limits(output: Output) -> tuple[str, str]:
    """The least and the greatest value of the field. Its NONE is not a value."""
    stem = output.type.name.upper()
    return f"{stem}_MIN" if output.type.signed else "0", f"{stem}_MAX{' - 1' * (output.none is not None)}"


def describe(channel: Channel) -> str:
    """A channel's range, meaning and checking, in words."""
    offset = f"{decimal(channel.offset, 15)} + " if channel.offset else ""
    text = f"{channel.low} to {channel.high} counts"
    if channel.offset or channel.scale != 1 or channel.unit:
        text += f"; value = {offset}count * {decimal(channel.scale, 15)} {channel.unit}".rstrip()
    if channel.missing:
        text += f"; no reading: {', '.join(map(str, channel.missing))}"
    return text if channel.checked else f"{text}; not checked: the range is the caller's promise"


def prototype(function: Function, prefix: str, linkage: str = "") -> str:
    """The function's C declarator, broken after commas where it is long."""
    forms = {Role.VALUE: "{} {}", Role.IN: "const {} *{}", Role.READS_SLOT: "const {} *{}"}
    arguments = [forms.get(p.role, "{} *{}").format(p.c_type, p.name) for p in function.parameters]
    head = f"{linkage}{f'{prefix}_status_t' if function.returns_status else 'void'} {prefix}_{function.name}("
    one_line = len(head) + len(", ".join(arguments)) < LINE_WIDTH
    return head + (", " if one_line else ",\n" + " " * len(head)).join(arguments) + ")"
