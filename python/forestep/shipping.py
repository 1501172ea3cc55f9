"""Pickling work for other processes and machines, which cannot import the user's own code."""

import functools
import io
import linecache
import marshal
import sys
import sysconfig
import threading
from types import CodeType, ModuleType
from typing import Any

from forestep.errors import ForestepError

_REGISTERING = threading.Lock()


class UnshippableError(ForestepError):
    """Work that holds something which cannot leave this process."""


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return tuple(map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")))


def is_own(module: object) -> bool:
    """Whether a module is the user's source, and not forestep or an installed library."""
    if not isinstance(module, ModuleType):
        return False
    name, file = vars(module).get("__name__", ""), vars(module).get("__file__")
    if name == "__main__":
        return True
    if not isinstance(file, str) or name.partition(".")[0] in ("forestep", "forestep_plugins"):
        return False
    installed = file.startswith(_library_folders()) or "-packages" in file
    return file.endswith(".py") and not installed


def _restore_code(marshalled: bytes, source: list[str]) -> Any:
    code = marshal.loads(marshalled)
    linecache.cache[code.co_filename] = (0, None, source, code.co_filename)
    return code


def pack(work: object) -> bytes:
    """A pickle that carries the user's classes and functions themselves, not their names."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: object) -> Any:
            # cloudpickle drops a function's file, which an error needs to show the user's line.
            if isinstance(value, CodeType):
                return _restore_code, (marshal.dumps(value), linecache.getlines(value.co_filename))
            return super().reducer_override(value)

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
                f"This work cannot be sent to another process: {error}. Open files, locks and "
                "connections where they are used, or run with one worker."
            ) from error
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
