"""`forestep train` for a forecaster."""

from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table
from forestep.cli.common.train_flags import TrainFlags
from forestep.cli.forecast.series_flags import SeriesFlags
from forestep.errors import ForestepError
from forestep.forecast import Model, train
from forestep.forecast.evaluation import summary
from forestep.forecast.training import BASELINES
from forestep.params import parse_assignments


def _baselines(text: str, own: str) -> list[str]:
    if text == "all":
        names = registry.installed().names("forecaster")
        return [name for name in names if name != own and not name.endswith("-forecaster")]
    return [] if text == "none" else flags.listed(text)


def command(
    name: str,
    series: flags.SeriesFile = None,
    /,
    *,
    window: int | None = None,
    horizon: int | None = None,
    split: flags.Split[str | None] = None,
    covariates: str | None = None,
    out: flags.ModelOut = None,
    params: flags.Params = (),
    reward: str = "rmse",
    reward_param: flags.Repeated = (),
    cost: str | None = None,
    cost_param: flags.Repeated = (),
    baselines: str = ",".join(BASELINES),
    report: flags.Report = None,
    json: flags.Json = False,
    running: TrainFlags = TrainFlags(),
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Train a forecaster, and score it beside baselines on rows that it never saw.

    The split is 0.7,0.1,0.2 unless it is given.

    Parameters
    ----------
    name
        A forecaster plugin's name, or file.py:Class.
    window
        How many past values the model sees: 48, or fewer on a short series.
    horizon
        How many values it forecasts: 12, or fewer on a short series.
    covariates
        Other columns whose past the model sees, separated by commas.
    reward
        A forecast-reward plugin: rmse, mse, log-error or your own.
    reward_param
        A parameter of the reward as name=value, such as direction_bonus=0.1 or clip=3.
    cost
        A cost plugin, such as servers. The model then learns decisions as well.
    cost_param
        A parameter of the cost as name=value.
    baselines
        Forecasters to score on the same windows, separated by commas; or all, or none.
    """
    values, rivals = parse_assignments(params), _baselines(baselines, name)
    resume = running.resume
    inputs = [name, reward, cost, baselines, *params, *reward_param, *cost_param, series, resume]
    outputs.check(inputs, model=out, report=report)
    if cost_param and not cost:
        raise ForestepError("--cost-param needs a --cost.")
    earlier = Model.load(resume, name, **values) if resume else None
    forecaster = earlier or registry.create("forecaster", name, **values)
    paid = registry.create("forecast-reward", reward, **parse_assignments(reward_param))
    priced = registry.create("cost", cost, **parse_assignments(cost_param)) if cost else None
    history = reading.load(series, earlier, flags.listed(covariates or ""))
    with running.keywords() as shared:
        model = train(
            forecaster,
            history,
            window=window,
            horizon=horizon,
            split=split,
            reward=paid,
            cost=priced,
            baselines=rivals,
            **shared | {"resume": None},
        )
    if out:
        model.save(out)
    note(*model.evaluation["notes"][len(history.notes) :])
    if not json:
        for grid in summary.grids(model.evaluation):
            print(f"\n{grid.title}")
            print_table(grid.header, grid.rows)
        print()
    note(*summary.cautions(model.evaluation))
    outputs.finish_training(model, report, out, series=history)
    return {"model": out, **model.evaluation}
