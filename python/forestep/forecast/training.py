"""`train` and `forecast`: from a table to a model, or straight to the next values."""

import copy
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, Literal

from forestep import registry
from forestep.errors import ForestepError, require_within
from forestep.files import StrPath
from forestep.forecast.data.future import require_future
from forestep.forecast.data.histories import Stack
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.reading import read_panel
from forestep.forecast.data.schema import Schema
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.data.series import Series
from forestep.forecast.data.splits import NoNewRowsError, Split, TooShortError
from forestep.forecast.data.windows import HORIZON, check_sizes
from forestep.forecast.decisions.agent import DecidingForecaster
from forestep.forecast.decisions.decisions import ProblemLike, problem_of
from forestep.forecast.decisions.training import AgentLike, require_horizon
from forestep.forecast.evaluation.diagnostics import giveaways
from forestep.forecast.evaluation.outlook import checked_quantiles
from forestep.forecast.models.blend import Blend
from forestep.forecast.models.forecast import Forecast
from forestep.forecast.models.forecaster import Forecaster
from forestep.forecast.models.model import Model
from forestep.forecast.models.rewards import ForecastReward, NegativeRmse
from forestep.forecast.models.storage import plugin_name
from forestep.forecast.selection import holdout, rolling
from forestep.forecast.selection.request import Request
from forestep.tables.options import ReadOptions
from forestep.training.driver import Driver, Progress

ForecasterLike = Forecaster | type[Forecaster] | str
BASELINES = ("last-value", "seasonal-naive", "ridge")
_MOST_FORECAST = 50_000_000


def _named(forecaster: ForecasterLike) -> tuple[str, Forecaster]:
    """A forecaster, and the name under which a saved model finds its class again."""
    made: Forecaster = registry.instance("forecaster", forecaster)
    return plugin_name(type(made)), made


def _panel(data: Any) -> Panel:
    if isinstance(data, Series | Panel | Mapping):
        return Panel.of(data)
    return read_panel(data)


def _start(
    forecaster: ForecasterLike | Model, resume: StrPath | None
) -> tuple[str, Forecaster, Model | None]:
    """The forecaster with its name, and the model that it goes on from."""
    if isinstance(forecaster, Model):
        if resume is not None:
            raise ForestepError("Name the model to train on from once: as resume, or as a Model.")
        earlier = forecaster
    else:
        name, made = _named(forecaster)
        if resume is None:
            return name, made, None
        earlier = Model.load(resume, type(made), **made.params if made is forecaster else {})
    if isinstance(earlier.predictor, Blend):
        raise ForestepError(
            f"This model ({earlier.name}) is fitted afresh to all rows, so it has nothing to go on "
            "from. Train it again without resuming."
        )
    return earlier.name, earlier.forecaster, earlier


def _require_reward(name: str, forecaster: Forecaster, reward: ForecastReward) -> None:
    plain = reward.squared_error and reward.clip is None and not reward.direction_bonus
    if not (plain or forecaster.follows_reward):
        raise ForestepError(
            f"{name} has a loss of its own, and would ignore the reward {type(reward).__name__}. "
            "For a quantile, ask the forecast for it with --quantiles. For any other reward, "
            "take an agent such as td3-forecaster."
        )


