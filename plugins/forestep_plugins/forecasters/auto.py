"""`auto`: the forecasters that are tried, when the user names none."""

from forestep import ForestepError, registry
from forestep.errors import missing_extra
from forestep.forecast import Chooser, Forecaster

# The most wanted first: when the time runs short, the last ones are left out.
USUAL = (
    "decomposition",
    "autoregression",
    "pooled-ridge",
    "lightgbm",
    "ridge",
    "theta",
    "ets",
    "ces",
    "imapa",
    "tsb",
    "croston",
    "kernel-ridge",
    "seasonal-regression",
    "mstl",
    "seasonal-naive",
    "last-value",
)


class Auto(Chooser):
    """Tries forecasters on rolling origins, blends those that do well, and refits on all rows."""

    candidates: tuple[str, ...] = ()
    """The forecasters to try, in place of the usual ones."""
    add: tuple[str, ...] = ()
    """Forecasters to try as well, such as td3-forecaster, transformer or file.py:Class."""
    pretrained: str | None = None
    """A Chronos model to try as well: a name such as amazon/chronos-2, or a folder."""

    def asked(self) -> dict[str, Forecaster]:
        named = {
            name: registry.create("forecaster", name) for name in (*self.candidates, *self.add)
        }
        if self.pretrained:
            named["chronos"] = registry.create("forecaster", "chronos", model=self.pretrained)
        if any(isinstance(one, Chooser) for one in named.values()):
            raise ForestepError("auto cannot be one of its own candidates.")
        return named

    def offered(self) -> tuple[dict[str, Forecaster], list[str]]:
        usual, notes = {}, set()
        for name in () if self.candidates else USUAL:
            extra = registry.installed().find("forecaster", name).extra
            if install := extra and missing_extra(extra):
                notes.add(f"ETS, Theta, LightGBM and more would be tried after: {install}")
            else:
                usual[name] = registry.create("forecaster", name)
        return usual, sorted(notes)
