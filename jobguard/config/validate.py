"""The one validator: a table of settings becomes a policy, a workload or a notifier, or is refused."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from jobguard.config.selector import Selector
from jobguard.engine.catalog import Catalog, PluginError, UnknownKindError
from jobguard.engine.isolation import isolated
from jobguard.engine.notifier import Notifier
from jobguard.engine.policy import Policy
from jobguard.engine.secrets import SecretError
from jobguard.engine.settings import Settings
from jobguard.engine.workload import Workload
from jobguard.model.errors import JobguardError
from jobguard.model.text import fold_name, suggestion

S = TypeVar("S", bound=Settings)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DEEPEST = 20
_FIRST_USE = threading.RLock()
"""pydantic builds a model when it is first used, and each server has a thread."""


class RefusedError(ValueError):
    """Every fault of one table, each naming its key and value."""

    def __init__(self, *faults: str) -> None:
        super().__init__("; ".join(faults))
        self.faults = faults


def tidy(raw: object, *, secret: bool = False) -> dict[str, Any]:
    """A definition in the form that is stored and compared: plain JSON, with its kind and mode folded."""
    if secret and not isinstance(raw, Mapping):
        raise RefusedError("is not a table of settings; a notifier starts with [notifier.NAME]")
    if not isinstance(raw, Mapping):
        raise RefusedError(f"is {raw!r:.60}, not a table of settings; a policy starts with [policy.NAME]")
    definition = {key: _plain(value, key, secret) for key, value in raw.items()}
    return definition | {key: fold_name(str(definition[key])) for key in ("kind", "mode") if key in definition}


def without_urls(text: str) -> str:
    """A notifier's URL holds a token, and can be written in any wrong place."""
    return re.sub(r"://[^'\"]+", "://...", text)


def build_policy(name: str, definition: Mapping[str, Any], catalog: Catalog) -> Policy:
    if not name.strip() or len(name) > 128 or _CONTROL.search(name):
        raise RefusedError("needs a name of 1 to 128 characters")
    policy = build(Policy, definition, catalog)
    if Selector.read(definition) is None:
        raise RefusedError("selects no job: give jobs or categories")
    return policy


def other_jobs_of(policy: Policy) -> tuple[str, ...]:
    if type(policy).other_jobs is Policy.other_jobs:
        return ()
    module = type(policy).__module__
    try:
        return isolated(module, lambda: tuple(dict.fromkeys(map(str, policy.other_jobs()))))
    except JobguardError as error:
        raise PluginError(f"the plugin {module} failed: {error}") from error


def build(base: type[S], definition: object, catalog: Catalog) -> S:
    """Raises `RefusedError` for bad settings, and `PluginError` if the plugin itself is at fault."""
    key = "run" if base is Workload else "kind"
    if not isinstance(definition, Mapping):
        raise RefusedError(f"should be a table with a {key} key")
    settings = dict(definition)
    if key not in settings:
        near = [each for each in settings if len(set(each.lower()) ^ set(key)) <= 2 and len(each) <= len(key) + 1]
        hint = f"'{near[0]}' is not a setting; did you mean '{key}'?" if near else f"{key} is missing:"
        raise RefusedError(f"{hint} It is one of {', '.join(catalog.kinds(base))}")
    kind = settings.pop(key)
    try:
        model = catalog.find(base, str(kind))
    except UnknownKindError as error:
        raise RefusedError(f"{key} = {kind!r:.200} {error}") from None

    def validate() -> S | ValidationError:
        with _FIRST_USE:
            model.model_rebuild()
        try:
            return model.model_validate(settings, context=lambda method: build(Workload, method, catalog))
        except ValidationError as error:
            return error

    try:
        result = isolated(model.__module__, validate)
    except JobguardError as error:
        raise PluginError(f"the plugin {model.__module__} failed: {error}") from error
    if isinstance(result, ValidationError):
        raise RefusedError(*faults_of(result, model, secret=base is Notifier))
    return result


def faults_of(error: ValidationError, model: type[BaseModel], *, secret: bool = False) -> Iterator[str]:
    """pydantic's findings in the words of a policy file. `secret` leaves the values out."""
    for each in error.errors():
        key = ".".join(part for part in each["loc"] if isinstance(part, str))
        cause = each.get("ctx", {}).get("error")
        text = str(cause) if cause else each["msg"].removeprefix("Input ").replace("a valid ", "a ")
        if isinstance(cause, RefusedError):
            yield from (f"{key}: {fault}" for fault in cause.faults)
        elif each["type"] == "extra_forbidden":
            valid = [field.alias or name for name, field in model.model_fields.items()]
            yield f"'{key}' is not a setting{suggestion(str(each['loc'][-1]), valid)}"
        elif each["type"] == "missing":
            yield f"{key} is missing"
        elif isinstance(cause, SecretError) or _may_hold_a_secret(model, each["loc"]):
            yield f"{key} {text}".strip()
        elif each["type"] == "literal_error":
            valid = re.findall(r"'(.*?)'", each["ctx"]["expected"])
            yield f"{key} = {each['input']!r:.200} {text}{suggestion(str(each['input']), valid)}"
        else:
            yield f"{key} {text}".strip() if secret or not key else f"{key} = {each['input']!r:.200} {text}"


def _may_hold_a_secret(model: type[BaseModel], location: Sequence[int | str]) -> bool:
    """A field's own validator, or the wrong shape for a list or a table, fails with the whole value as its input."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    field = fields.get(str(location[0])) if location else None
    return field is not None and any(name in repr(field.annotation) for name in ("Secret", "Workload"))


def _plain(value: object, key: str, secret: bool, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise RefusedError(f"{key} is nested more than {_DEEPEST} deep")
    if isinstance(value, Mapping):
        return {
            _plain(name, key, secret, depth): _plain(each, f"{key}.{name}", secret, depth + 1)
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [_plain(each, key, secret, depth + 1) for each in value]
    if isinstance(value, str) and _CONTROL.search(value):
        shown = "" if secret or key == "urls" or _may_be_secret(key) else f" = {value!r:.200}"
        raise RefusedError(f"{key}{shown} has a control character; put a path in single quotes, as in 'D:\\temp'")
    return value.isoformat() if isinstance(value, date | time) else value


def _may_be_secret(key: str) -> bool:
    """Before a method's workload is known, any setting but a built-in path could be."""
    return key.startswith("method.") and key.rpartition(".")[2] not in ("command", "script", "arguments", "interpreter")