def train(
    forecaster: ForecasterLike | Model,
    series: Any,
    *,
    window: int | None = None,
    horizon: int | None = None,
    season: int | Sequence[int] | None = None,
    split: str | Sequence[float] | None = None,
    refit: bool = True,
    seconds: float | None = None,
    reward: ForecastReward | type[ForecastReward] | str | None = None,
    cost: ProblemLike | None = None,
    problem: ProblemLike | None = None,
    agent: AgentLike = "auto",
    baselines: Sequence[ForecasterLike] | None = None,
    seed: int = 0,
    seeds: int = 1,
    resume: StrPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Model:
    """Score a forecaster on rows that it has not seen, beside `baselines`, and refit it on all.

    `series` is a series, a panel, a file or a frame. `horizon` is 12 steps unless the series is
    short, and the seasons are found unless `season` gives their lengths.

    A forecaster of windows on one series is scored on the end of a `split`, which is 70%, 10% and
    20% by default. Without `refit` it then stays as it was scored. Any other case is scored on
    rolling origins, and `seconds` limits how many candidates `auto` tries there.

    With a decision `problem` or a `cost`, the model learns decisions too, by rules and by an
    `agent`. Of several `seeds` the best on validation is kept. The work runs on `workers`, a Dask
    `cluster` or any `executor`. A `Model`, or a file named by `resume`, is trained on.
    """
    driver = Driver(seed, seeds, workers, cluster, executor, progress)
    require_within(0, 10**7, seconds=seconds)
    check_sizes(window, horizon)
    if cost and problem:
        raise ForestepError("Give a cost or a problem, not both.")
    name, learner, earlier = _start(forecaster, resume)
    decided = problem_of(chosen) if (chosen := cost or problem) else None
    if earlier and earlier.decisions and not decided:
        raise ForestepError("This model makes decisions: name its cost again to train it on.")
    if agent != "auto" and not decided:
        raise ForestepError("An agent needs a problem or a cost to decide on.")
    earned = registry.instance("forecast-reward", reward or NegativeRmse)
    _require_reward(name, learner, earned)
    finds = season is None and not earlier
    request = Request(
        driver, earned, device, refit, seconds, window, decided, agent, earlier, finds
    )
    panel = earlier.stack(series).panel if earlier else _panel(series)
    longest = max(map(len, panel))
    # A split in three needs more rows for each step than rolling origins do.
    usual = min(HORIZON, longest // (10 if learner.reads_windows else 3))
    ahead = horizon or max(usual, decided.horizon if decided else 1)
    schema = earlier.schema if earlier else Schema.of(panel, ahead, season)
    if earlier and season is not None and find_seasons(panel.series, season) != schema.seasons:
        raise ForestepError("A resumed model keeps its seasons. For others, train a new one.")
    if decided:
        require_horizon(decided, schema.horizon)
        if isinstance(learner := copy.deepcopy(learner), DecidingForecaster):
            learner.expect(decided)
    if len(panel) * schema.horizon > _MOST_FORECAST:
        raise ForestepError(f"The series times the horizon may be at most {_MOST_FORECAST:,}.")
    said = giveaways(panel)
    if not (horizon or earlier) and ahead < HORIZON:
        said.append(f"The series is short, so the horizon is {ahead}.")

    model = None
    if len(panel) == 1 and learner.reads_windows:
        rivals = dict(map(_named, BASELINES if baselines is None else baselines))
        model = _on_windows(name, learner, rivals, panel, schema, request, horizon, split)
    if model is None:
        if split or not refit:
            raise ForestepError(
                f"Here {name} is scored on rolling origins and then refitted, so it takes no split "
                "and no --no-refit. To hold rows back, leave them out with --until."
            )
        if window and not learner.reads_windows:
            raise ForestepError(f"{name} reads whole histories, so it takes no window.")
        rivals = dict(map(_named, baselines or ()))
        model = rolling.train(name, learner, rivals, panel, schema, request)
        model.trained_on = model.trained_on and (panel, *model.trained_on[1:])
    model.evaluation["notes"] += said
    return model


def _on_windows(
    name: str,
    forecaster: Forecaster,
    rivals: Mapping[str, Forecaster],
    panel: Panel,
    schema: Schema,
    request: Request,
    horizon: int | None,
    split: str | Sequence[float] | None,
) -> Model | None:
    """The model from a split in three, or None where the series is too short for one."""
    series, earlier = panel.series[0], request.earlier
    if request.seconds is not None:
        raise ForestepError(f"--seconds limits auto. The work of {name} is set by its parameters.")
    if others := [rival for rival, one in rivals.items() if not one.reads_windows]:
        raise ForestepError(
            f"{others[0]} reads no windows, so it is no baseline for {name}. Compare them with auto."
        )
    start = (earlier.layout, next(iter(earlier.seen.values()))) if earlier else None
    seasons = None if request.finds_seasons else schema.seasons
    try:
        parts = Split.of(series, request.window, horizon or schema.horizon, split, start, seasons)
    except NoNewRowsError:
        assert earlier
        if not request.refit:
            raise
        return holdout.train_on(earlier, Stack(panel, schema), request)
    except TooShortError:
        if split or request.window or earlier or not request.refit:
            raise
        return None
    if request.finds_seasons:
        schema = replace(schema, seasons=parts.train.layout.seasons)
    stack = Stack(panel, schema)
    return holdout.train(name, forecaster, rivals, stack, parts, request)


def forecast(
    data: Any,
    horizon: int | None = None,
    *,
    column: str | Sequence[str] | None = None,
    id: str | Sequence[str] | None = None,
    future: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
    categories: str | Sequence[str] = (),
    holidays: str | None = None,
    missing: Literal["fill", "zero"] | None = None,
    options: ReadOptions | None = None,
    level: float = 0.9,
    quantiles: Sequence[float] = (),
    forecaster: ForecasterLike = "auto",
    season: int | Sequence[int] | None = None,
    seconds: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Forecast:
    """Choose a model, fit it and forecast the next `horizon` steps of every series, in one call.

    `data` is a file, a pandas or polars frame, a series or a panel. The settings from `column` to
    `options` say how to read it, as for `read_panel`, and those from `season` on are `train`'s.
    The result's `table` has the forecast, an interval at `level`, and the `quantiles`.
    """
    checked_quantiles(level, quantiles)
    reading: dict[str, Any] = {
        "column": column,
        "id": id,
        "future": future,
        "covariates": covariates,
        "categories": categories,
        "holidays": holidays,
        "missing": missing,
        "options": options,
    }
    if isinstance(data, Series | Panel | Mapping):
        if given := [name for name, value in reading.items() if value]:
            raise ForestepError(f"{given[0]} says how to read a table, and this one has been read.")
        panel = Panel.of(data)
    else:
        panel = read_panel(data, **reading)
    for series in panel if horizon else ():
        require_future(series, horizon or 0)
    model = train(
        forecaster,
        panel,
        horizon=horizon,
        season=season,
        seconds=seconds,
        seed=seed,
        workers=workers,
        cluster=cluster,
        executor=executor,
        progress=progress,
    )
    return model.forecast(panel, level, quantiles=quantiles)
