"""Range checks of settings."""

from forestep.errors import ForestepError


def require_within(low: float, high: float, **settings: float | None) -> None:
    """Refuse any setting that is given and not from `low` to `high`."""
    for name, value in settings.items():
        if value is not None and not low <= value <= high:
            raise ForestepError(f"{name} must be from {low:,} to {high:,}, not {value}.")
