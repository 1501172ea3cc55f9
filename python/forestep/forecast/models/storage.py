"""The forecasters in a model file. A file holds numbers and names, and never chooses code."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from forestep import registry
from forestep.checkpoint import Arrays, Checkpoint, nest, unnest
from forestep.errors import ForestepError, blame
from forestep.forecast.data.schema import Schema
from forestep.forecast.data.windows import Layout
from forestep.forecast.models.blend import Blend
from forestep.forecast.models.forecaster import Forecaster
from forestep.forecast.models.windowed import as_member

KIND = "forecaster"
Given = str | type[Forecaster] | None


def plugin_name(kind: type[Forecaster]) -> str:
    """The name under which a class is installed, or else its own."""
    return registry.name_of(KIND, kind) or kind.__name__


def class_of(saved: Checkpoint, name: str, given: Given) -> type[Forecaster]:
    """The class behind a name in a file: an installed plugin, or the one that the user gave."""
    kind: type[Forecaster] | None = registry.load(KIND, given) if isinstance(given, str) else given
    if kind and plugin_name(kind) == name:
        return kind
    if registry.is_file_reference(name) or name not in registry.installed().names(KIND):
        raise ForestepError(
            f"{saved.source} was made by {name}, which is no installed plugin. Install it, or "
            "name its code with --plugin file.py:Class."
        )
    found: type[Forecaster] = registry.load(KIND, name)
    return found


def window_forecaster(
    saved: Checkpoint, kind: type[Forecaster], layout: Layout, params: Mapping[str, Any]
) -> Forecaster:
    """A restored forecaster. Other `params` must leave its forecasts as they are."""
    forecaster, probe = kind(**saved.settings), layout.blank(np.sin(np.arange(layout.window) ** 2))
    forecaster.restore(unnest(saved.tensors, KIND), layout)
    if np.shape(forecaster.predict(probe)) != (1, layout.horizon):
        raise ValueError("its arrays do not fit its horizon")
    if not params:
        return forecaster
    changed = kind(**forecaster.params | dict(params))
    with suppress(LookupError, AttributeError, ValueError, RuntimeError):
        changed.restore(forecaster.state(), layout)
        if np.array_equal(changed.predict(probe), forecaster.predict(probe)):
            return changed
    raise ForestepError(
        f"The saved weights do not fit these parameters: {', '.join(params)}. Only those of "
        "training can change, such as the number of updates."
    )


def blend_state(blend: Blend) -> tuple[dict[str, Any], Arrays]:
    """What a file keeps of a blend: a description, and arrays."""
    states = {}
    for place, (name, member) in enumerate(blend.members.items()):
        with blame(name):
            states[f"member.{place}"] = member.state()
    members = [{"plugin": name, "params": one.params} for name, one in blend.members.items()]
    described = {"members": members, "ids": blend.ids, "phase": blend.phase}
    return described, nest(**states) | {"weights": blend.weights}


def restored_blend(saved: Checkpoint, schema: Schema, given: Given) -> Blend:
    """The inverse of `blend_state`."""
    described, members = saved.info["blend"], {}
    for place, entry in enumerate(described["members"]):
        member = as_member(class_of(saved, entry["plugin"], given)(**entry["params"]))
        member.take(unnest(saved.tensors, f"member.{place}"), schema)
        members[entry["plugin"]] = member
    weights = saved.tensors["weights"]
    if weights.shape != (len(described["ids"]) + 1, len(members)) or not weights.any(1).all():
        raise ValueError("its weights do not fit its members")
    return Blend(members, weights, described["ids"], described["phase"])


def require_made_by(saved: Checkpoint, name: str, given: Given) -> None:
    """Refuse a file that another forecaster than the `given` one wrote."""
    kind = registry.load(KIND, given) if isinstance(given, str) else given
    if kind and plugin_name(kind) != name:
        raise ForestepError(f"{saved.source} was made by {name}, not by {plugin_name(kind)}.")
