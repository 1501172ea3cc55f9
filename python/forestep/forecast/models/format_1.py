"""The check of a forecaster's file of format 1. Later formats carry a checksum instead."""

from typing import Any

import numpy as np

from forestep.checkpoint import Checkpoint

# A form is a type, a list of one form, or a dict of forms. "*" stands for every key, and a key
# that ends with "?" may be absent or None.
_NUMBER = int | float
_SCORES = dict.fromkeys(("rmse", "mae", "mape", "mse_scaled", "direction_accuracy"), _NUMBER)
_SEEDS = {"seeds": [int], "rmse": dict.fromkeys(("median", "min", "max"), _NUMBER)}
_TEST = _SCORES | {"coverage": _NUMBER, "rmse_by_step": [_NUMBER]}
_SPAN = {"rows": int, "windows": int, "from": str, "to": str}
_FIGURES = dict.fromkeys(("variance_ratio?", "growth?", "psi?"), _NUMBER)
_COSTS = dict.fromkeys(("validation", "test", "saving"), _NUMBER)
_SCALER = {
    "column": str,
    "covariates": [str],
    "window": int,
    "horizon": int,
    "means": [_NUMBER],
    "deviations": [_NUMBER],
    "never_negative": bool,
    "cycles": [str],
}
_INFO = {
    "seen": {"until?": int, "rows": int, "checksum": int},
    "decider?": {"rule": [_NUMBER], "choices": {"whole": bool}},
    "evaluation": {
        "forecaster": str,
        "horizon": int,
        "notes": [str],
        "split": {"validation": _SPAN, "test": _SPAN},
        "test": _TEST,
        "over_seeds": _SEEDS,
        "baselines": {"*": _TEST | {"over_seeds": _SEEDS}},
        "stages": {"*": {"kept": bool, "validation": _SCORES, "test": _SCORES}},
        "diagnostics": {"*": {"fired": bool, "warning?": str} | _FIGURES},
        "resumed?": {"improved": bool, "test_before": _SCORES},
        "decisions?": {"cost": str, "chosen": str, "policies": {"*": _COSTS}},
    },
}
_CALIBRATION = {"usual_movement": 1, "by_hour": 24, "multiples": 1_001}


def _require_form(value: Any, form: Any, name: str) -> None:
    kind: Any = type(form) if isinstance(form, dict | list) else form
    if not isinstance(value, kind):
        raise ValueError(f"its {name} is missing or of the wrong kind")
    if isinstance(form, list):
        for item in value:
            _require_form(item, form[0], name)
    elif isinstance(form, dict):
        for key, own in (dict.fromkeys(value, form["*"]) if "*" in form else form).items():
            found = value.get(key.removesuffix("?"))
            if found is not None or not key.endswith("?"):
                _require_form(found, own, key.removesuffix("?"))


def require_sound(saved: Checkpoint) -> None:
    """Refuse a file that lacks what a forecast or its report reads. Call it inside `reading()`."""
    _require_form(saved.scaler, _SCALER, "scaler")
    _require_form(saved.info, _INFO, "description")
    scaler, decider = saved.scaler, saved.info.get("decider")
    sizes = {len(scaler["means"]), len(scaler["deviations"]), len(scaler["covariates"]) + 1}
    finite = np.isfinite(np.array(scaler["means"] + scaler["deviations"], float)).all()
    if len(sizes) > 1 or not finite or min(scaler["deviations"]) <= 0:
        raise ValueError("its scaler is misshapen")
    if decider:
        decisions = saved.info["evaluation"]["decisions"]
        if len(decider["rule"]) != 3 or decisions["chosen"] not in decisions["policies"]:
            raise ValueError("its decisions are misshapen")
    for name, size in (_CALIBRATION | {"by_step": scaler["horizon"]}).items():
        array = saved.tensors[f"calibration.{name}"]
        if array.ndim > 1 or array.size != size or not np.isfinite(array).all():
            raise ValueError("its calibration is misshapen")
