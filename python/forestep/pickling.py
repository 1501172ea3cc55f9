"""Pickling work for other processes and machines, which cannot import the user's own code."""

import abc
import enum
import functools
import importlib.metadata
import io
import linecache
import marshal
import operator
import os
import pickle
import sys
import sysconfig
import threading
from types import CodeType, ModuleType
from typing import Any

from forestep.errors import ForestepError

_REGISTERING = threading.Lock()
_PLAIN_METACLASSES = (type, abc.ABCMeta, enum.EnumType)


class UnshippableError(ForestepError):
    """Work that holds something which cannot leave this process."""


@functools.lru_cache(maxsize=1)
def _library_folders(*search_path: str) -> tuple[str, ...]:
    """Python's own folders, and the packages that `pip install --target` put in any other."""
    elsewhere = [folder for folder in search_path if "-packages" not in folder]
    installed = {
        f"{found.locate_file(file.parts[0])}{os.sep * (len(file.parts) > 1)}"
        for found in importlib.metadata.distributions(path=elsewhere)
        if found.read_text("RECORD")  # A source tree's own egg-info has none.
        for file in found.files or ()
    }
    return (*map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")), *installed)


def is_own(module: object) -> bool:
    """Whether a module is the user's source, and not forestep or an installed library."""
    if not isinstance(module, ModuleType):
        return False
    name, file = vars(module).get("__name__", ""), vars(module).get("__file__")
    if name == "__main__":
        return True
    if not isinstance(file, str) or name.partition(".")[0] in ("forestep", "forestep_plugins"):
        return False
    installed = file.startswith(_library_folders(*sys.path)) or "-packages" in file
    return file.endswith(".py") and not installed


def _restore_code(marshalled: bytes, source: list[str]) -> Any:
    code = marshal.loads(marshalled)
    linecache.cache[code.co_filename] = (0, None, source, code.co_filename)
    return code


def _define_again(name: str, file: str, source: list[str], qualified_name: str) -> Any:
    """A class, from running the source of its module."""
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = file
        linecache.cache[file] = (0, None, source, file)
        exec(compile("".join(source), file, "exec"), vars(module))
    return operator.attrgetter(qualified_name)(sys.modules[name])


def _reduce(value: object) -> Any:
    """How to pickle what cloudpickle would damage, or else None."""
    if isinstance(value, CodeType):
        # It drops a function's file, which an error needs in order to show the user's line.
        return _restore_code, (marshal.dumps(value), linecache.getlines(value.co_filename))
    if not isinstance(value, type) or type(value) in _PLAIN_METACLASSES:
        return None
    module = sys.modules.get(value.__module__)
    if not is_own(module):
        return None
    # A metaclass such as backtrader's does work that a copy of the class would lack.
    if value.__module__ == "__main__" or "<locals>" in value.__qualname__:
        raise TypeError(f"{value.__name__} must stand at the top level of a file of its own")
    file = vars(module)["__file__"]
    return _define_again, (value.__module__, file, linecache.getlines(file), value.__qualname__)


def unpack(packed: bytes) -> Any:
    """The work that `pack` was given."""
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise ForestepError(f"A worker lacks a package: {error}.") from None


def pack(work: object) -> bytes:
    """Pickle `work` with the user's classes and functions themselves in it, not their names."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            return _reduce(value) or super().reducer_override(value)

    with _REGISTERING:
        before = cloudpickle.list_registry_pickle_by_value()
        own = [
            module
            for name, module in sys.modules.copy().items()
            if is_own(module) and module.__name__ == name and name not in before
        ]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            Pickler(packed := io.BytesIO()).dump(work)
            return packed.getvalue()
        except Exception as error:
            raise UnshippableError(
                f"This work cannot be sent to another process: {error}. Change that, or run it "
                "with one worker."
            ) from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
