"""The small C functions that generated code calls. Code names one through `Helpers`, which then defines it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from mcufit.cgen.render import environment, render
from mcufit.exact import curves, logarithm
from mcufit.kernel import Options


class Definition(NamedTuple):
    """A helper's C, and the definitions of those that it calls."""

    text: str
    needs: tuple["Definition", ...]


@cache
def _templates(*folders: str) -> dict[str, str]:
    root = files("mcufit.templates")
    return {
        each.name.removesuffix(".j2"): f"{name}/{each.name}"
        for name in folders
        for each in (root / name).iterdir()
    }


class Helpers:
    """`use("x")`, or in a template `use.x`, gives the C name of the helper x, and adds it to `definitions`.

    A helper is one of the kind's `macros`, or else a template in `arithmetic` or in the kind's `folder`. Any other
    name is that of a function which the kind's own templates define. A name in capitals is a C macro's.
    """

    def __init__(
        self, prefix: str, options: Options, *, folder: str = "", macros: Sequence[str] = (), **context: Any
    ) -> None:
        self.prefix, self.options = prefix, options
        self.definitions: dict[str, Definition] = {}  # each after those that it calls
        self.calls: Counter[str] = Counter()  # from outside the helpers
        self._context = {
            **context,
            "p": prefix,
            "P": prefix.upper(),
            "options": options,
            "curves": curves,
            "logarithm": logarithm,
            "use": self,
        }
        self._templates = _templates("arithmetic", *filter(None, [folder]))
        modules = [environment().get_template(each).make_module(self._context) for each in macros]
        self._macros = {
            name: macro for module in modules for name, macro in vars(module).items() if callable(macro)
        }
        self._needs: list[list[Definition]] = [[]]  # of each helper that is being defined

    def __call__(self, name: str, macro: str = "", **arguments: Any) -> str:
        """With `macro`, the helper is the text of that macro or template for its name and these arguments."""
        self.calls[name] += len(self._needs) == 1
        if name not in self.definitions:
            self._needs.append([])
            if macro in self._templates and macro not in self._macros:
                text = render(self._templates[macro], **self._context, **arguments, name=name)
            elif macro:
                text = self._macros[macro](name, **arguments)
            elif name in self._templates and name not in self._macros:
                text = render(self._templates[name], **self._context)
            else:
                text = self._macros.get(name, str)()
            if (definition := Definition(text.strip(), tuple(self._needs.pop()))).text:
                self.definitions[name] = definition
        self._needs[-1] += [self.definitions[name]] if name in self.definitions else []
        return f"{self.prefix.upper() if name.isupper() else self.prefix}_{name}"

    def __getitem__(self, name: str) -> str:
        return self(name)

    def text(self) -> str:
        return _joined(self.definitions.values())


def _joined(definitions: Iterable[Definition]) -> str:
    return "\n\n".join(definition.text for definition in definitions)


class Placed(NamedTuple):
    """The helpers' C, by where it stands: before the portable code, before all tuned code, or in one path."""

    portable: str
    tuned: str
    own: list[str]


def placed(common: Helpers, tuned_common: Helpers, paths: Sequence[Helpers]) -> Placed:
    """Each helper stands once, unless paths give one name to different code. The portable path comes first."""
    users = [common.definitions, tuned_common.definitions, *(path.definitions for path in paths)]
    shared: dict[Definition, None] = {}
    for definitions in users:
        for name, definition in definitions.items():
            twins = [each[name] for each in users if name in each]
            is_wanted = len(twins) > 1 or name in users[0] or name in users[1]
            if is_wanted and set(twins) == {definition} and all(need in shared for need in definition.needs):
                shared[definition] = None
    portable = {*common.definitions.values(), *paths[0].definitions.values()}
    return Placed(
        _joined(each for each in shared if each in portable),
        _joined(each for each in shared if each not in portable),
        [_joined(each for each in path.definitions.values() if each not in shared) for path in paths],
    )
