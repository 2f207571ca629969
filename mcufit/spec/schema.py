"""The spec's JSON Schema, for editors. It knows keys, types and limits; only `load` knows what can be solved."""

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
        written = (
            default
            if isinstance(default, bool | str)
            else list(default)
            if isinstance(default, tuple)
            else int(default)
        )
        return {**described, "default": written}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def spec_schema() -> dict[str, Any]:
    """The models' own schema, with the shorthands that are expanded before the models see a spec."""
    schema = Spec.model_json_schema(schema_generator=_ForToml)
    tables = schema["$defs"]
    tables["FileColumn"] = FileColumn.model_json_schema(schema_generator=_ForToml)

    window, from_file = tables["Window"]["properties"], {"$ref": "#/$defs/FileColumn"}
    for series in (window["times"], window["weights"], window["variables"]["additionalProperties"]):
        _allow(series, from_file)
    _allow(schema["properties"]["outputs"]["additionalProperties"], {"type": ["string", "number"]})

    del tables["Input"]["required"]
    is_clock = {"properties": {"clock": {"const": True}}, "required": ["clock", "span"]}
    tables["Input"]["anyOf"] = [{"required": ["range"]}, is_clock]
    schema["oneOf"] = [{"required": [kind] if kind == "trained" else [kind, "signal"]} for kind in KINDS]
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "mcufit spec"}


def _allow(value: JsonSchemaValue, other: JsonSchemaValue) -> None:
    """Let the value take the other form too."""
    form = {key: value.pop(key) for key in list(value) if key != "description"}
    value["anyOf"] = [*form.get("anyOf", [form]), other]
