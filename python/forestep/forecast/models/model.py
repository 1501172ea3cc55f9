"""A trained forecaster with all that it needs to be saved, loaded and used."""

import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from forestep import registry
from forestep.checkpoint import Checkpoint, nest, unnest
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.forecast.arrays import Floats
from forestep.forecast.data.series import Series, require_series
from forestep.forecast.data.windows import Layout, Span
from forestep.forecast.decisions.costs import Act, Decider, Outlook
from forestep.forecast.decisions.deciding import DecidingForecaster
from forestep.forecast.evaluation.diagnostics import LEAST_WINDOWS, Distribution, diagnose
from forestep.forecast.evaluation.intervals import Calibration, memory
from forestep.forecast.evaluation.scores import Hindcast
from forestep.forecast.models.forecaster import Forecaster, predict_span
from forestep.time import ticks

if TYPE_CHECKING:
    import polars as pl

_KIND = "forecaster"
_MOST_MONITORED = 10_000


def plugin_name(kind: type[Forecaster]) -> str:
    """The name under which a class is installed, or else its own."""
    installed, package = registry.installed(), kind.__module__.partition(".")[0]
    for plugin in (entry.plugin for entry in installed.entries if entry.plugin.kind == _KIND):
        # A package may offer its class from another module than the one that defines it.
        target = plugin.target
        near = isinstance(target, str) and target.startswith(package)
        if target is kind or (
            near
            and str(target).endswith(kind.__name__)
            and registry.load(_KIND, plugin.name) is kind
        ):
            return plugin.name
    return kind.__name__


def _with_params(saved: Forecaster, params: dict[str, Any], layout: Layout) -> Forecaster:
    """A restored forecaster under other parameters, which must leave its forecasts as they are."""
    changed = type(saved)(**saved.params | params)
    probe = layout.blank(np.sin(np.arange(layout.window) ** 2))
    with suppress(LookupError, AttributeError, ValueError, RuntimeError):
        changed.restore(saved.state(), layout)
        if np.array_equal(changed.predict(probe), saved.predict(probe)):
            return changed
    raise ForestepError(
        f"The saved weights do not fit these parameters: {', '.join(params)}. Only those of "
        "training can change, such as the number of updates."
    )


@dataclass(frozen=True)
class Seen:
    """Where the rows end that a model was trained or validated on."""

    until: int | None
    rows: int
    checksum: int
    """Without timestamps, a series is recognised by its first `rows` values."""

    @classmethod
    def of(cls, series: Series) -> Self:
        """All of a series."""
        until = None if series.time is None else int(ticks(series.time)[-1])
        return cls(until, len(series), zlib.crc32(series.values.tobytes()))

    def first_unseen(self, series: Series) -> int:
        """The first row of a series that is new to the model."""
        if self.until is not None and series.time is not None:
            return int(np.searchsorted(ticks(series.time), self.until, "right"))
        return self.rows if self.of(series[: self.rows]).checksum == self.checksum else 0


@dataclass(frozen=True)
class Forecast:
    """The values after the end of a series."""

    table: "pl.DataFrame"
    """`step`, then `time` where the series has timestamps, `forecast`, `lower` and `upper`."""
    level: float
    diagnostics: dict[str, Any]
    """Of the rows that are new to the model or, where these are few, of its test span."""
    unseen: dict[str, Any] | None
    """The scores on the rows that are new to the model, where there are enough."""
    decision: float | None
    """The decision for the next step, if the model was trained with a cost."""


