"""Describes policy files from the same models that validate them: as JSON Schema, and as Markdown."""

import ast
import inspect
import json
import textwrap
from datetime import timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic.json_schema import GenerateJsonSchema

from jobguard.engine.catalog import Catalog
from jobguard.engine.notifier import Notifier
from jobguard.engine.policy import Policy
from jobguard.engine.settings import Settings
from jobguard.engine.workload import QueuePolicy, Workload
from jobguard.model.durations import format_duration

ROLES: dict[type[Settings], str] = {Policy: "policy", Workload: "workload", Notifier: "notifier"}


class Setting(NamedTuple):
    key: str
    required: bool
    default: Any
    description: str


class _Lenient(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012


def summary(model: type[Settings]) -> str:
    return " ".join((model.__doc__ or "").split())


def settings_of(model: type[Settings], without: type[Settings] = Settings) -> list[Setting]:
    descriptions = _docstrings(model)
    found = []
    for name, field in model.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        default = format_duration(default) if isinstance(default, timedelta) else default
        default = json.loads(json.dumps(default, default=str))
        if name not in without.model_fields:
            text = field.description or descriptions.get(name, "")
            found.append(Setting(field.alias or name, field.is_required(), default, text))
    return found


def json_schema(catalog: Catalog) -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    for base, role in ROLES.items():
        key = "run" if base is Workload else "kind"
        kinds = catalog.kinds(base)
        for kind, model in kinds.items():
            definitions[f"{role}.{kind}"] = _schema_of(model, key, definitions)
        # Choosing by kind first lets an editor name the one key that is wrong.
        choices = [
            {
                "if": {"properties": {key: {"const": kind}}, "required": [key]},
                "then": {"$ref": f"#/$defs/{role}.{kind}"},
            }
            for kind in kinds
        ]
        definitions[role] = {
            "type": "object",
            "required": [key],
            "properties": {key: {"enum": [*kinds]}},
            "allOf": choices,
        }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "jobguard policy file",
        "type": "object",
        "properties": {role: _tables_of(role) for role in ("policy", "notifier")},
        "additionalProperties": False,
        "$defs": definitions,
    }


def markdown(catalog: Catalog) -> str:
    parts = [
        "# Reference\n\n`jobguard plugins --markdown` writes this page from the models that validate policy files."
    ]
    for base, role in ROLES.items():
        parts += [f"## Every {role}", _table(settings_of(base))] if base.model_fields else []
        for kind, model in catalog.kinds(base).items():
            parts += [f"## {role.capitalize()} `{kind}`", summary(model), _table(settings_of(model, base))]
    return "\n\n".join(filter(None, parts)) + "\n"


def shown_default(setting: Setting) -> str:
    if setting.required:
        return "required"
    return "" if setting.default in (None, []) else json.dumps(setting.default)


def _table(settings: list[Setting]) -> str:
    rows = [f"| `{each.key}` | {shown_default(each)} | {each.description} |" for each in settings]
    return "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""


def _tables_of(role: str) -> dict[str, Any]:
    return {"type": "object", "additionalProperties": {"$ref": f"#/$defs/{role}"}}


def _schema_of(model: type[Settings], key: str, definitions: dict[str, Any]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Lenient)
    definitions |= schema.pop("$defs", {})
    properties = schema["properties"]
    if issubclass(model, QueuePolicy):
        properties["method"] = _tables_of("workload")
    for setting in settings_of(model):
        properties[setting.key].pop("default", None)
        properties[setting.key]["description"] = setting.description
        if setting.default is not None:
            properties[setting.key]["default"] = setting.default
    properties[key] = {"const": model.kind}
    return schema


def _docstrings(model: type) -> dict[str, str]:
    """The string after each field. pydantic can read these too, but would do so in every check."""
    found = {}
    for each in reversed(model.__mro__):
        if not issubclass(each, Settings):
            continue
        try:
            body = ast.parse(textwrap.dedent(inspect.getsource(each))).body[0].body  # type: ignore[attr-defined]
        except (OSError, TypeError):
            continue
        for field, after in pairwise(body):
            if (
                isinstance(field, ast.AnnAssign)
                and isinstance(after, ast.Expr)
                and isinstance(after.value, ast.Constant)
            ):
                found[ast.unparse(field.target)] = " ".join(str(after.value.value).split())
    return found
