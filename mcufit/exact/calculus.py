"""Derivatives of expressions, as expressions."""

from fractions import Fraction

from mcufit.exact.expression import Apply, Node, parse, substituted, symbols_of

# The derivative by each argument, in terms of the arguments u and v.
_PARTIALS = {
    function: tuple(parse(text).root for text in texts)
    for function, texts in {
        "+": ("1", "1"),
        "-": ("1", "-1"),
        "negate": ("-1",),
        "*": ("v", "u"),
        "/": ("1 / v", "-u / v**2"),
        "**": ("v * u**(v - 1)", "log(u) * u**v"),
        "sin": ("cos(u)",),
        "cos": ("-sin(u)",),
        "exp": ("exp(u)",),
        "log": ("1 / u",),
        "sqrt": ("0.5 / sqrt(u)",),
        "abs": ("u / abs(u)",),
    }.items()
}


def derived(node: Node, variable: str, order: int = 1) -> Node:
    if not order:
        return node
    total: Node = Fraction(node == variable)
    if isinstance(node, Apply):
        arguments = dict(zip("uv", node.arguments, strict=False))
        for partial, argument in zip(_PARTIALS[node.function], node.arguments, strict=True):
            if variable in symbols_of(argument).names:
                term = Apply("*", (substituted(partial, arguments), derived(argument, variable)))
                total = Apply("+", (total, term)) if total else term
    return derived(total, variable, order - 1)
