"""`forestep train` for a forecaster."""

from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note
from forestep.cli.common.train_flags import TrainFlags
from forestep.cli.forecast.decision_flags import DecisionFlags
from forestep.cli.forecast.grids import print_grids
from forestep.cli.forecast.series_flags import SeriesFlags, numbers
from forestep.forecast import Model, train
from forestep.forecast.evaluation import summary
from forestep.forecast.training import BASELINES
from forestep.params import parse_assignments

_NETWORKS = ("lstm", "lstm-recursive", "transformer")


def _baselines(text: str | None, own: str) -> list[str] | None:
    if text == "all":
        return [name for name in (*BASELINES, *_NETWORKS) if name != own]
    return None if text is None else [] if text == "none" else flags.listed(text)


def command(
    name: str,
    series: flags.SeriesFile = None,
    /,
    *,
    horizon: int | None = None,
    window: int | None = None,
    season: str | None = None,
    seconds: float | None = None,
    split: flags.Split[str | None] = None,
    refit: Annotated[bool, Parameter(negative="--no-refit")] = True,
    out: flags.ModelOut = None,
    params: flags.Params = (),
    reward: str = "rmse",
    reward_param: flags.Repeated = (),
    baselines: str | None = None,
    report: flags.Report = None,
    json: flags.Json = False,
    running: TrainFlags = TrainFlags(),
    deciding: DecisionFlags = DecisionFlags(),
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Score a forecaster beside baselines on rows that it never saw, and refit it on all rows.

    A forecaster of windows is scored on a split of 0.7,0.1,0.2 unless another is given. The
    others, and any on several series, are scored on rolling origins.

    Parameters
    ----------
    name
        auto, another forecaster plugin's name, or file.py:Class.
    horizon
        How many steps to forecast: 12, or fewer on a short series. A model keeps its own.
    window
        How many past values a forecaster of windows sees. By default they cover the seasons.
    season
        The seasons' lengths in steps, such as 12 or 24,168. By default they are found.
    seconds
        The time limit in seconds: for planning, or for trying forecasters.
    refit
        Learn from all rows once the scores are taken.
    reward
        A forecast-reward plugin: rmse, mse, log-error or your own.
    reward_param
        A parameter of the reward as name=value, such as direction_bonus=0.1 or clip=3.
    baselines
        Forecasters to score on the same rows, separated by commas; or all, or none.
    """
    values, resume = parse_assignments(params), running.resume
    inputs = [name, reward, baselines, *params, *reward_param, *deciding.inputs(), series, resume]
    outputs.check(inputs, model=out, report=report)
    earlier = Model.load(resume, name, **values) if resume else None
    forecaster = earlier or registry.create("forecaster", name, **values)
    paid = registry.create("forecast-reward", reward, **parse_assignments(reward_param))
    decisions = deciding.keywords()
    panel = reading.load(
        series, earlier, wide=not (isinstance(forecaster, Model) or forecaster.reads_windows)
    )
    with running.keywords() as shared:
        del shared["resume"]  # It has been loaded, with the parameters that were given.
        model = train(
            forecaster,
            panel,
            window=window,
            horizon=horizon,
            season=numbers(season, "--season", int) or None,
            split=split,
            refit=refit,
            seconds=seconds,
            reward=paid,
            baselines=_baselines(baselines, name),
            **decisions,
            **shared,
        )
    if out:
        model.save(out)
    note(*(line for line in model.evaluation["notes"] if line not in panel.notes))
    if not json:
        print_grids(summary.grids(model.evaluation))
        print("", *summary.verdict(model.evaluation), sep="\n")
    note(*summary.cautions(model.evaluation))
    outputs.finish_training(model, report, out, series=panel)
    return {"model": out, **model.evaluation}
