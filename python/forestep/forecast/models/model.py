"""A trained forecaster with all that it needs to be saved, loaded and used."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from forestep.checkpoint import Checkpoint, nest, unnest
from forestep.errors import ForestepError, blame
from forestep.files import StrPath
from forestep.forecast.arrays import Floats, Rows
from forestep.forecast.data.future import require_future, source_columns
from forestep.forecast.data.histories import Histories, Stack
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.reading import Names, read_panel
from forestep.forecast.data.schema import Schema, saved_fields
from forestep.forecast.data.seen import Seen
from forestep.forecast.data.series import MAX_GAP, Series, require_series
from forestep.forecast.data.windows import Layout, Span
from forestep.forecast.decisions.decisions import Decisions
from forestep.forecast.decisions.states import states_of
from forestep.forecast.evaluation import diagnostics
from forestep.forecast.evaluation.first_intervals import Calibration
from forestep.forecast.evaluation.outlook import Outlook, checked_quantiles
from forestep.forecast.evaluation.scores import Hindcast
from forestep.forecast.evaluation.spread import Spread
from forestep.forecast.models import format_1, storage
from forestep.forecast.models.blend import Blend
from forestep.forecast.models.forecast import Forecast
from forestep.forecast.models.forecaster import Forecaster, predict_span
from forestep.forecast.models.windowed import Fitted
from forestep.tables import ReadOptions

_MOST_MONITORED, _MOST_BLENDS_MONITORED = 10_000, 100


@dataclass
class Model:
    """What `train` returns. `evaluation` holds its scores, as `forestep train --json` prints them."""

    name: str
    schema: Schema
    predictor: Fitted | Blend
    """One forecaster of windows for one series, or a blend for a panel."""
    spread: Spread | Calibration
    seen: Mapping[str | None, Seen]
    """By the series' id."""
    monitor: diagnostics.Monitor | None = None
    decisions: Decisions | None = None
    evaluation: dict[str, Any] = field(default_factory=dict, repr=False)
    trained_on: tuple[Panel, Histories, Floats] | None = field(default=None, repr=False)
    """The panel of a model that is fresh from training, and the forecast that was made on it."""

    def __repr__(self) -> str:
        return f"<Model {self.name} of {self.schema.column}: {self.schema.horizon} steps ahead>"

    @property
    def _fitted(self) -> Fitted:
        if isinstance(self.predictor, Blend):
            raise ForestepError(
                f"This model ({self.name}) reads whole histories. What you ask needs one that "
                "reads windows of a single series, such as ridge."
            )
        return self.predictor

    @property
    def forecaster(self) -> Forecaster:
        """The trained plugin of a model that reads windows."""
        return self._fitted.forecaster

    @property
    def layout(self) -> Layout:
        """Its window, horizon and scaler."""
        return self._fitted.layout

    def predict(self, span: Span) -> Floats:
        """The forecast from each window of a span, in the user's units."""
        return predict_span(self.forecaster.predict, span, self.name)

    def first_unseen(self, series: Series) -> int:
        """The first row of a series that the model has not learnt from."""
        seen = self.seen.get(series.id) or max(self.seen.values(), key=lambda one: one.until or 0)
        return seen.first_unseen(series)

    def rolling(self, series: Series, step: int = 1) -> Floats:
        """At each row, the forecast for `step` rows later, made from that row and earlier ones.

        It is NaN where the window is incomplete, and where the model has learnt from later rows.
        """
        require_series(series)
        if not 1 <= step <= self.layout.horizon:
            raise ForestepError(f"step must be within 1 to {self.layout.horizon}, not {step}.")
        span = self.layout.span(series, self.first_unseen(series), with_targets=False)
        forecasts = np.full(len(series), np.nan)
        for chunk in span.chunks():
            forecasts[chunk.origins] = self.predict(chunk)[:, step - 1]
        return forecasts

    def read(
        self,
        source: Any,
        *,
        column: Names | None = None,
        id: Names | None = None,
        future: Names | None = None,
        covariates: Names | None = None,
        categories: Names | None = None,
        holidays: str | None = None,
        missing: Literal["fill", "zero"] | None = None,
        max_gap: int = MAX_GAP,
        options: ReadOptions | None = None,
    ) -> Panel:
        """The series of a file or a frame, with the columns that the model was trained on.

        The settings are those of `read_panel`. Any that is given replaces the model's own.
        """
        schema = self.schema
        return read_panel(
            source,
            column or schema.sources,
            id=id or schema.id_columns,
            future=future or source_columns(schema.given_ahead),
            covariates=covariates or schema.covariates,
            categories=categories or source_columns(schema.categories),
            holidays=holidays,
            missing=missing or schema.missing,
            max_gap=max_gap,
            options=options,
            clock=schema.clock,
        )

    def stack(self, data: Any) -> Stack:
        """A series, a panel or a table, checked and laid out for this model."""
        panel = Panel.of(data) if isinstance(data, Series | Panel | Mapping) else self.read(data)
        if isinstance(self.predictor, Fitted) and len(panel) > 1:
            raise ForestepError(
                f"The model was trained on one series, but the table holds {len(panel):,}. "
                "Train it on this table."
            )
        return Stack.checked(panel, self.schema, bridge=isinstance(self.predictor, Blend))

    def outlook(self, series: Series, start: int = 0) -> Outlook:
        """The forecast from every row of a series from `start` on, with its distribution.

        Those before `first_unseen` come from a model that has learnt their outcome.
        """
        require_series(series)
        stack = self.stack(series)
        origins = np.arange(start, stack.lengths[0])
        if isinstance(self.predictor, Fitted):
            origins = self.layout.span(stack.panel.series[0], start + 1, with_targets=False).origins
        return self.outlook_at(stack.at(0 * origins, origins))

    def outlook_at(self, histories: Histories) -> Outlook:
        """The forecasts from some histories of a `stack`, with their distribution."""
        if isinstance(self.predictor, Blend):
            forecast = self.predictor.forecast(histories)
            if np.isnan(forecast).any():
                raise ForestepError(f"{self.name} gave no forecast for some of the series.")
        else:
            span = self.layout.span(histories._stack.panel.series[0], with_targets=False)
            span = span[np.searchsorted(span.origins, histories.origins)]
            forecast = self.predict(span)
            if isinstance(self.spread, Calibration):
                return self.spread.outlook(histories, span, forecast, self.forecaster.predict)
        assert isinstance(self.spread, Spread)
        return self.spread.outlook(histories, forecast)

    def forecast(
        self,
        data: Any,
        level: float = 0.9,
        held: float | None = None,
        *,
        quantiles: Sequence[float] = (),
        state: Any = None,
    ) -> Forecast:
        """The next values, within intervals that hold the truth with probability `level`.

        `data` is a series, a panel, a file or a frame. For a model that makes decisions, `state`
        is today's: numbers by name, or a table with a row for each series. `held` is short for a
        cost's state.
        """
        wanted = checked_quantiles(level, quantiles)
        if held is not None and state is not None:
            raise ForestepError("Give today's state once: as held, or as state.")
        fresh = self.trained_on if self.trained_on and data is self.trained_on[0] else None
        stack = fresh[1]._stack if fresh else self.stack(data)
        for series in stack.panel:
            require_future(series, self.schema.horizon)
        latest, notes = stack.latest(), []
        if isinstance(self.predictor, Fitted):
            self.layout.require_latest(stack.panel.series[0])
        elif self.predictor.misaligned(latest):
            notes.append(
                "The series ends at another time of day than in training, so parts of the model "
                "were fitted again to these rows."
            )
        if fresh and isinstance(self.spread, Spread):
            outlook = self.spread.outlook(latest, fresh[2])
        else:
            outlook = self.outlook_at(latest)
        if isinstance(self.predictor, Blend):
            notes += diagnostics.jump_notes(stack)
        found, scores = self._monitored(stack, level)
        decisions = self._decide(outlook, state if held is None else {"held": held})
        return Forecast(
            stack.panel,
            outlook,
            level,
            wanted,
            self.evaluation,
            found,
            scores,
            decisions,
            tuple(notes),
        )

    def _unseen(self, stack: Stack) -> Histories:
        """Origins whose whole horizon has come since training."""
        horizon = self.schema.horizon
        firsts = np.array([self.first_unseen(series) for series in stack.panel])
        if isinstance(self.predictor, Fitted):
            origins: Rows = self.layout.span(stack.panel.series[0], int(firsts[0])).origins
            return stack.at(0 * origins, origins)[-_MOST_MONITORED:]
        counts = (stack.lengths - horizon + 1 - np.maximum(firsts, stack.lengths // 2)).clip(
            0, 2_000
        )
        series = np.repeat(np.arange(len(counts)), counts)
        origins = (
            stack.lengths[series] - horizon - (counts.cumsum()[series] - np.arange(len(series)))
        )
        unseen = stack.at(series, origins)
        if self.predictor.phase is not None and stack.phase is not None:
            unseen = unseen[stack.phase[unseen._rows] == self.predictor.phase]
        return unseen[:: len(unseen) // _MOST_BLENDS_MONITORED + 1]

    def _monitored(
        self, stack: Stack, level: float
    ) -> tuple[dict[str, Any], dict[str, Any] | None]:
        unseen, found = self._unseen(stack), self.evaluation.get("diagnostics", {})
        if len(unseen) < (diagnostics.LEAST_WINDOWS if self.monitor else 5):
            return found, None
        outlook = self.outlook_at(unseen)
        naive = np.nan_to_num(unseen.movement(int(stack.lengths.max()))).clip(min=1e-300)
        deviation = self.layout.deviations[0] if self.monitor else np.nan
        hindcast = Hindcast(
            outlook.forecast, outlook.actual(), unseen.values(1)[:, 0], naive, deviation
        )
        if self.monitor:
            found = diagnostics.diagnose(hindcast) | self.monitor.drifts(hindcast)
        else:
            found = found | {"error_drift": diagnostics.missed_intervals(outlook)}
        return found, hindcast.scores() | {"coverage": outlook.coverage(level)}

    def _decide(self, outlook: Outlook, state: Any) -> dict[str | None, float]:
        if self.decisions is None:
            if state is not None:
                raise ForestepError("This model makes no decisions: it was trained with no cost.")
            return {}
        ids = outlook.histories._stack.panel.ids
        states = states_of(state, self.decisions.state_names(), ids)
        decided = self.decisions.decide([outlook[at : at + 1] for at in range(len(ids))], states)
        return dict(zip(ids, decided, strict=True)) if decided else {}

    def save(self, path: StrPath) -> None:
        """Write a safetensors file."""
        schema = self.schema
        saved = Checkpoint(
            storage.KIND, {}, schema=[schema.column, *schema.covariates, *schema.known]
        )
        if isinstance(self.predictor, Blend):
            saved.info["blend"], saved.tensors = storage.blend_state(self.predictor)
        else:
            with blame(self.name):
                saved.tensors = nest(forecaster=self.forecaster.state())
            saved.settings, saved.scaler = self.forecaster.params, asdict(self.layout)
        if isinstance(self.spread, Spread):
            saved.info["spread"], arrays = self.spread.state()
            saved.tensors |= nest(spread=arrays)
        else:
            saved.tensors |= nest(calibration=vars(self.spread))
        if self.monitor:
            saved.tensors |= nest(**{name: vars(part) for name, part in vars(self.monitor).items()})
        if self.decisions:
            saved.info["decisions"], arrays = self.decisions.save()
            saved.tensors |= nest(decisions=arrays)
        saved.info |= {
            "plugin": self.name,
            "inputs": asdict(schema),
            "seen_by_id": [[id, *vars(seen).values()] for id, seen in self.seen.items()],
            "evaluation": self.evaluation,
        }
        saved.save(path)

    @classmethod
    def load(
        cls, path: StrPath, plugin: storage.Given = None, /, *, problem: Any = None, **params: Any
    ) -> Self:
        """Read a model. One whose class is not installed needs it, or its file, as `plugin`.

        The same goes for its decision `problem`. `params` replace saved parameters, for training on.
        """
        saved = Checkpoint.load(path, storage.KIND)
        with saved.reading():
            info, tensors, name = saved.info, saved.tensors, str(saved.info["plugin"])
            if "inputs" not in info:
                format_1.require_sound(saved)
            predictor: Fitted | Blend
            if "blend" in info:
                schema, monitor = Schema(**saved_fields(info["inputs"])), None
                predictor = storage.restored_blend(saved, schema, plugin)
            else:
                layout = Layout(**saved_fields(saved.scaler))
                kind = storage.class_of(saved, name, plugin)
                storage.require_made_by(saved, name, plugin)
                predictor = Fitted(storage.window_forecaster(saved, kind, layout, params), layout)
                schema = (
                    Schema(**saved_fields(info["inputs"])) if "inputs" in info else layout.schema()
                )
                parts = (
                    diagnostics.Distribution(**unnest(tensors, part))
                    for part in ("inputs", "errors")
                )
                monitor = diagnostics.Monitor(*parts)
            spread: Spread | Calibration
            if "spread" in info:
                spread = Spread.restored(info["spread"], unnest(tensors, "spread"))
            else:
                spread = Calibration(**unnest(tensors, "calibration"))
            if spread.by_step.shape != (schema.horizon,):
                raise ValueError("its arrays do not fit its horizon")
            rows = info.get("seen_by_id") or [[None, *vars(Seen(**info["seen"])).values()]]
            model = cls(
                name, schema, predictor, spread, {id: Seen(*rest) for id, *rest in rows}, monitor
            )
            if "decisions" in info:
                model.decisions = Decisions.load(info["decisions"], unnest(tensors, "decisions"))
            elif info.get("decider"):
                model.decisions = Decisions.from_format_1(info, tensors, model.layout)
            if problem and not model.decisions:
                raise ForestepError(f"{path} makes no decisions: it was trained with no problem.")
            if problem and model.decisions:
                model.decisions.with_problem(problem)
            return replace(model, evaluation=info["evaluation"])
