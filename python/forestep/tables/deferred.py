"""polars, imported on first use: that takes longer than reading most files, and a clean one needs none of it."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl
else:

    class _Polars:
        def __getattr__(self, name: str) -> object:
            if name.startswith("_"):
                raise AttributeError(name)
            return vars(self).setdefault(name, getattr(importlib.import_module("polars"), name))

    pl = _Polars()

__all__ = ["pl"]
