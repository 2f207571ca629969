"""The spec's JSON Schema, for editors. It knows keys, types and limits; only `load` knows what can be solved."""

from fractions import Fraction
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from mcufit.spec.document import KINDS, Spec
from mcufit.spec.series import FileColumn


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a title would only repeat the key."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = self.generate_inner(schema["schema"])
        if (default := schema.get("default")) in (None, "", (), {}):
            return described
        # Defaults that are held as exact fractions are all whole.
        if isinstance(default, Fraction):
            default = int(default)
        return {**described, "default": list(default) if isinstance(default, tuple) else default}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema() -> dict[str, Any]:
    """The JSON Schema of a spec: the models' own, with the shorthands that are expanded before they see it."""
    spec = Spec.model_json_schema(schema_generator=_ForToml)
    tables = spec["$defs"]
    tables["FileColumn"] = FileColumn.model_json_schema(schema_generator=_ForToml)

    window, from_file = tables["Window"]["properties"], {"$ref": "#/$defs/FileColumn"}
    for series in (window["times"], window["weights"], window["variables"]["additionalProperties"]):
        _allow(series, from_file)
    _allow(spec["properties"]["outputs"]["additionalProperties"], {"type": ["string", "number"]})

    del tables["Input"]["required"], tables["Signal"]["required"]
    tables["Signal"]["oneOf"] = [{"required": ["range"]}, {"required": ["value"]}]
    is_clock = {"properties": {"clock": {"const": True}}, "required": ["clock", "span"]}
    tables["Input"]["anyOf"] = [{"required": ["range"]}, is_clock]
    with_signals = {"oneOf": [{"required": ["signal"]}, {"required": ["signals"]}]}
    spec["oneOf"] = [{"required": [kind], **({} if kind == "trained" else with_signals)} for kind in KINDS]
    return {"$schema": _ForToml.schema_dialect, **spec, "title": "mcufit spec"}


def _allow(value: JsonSchemaValue, other: JsonSchemaValue) -> None:
    """Let the value take the other form too."""
    form = {key: value.pop(key) for key in list(value) if key != "description"}
    value["anyOf"] = [*form.get("anyOf", [form]), other]
