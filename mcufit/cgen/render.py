"""From an interface and a kind's templates to a `Kernel`'s files."""

import re
from functools import cache
from importlib.resources import files
from typing import Any
from zlib import crc32

from jinja2 import Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined

from mcufit.cgen import text
from mcufit.cgen.banner import banner
from mcufit.cgen.names import local
from mcufit.errors import McufitError
from mcufit.exact import types
from mcufit.exact.printing import figure
from mcufit.kernel import Interface, Options, Status
from mcufit.spec.document import SpecFile


@cache
def environment() -> Environment:
    """Jinja2 for C. It escapes nothing by itself: users' text goes through `plain`, `wrapped` or `comment`."""
    root = files("mcufit.templates")
    jinja = Environment(
        loader=FunctionLoader(lambda name: root.joinpath(name).read_text(encoding="utf-8")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,
        # Compiling the templates takes as long as all the rest of `generate`. Entries carry their source's hash.
        bytecode_cache=FileSystemBytecodeCache(pattern="mcufit-%s.cache"),
    )
    filters = "plain wrapped comment indented literal double frac_bits error_in_steps limits describe prototype"
    jinja.filters.update({name: getattr(text, name) for name in filters.split()}, figure=figure)
    jinja.globals.update({name.upper(): c_type for name, c_type in types.INT_TYPES.items()})
    jinja.globals.update(local=local)
    return jinja


def render(template: str, **context: Any) -> str:
    """One template's text, with runs of blank lines closed up."""
    return re.sub(r"\n{3,}", "\n\n", environment().get_template(template).render(context))


def render_kernel(
    source: SpecFile, interface: Interface, options: Options, template: str = "", **context: Any
) -> dict[str, str]:
    """`NAME.h` and `NAME.c`, from `templates/<kind>/header.j2` and `templates/<kind>/source.j2` or `template`.

    Templates get the prefix as `p` and `P`, and each public function's declarator as `define[name]`.
    """
    _require_doubles(interface)
    name, kind = interface.name, source.spec.kind
    linkage = "static inline " if options.header_only else ""
    context |= {
        "p": name,
        "P": name.upper(),
        "spec": source.spec,
        "interface": interface,
        "options": options,
        "statuses": [each for each in Status if each != Status.UNCERTAIN or context.get("limits")],
        "define": {f.name: text.prototype(f, name, linkage) for f in interface.functions},
    }
    body = text.within_columns(render(template or f"{kind}/source.j2", **context))
    # The command and the version are left out, so that one header serves the source of every `--core`.
    contract = render(f"{kind}/header.j2", **context, body="", banner="", header_id="")
    context |= {
        "body": body,
        "banner": banner(source.path.name, options),
        "header_id": f"0x{crc32(contract.encode()):08X}u",
    }
    header = {f"{name}.h": render(f"{kind}/header.j2", **context)}
    return header if options.header_only else header | {f"{name}.c": render("source.j2", **context)}


def _require_doubles(interface: Interface) -> None:
    for output in interface.outputs:
        if not (1e-300 < output.scale < 1e280 and output.max_error < 1e300):
            raise McufitError(
                "its values are beyond the range of a double",
                "Use other units.",
                where=f"outputs.{output.name}",
            )
