"""Finds plugins through the `jobguard` entry-point group, importing as few as it can."""

import inspect
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, TypeVar, cast

import pluggy

from jobguard.engine import hooks
from jobguard.engine.isolation import isolated
from jobguard.engine.notifier import Notifier
from jobguard.engine.policy import Policy
from jobguard.engine.settings import Settings
from jobguard.engine.workload import Workload
from jobguard.model.errors import JobguardError
from jobguard.model.text import fold_name, suggestion

S = TypeVar("S", bound=Settings)
HOOKS: dict[type[Settings], str] = {
    Policy: "jobguard_policies",
    Workload: "jobguard_workloads",
    Notifier: "jobguard_notifiers",
}


class PluginError(JobguardError):
    """A plugin is installed but cannot be used."""


class UnknownKindError(ValueError):
    """No plugin provides a kind."""


class Plugin(NamedTuple):
    entry: EntryPoint
    provides: tuple[type[Settings], ...] = ()
    fault: str | None = None

    @property
    def origin(self) -> str:
        package = self.entry.dist
        return f"{self.entry.value} ({package.name} {package.version})" if package else self.entry.value


class Catalog:
    """The installed plugins. An entry point named after a kind is imported only when that kind is used."""

    def __init__(self, entries: Iterable[EntryPoint] | None = None) -> None:
        self._entries = list(entry_points(group=hooks.GROUP) if entries is None else entries)
        self._loaded: dict[str, Plugin] = {}

    def add(self, types: Iterable[type[Settings]]) -> None:
        """Provide types that no installed package does."""
        for each in types:
            name = f"{each.__module__}:{each.__qualname__}"
            self._loaded[name] = Plugin(EntryPoint(each.kind, name, hooks.GROUP), (each,))

    def find(self, base: type[S], kind: str) -> type[S]:
        kind = fold_name(kind)
        named = [self._load(entry) for entry in self._entries if fold_name(entry.name) == kind]
        for plugin in named:
            if plugin.fault:
                raise PluginError(plugin.fault)
        found = self._claims(base, kind) or (self.load_all() and self._claims(base, kind))
        if not found:
            faults = "".join(f" Note that {each.fault}." for each in self.load_all() if each.fault)
            kinds = self.kinds(base)
            hint = suggestion(kind, kinds) or f"; it is one of {', '.join(kinds)}."
            raise UnknownKindError(f"is not known{hint}{faults}")
        if len(found) > 1:
            origins = " and ".join(plugin.origin for plugin in found.values())
            raise PluginError(f"the kind '{kind}' is claimed by both {origins}; uninstall one")
        return cast(type[S], next(iter(found)))

    def load_all(self) -> list[Plugin]:
        for entry in self._entries:
            self._load(entry)
        return list(self._loaded.values())

    def kinds(self, base: type[S]) -> dict[str, type[S]]:
        provided = (each for plugin in self.load_all() for each in plugin.provides)
        return dict(sorted({each.kind: each for each in provided if issubclass(each, base)}.items()))

    def faults(self) -> list[str]:
        """Every plugin that fails to load, and every kind that is claimed twice."""
        faults = [plugin.fault for plugin in self.load_all() if plugin.fault]
        for base in HOOKS:
            for kind in self.kinds(base):
                try:
                    self.find(base, kind)
                except PluginError as error:
                    faults.append(str(error))
        return list(dict.fromkeys(faults))

    def _claims(self, base: type[Settings], kind: str) -> dict[type[Settings], Plugin]:
        return {
            each: plugin
            for plugin in self._loaded.values()
            for each in plugin.provides
            if issubclass(each, base) and fold_name(each.kind) == kind
        }

    def _load(self, entry: EntryPoint) -> Plugin:
        if entry.value not in self._loaded:
            plugin = Plugin(entry)
            try:
                plugin = plugin._replace(provides=isolated(entry.value, lambda: _provided(entry.load())))
            except JobguardError as error:
                plugin = plugin._replace(fault=f"the plugin {plugin.origin} failed to load: {error}")
            self._loaded[entry.value] = plugin
        return self._loaded[entry.value]


def _hooks_of(module: object) -> Any:
    """pluggy inspects every name that it is shown, which is a good part of loading a small plugin."""
    marked = {
        name: staticmethod(function)
        for name, function in inspect.getmembers(module, inspect.isroutine)
        if hasattr(function, f"{hooks.GROUP}_impl") or hasattr(function, f"{hooks.GROUP}_spec")
    }
    return type("Hooks", (), marked)


def _provided(module: object) -> tuple[type[Settings], ...]:
    # A manager for each plugin, because one exception in a pluggy call stops every other plugin.
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(_hooks_of(hooks))
    manager.register(_hooks_of(module))
    manager.check_pending()
    provided = []
    for base, hook in HOOKS.items():
        for types in getattr(manager.hook, hook)():
            for each in types:
                if not (isinstance(each, type) and issubclass(each, base) and hasattr(each, "kind")):
                    raise TypeError(f"{hook} gave {each!r}, not a {base.__name__} class with a kind")
                provided.append(each)
    return tuple(provided)