@dataclass
class Model:
    """What `train` returns. `evaluation` holds its scores, as `forestep train --json` prints them."""

    name: str
    forecaster: Forecaster
    layout: Layout
    calibration: Calibration
    inputs: Distribution
    errors: Distribution
    seen: Seen
    decider: Decider | None = None
    evaluation: dict[str, Any] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        layout = self.layout
        return f"<Model {self.name} of {layout.column}: {layout.window} -> {layout.horizon} steps>"

    @property
    def act(self) -> Act | None:
        """The agent's policy, where it makes the decisions."""
        by_agent = self.decider and self.decider.by_agent
        forecaster = self.forecaster
        return forecaster.act if by_agent and isinstance(forecaster, DecidingForecaster) else None

    def predict(self, span: Span) -> Floats:
        """The forecast from each window of a span, in the user's units."""
        return predict_span(self.forecaster.predict, span, self.name)

    def rolling(self, series: Series, step: int = 1) -> Floats:
        """At each row, the forecast for `step` rows later, made from that row and earlier ones.

        It is NaN where the window is incomplete, and where the model has learnt from later rows.
        """
        require_series(series)
        if not 1 <= step <= self.layout.horizon:
            raise ForestepError(f"step must be within 1 to {self.layout.horizon}, not {step}.")
        span = self.layout.span(series, self.seen.first_unseen(series), with_targets=False)
        forecasts = np.full(len(series), np.nan)
        for chunk in span.chunks():
            forecasts[chunk.origins] = self.predict(chunk)[:, step - 1]
        return forecasts

    def _latest_window(self, series: Series) -> Span:
        span = self.layout.span(series, len(series), with_targets=False)
        if len(span):
            return span
        need = f"The model needs the last {self.layout.window:,} values"
        if len(series) < self.layout.window:
            raise ForestepError(f"{need}, but {series.name} has {len(series):,}.")
        gaps = np.flatnonzero(series.breaks)
        if len(gaps) and gaps[-1] > len(series) - self.layout.window:
            raise ForestepError(
                f"{need}, but a long gap lies before {series.label(int(gaps[-1]))}. "
                "To fill it with the value before, raise --max-gap."
            )
        raise ForestepError(f"{need}, but a covariate begins later than that.")

    def forecast(self, series: Series, level: float = 0.9, held: float | None = None) -> Forecast:
        """The next values, within intervals that hold the truth with probability `level`.

        `held` is the decision now in force; by default, the one that covers the last value.
        """
        from forestep.forecast.models.forecast_table import (
            future_table,  # polars is slow to import.
        )

        require_series(series)
        layout, latest = self.layout, self._latest_window(series)
        history = layout.span(series)
        values = self.predict(latest)
        recent = history[-memory(layout.horizon) :]
        past = Hindcast.run(self.forecaster.predict, recent, self.name)
        width = self.calibration.half_widths(latest, past, level)[0]
        never_negative = layout.never_negative and series.values[-layout.window :].min() >= 0
        lower = np.maximum(values[0] - width, 0 if never_negative else -np.inf)
        table = future_table(series, values[0], lower, values[0] + width)
        diagnostics, scores = self.evaluation.get("diagnostics", {}), None
        unseen = history[history.origins >= self.seen.first_unseen(series) - 1]
        if len(unseen) >= LEAST_WINDOWS:
            trial = Hindcast.run(self.forecaster.predict, unseen[-_MOST_MONITORED:], self.name)
            diagnostics = diagnose(trial, self.inputs, self.errors)
            scores = trial.scores() | {"coverage": self.calibration.coverage(trial, level)}
        return Forecast(table, level, diagnostics, scores, self._decide(latest, values, held))

    def _decide(self, latest: Span, forecast: Floats, held: float | None) -> float | None:
        if self.decider is None:
            if held is not None:
                raise ForestepError("This model makes no decisions: it was trained with no cost.")
            return None
        choices = self.decider.choices
        outlook = Outlook.of(latest, forecast, choices)
        before = choices.covering(outlook.latest[0, -1:]) if held is None else np.array([held])
        if not np.isfinite(before) or choices.nearest(before) != before:
            raise ForestepError(f"{held:g} cannot be held: the decisions are {choices}.")
        return float(self.decider.decide(outlook, 0, before, self.act)[0])

    def save(self, path: StrPath) -> None:
        """Write a safetensors file."""
        with blame(self.name):
            state = self.forecaster.state()
        parts = {name: vars(getattr(self, name)) for name in ("calibration", "inputs", "errors")}
        Checkpoint(
            _KIND,
            nest(forecaster=state, **parts),
            settings=self.forecaster.params,
            schema=[self.layout.column, *self.layout.covariates],
            scaler=asdict(self.layout),
            info={
                "plugin": self.name,
                "seen": asdict(self.seen),
                "decider": self.decider and asdict(self.decider),
                "evaluation": self.evaluation,
            },
        ).save(path)

    @classmethod
    def load(
        cls, path: StrPath, plugin: str | type[Forecaster] | None = None, /, **params: Any
    ) -> Self:
        """Read a model. One whose class is not installed needs it, or its file, as `plugin`.

        `params` replace saved parameters, for training on.
        """
        saved = Checkpoint.load(path, _KIND)
        with saved.reading():
            name, tensors, decider = str(saved.info["plugin"]), saved.tensors, saved.info["decider"]
            # A model file must never choose the code that runs, beyond the installed plugins.
            if plugin is None and (
                registry.is_file_reference(name) or name not in registry.installed().names(_KIND)
            ):
                raise ForestepError(
                    f"{path} was made by {name}, which is no installed plugin. Install it, or "
                    "name its code with --plugin file.py:Class."
                )
            chosen = plugin or name
            kind = registry.load(_KIND, chosen) if isinstance(chosen, str) else chosen
            if plugin and plugin_name(kind) != name:
                raise ForestepError(f"{path} was made by {name}, not by {plugin_name(kind)}.")
            layout = Layout.from_dict(saved.scaler)
            forecaster = kind(**saved.settings)
            forecaster.restore(unnest(tensors, "forecaster"), layout)
            calibration = Calibration(**unnest(tensors, "calibration"))
            trial = np.shape(forecaster.predict(layout.blank())), calibration.by_step.shape
            if trial != ((1, layout.horizon), (layout.horizon,)):
                raise ValueError("its arrays do not fit its horizon")
            return cls(
                name,
                _with_params(forecaster, params, layout) if params else forecaster,
                layout,
                calibration,
                Distribution(**unnest(tensors, "inputs")),
                Distribution(**unnest(tensors, "errors")),
                Seen(**saved.info["seen"]),
                decider and Decider.from_dict(decider),
                saved.info["evaluation"],
            )
