"""Finds plugins by name or by `file.py:Class`, and loads them only when chosen."""

import functools
import hashlib
import importlib.metadata
import os
import pkgutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from forestep import hooks
from forestep.errors import EXTRAS, PluginError, blame, require_extra, unknown
from forestep.hooks import KINDS, Plugin


@dataclass(frozen=True)
class Entry:
    """A plugin and the entry point that offers it."""

    plugin: Plugin
    source: str


class Registry:
    """Every installed plugin. A package that fails to load lands in `broken` and stops no other."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.broken: dict[str, str] = {}
        self._names: dict[str, list[str]] = {}
        self.manager = pluggy.PluginManager("forestep")
        self.manager.add_hookspecs(hooks)
        disabled = os.environ.get("FORESTEP_DISABLE_PLUGINS", "").split(",")
        for point in importlib.metadata.entry_points(group="forestep"):
            if point.name not in disabled:
                try:
                    with blame(point.value):
                        self.add(point.load(), point.name)
                except Exception as error:
                    self.broken[point.name] = str(error)

    def add(self, provider: object, source: str) -> None:
        """Register a module or object that implements the hooks."""
        others = self.manager.get_plugins()
        try:
            self.manager.register(provider)
            self.manager.check_pending()
            offers = self.manager.subset_hook_caller("forestep_plugins", others)()
            entries = [Entry(plugin, source) for offer in offers for plugin in offer]
            for entry in entries:
                if entry.plugin.kind not in KINDS:
                    raise PluginError(unknown("plugin kind", entry.plugin.kind, KINDS))
                if entry.plugin.extra and entry.plugin.extra not in EXTRAS:
                    raise PluginError(unknown("extra of forestep", entry.plugin.extra, EXTRAS))
        except BaseException:
            if provider not in others and self.manager.is_registered(provider):
                self.manager.unregister(provider)
            raise
        self.entries += entries
        self._names.clear()

    def names(self, kind: str) -> list[str]:
        """The names of the plugins of one kind."""
        if kind not in self._names:
            own = {entry.plugin.name for entry in self.entries if entry.plugin.kind == kind}
            self._names[kind] = sorted(own)
        return self._names[kind].copy()

    def find(self, kind: str, name: str) -> Plugin:
        """The one record with this kind and name."""
        found = [e for e in self.entries if (e.plugin.kind, e.plugin.name) == (kind, name)]
        if len(found) > 1:
            sources = " and ".join(entry.source for entry in found)
            raise PluginError(
                f"The {kind} name {name!r} is a duplicate: {sources} both register it. Uninstall "
                "one, or name its entry point in FORESTEP_DISABLE_PLUGINS."
            )
        if not found:
            others = [entry.plugin.kind for entry in self.entries if entry.plugin.name == name]
            hints = [f"{name} is a plugin of kind {other}." for other in others]
            lines = [unknown(kind, name, self.names(kind)), *hints, *self.failures()]
            raise PluginError("\n".join(lines))
        return found[0].plugin

    def failures(self) -> list[str]:
        """A line for each package that did not load."""
        return [f"Plugin {name} failed to load: {why}" for name, why in self.broken.items()]


@functools.cache
def installed() -> Registry:
    """The registry of this process, built on first use."""
    return Registry()


def name_of(kind: str, own: type) -> str | None:
    """The name under which a class is installed, if it is."""
    package = own.__module__.partition(".")[0]
    for plugin in (entry.plugin for entry in installed().entries if entry.plugin.kind == kind):
        # A package may offer its class from another module than the one that defines it.
        target = plugin.target
        near = (
            isinstance(target, str) and target.startswith(package) and target.endswith(own.__name__)
        )
        if target is own or (near and load(kind, plugin.name) is own):
            return plugin.name
    return None


def load(kind: str, name: str) -> Any:
    """The class or function behind a plugin's name or `file.py:Class`."""
    if is_file_reference(name):
        return adapt(kind, load_reference(name), name)
    plugin = installed().find(kind, name)
    if plugin.extra:
        require_extra(plugin.extra, name)
    return resolve(plugin)


def resolve(plugin: Plugin) -> Any:
    """Import a record's target."""
    target = plugin.target
    with blame(f"The {plugin.kind} {plugin.name}"):
        found = pkgutil.resolve_name(target) if isinstance(target, str) else target
    return adapt(plugin.kind, found, plugin.name)


def adapt(kind: str, target: object, name: str) -> Any:
    """`target` itself if it is of this kind, or else what an adapter plugin makes of it."""
    if is_kind(kind, target):
        return target
    if adapted := installed().manager.hook.forestep_adapt(kind=kind, target=target):
        return adapted
    base = KINDS[kind]
    need = f"a class derived from {base.replace(':', '.')}" if base else "a function"
    raise PluginError(f"{name} is no {kind}: it must be {need}.")


def create(kind: str, name: str, /, **params: Any) -> Any:
    """Load a plugin class and construct it with its parameters, typed or as text."""
    plugin = load(kind, name)
    with blame(name):
        return plugin(**params)


def instance(kind: str, plugin: object) -> Any:
    """A ready plugin, from its name, its class or itself. The first two get default parameters."""
    if isinstance(plugin, str):
        return create(kind, plugin)
    if is_kind(kind, type(plugin)):
        return plugin
    name = getattr(plugin, "__name__", repr(plugin))
    adapted = adapt(kind, plugin, name)
    with blame(name):
        return adapted()


_base_class = functools.cache(pkgutil.resolve_name)


def is_kind(kind: str, target: object) -> bool:
    """Whether `target` can serve as a plugin of this kind as it is."""
    base = KINDS[kind]
    if base is None:
        return callable(target)
    return isinstance(target, type) and issubclass(target, _base_class(base))


def is_file_reference(name: str) -> bool:
    """Whether `name` is `file.py:Class`, or the file alone."""
    return name.endswith(".py") or name.rpartition(":")[0].endswith(".py")


def load_reference(reference: str) -> Any:
    """The object that `file.py:Class` names."""
    file, _, attribute = (
        (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    )
    module = _import_file(Path(file))
    own = [
        name
        for name, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__
    ]
    if not attribute:
        raise PluginError(f"Name the class too, as in {file}:{own[-1] if own else 'MyClass'}.")
    if not hasattr(module, attribute):
        raise PluginError(f"{file}: {unknown('class', attribute, own)}")
    return getattr(module, attribute)


def _import_file(path: Path) -> ModuleType:
    """Run a Python file as a module, once per content. It may import the files beside it."""
    if not path.is_file():
        raise PluginError(f"{path}: no such file.")
    path = path.resolve()
    source = path.read_bytes()
    name = f"_forestep_file_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            with blame(path.name):
                exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
