"""`forestep train` for a forecaster."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.console import Json, Params, Report, note, print_table, progress_bar
from forestep.cli.series_input import SeriesFlags, load_series
from forestep.cli.worker_input import WorkerFlags
from forestep.errors import ForestepError
from forestep.files import check_outputs
from forestep.forecast import Model, summary, train
from forestep.forecast.training import BASELINES
from forestep.params import parse_assignments

Assignments = Annotated[tuple[str, ...], Parameter(show_default=False)]


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _baselines(text: str, own: str) -> list[str]:
    if text == "all":
        names = registry.installed().names("forecaster")
        return [name for name in names if name != own and not name.endswith("-forecaster")]
    return [] if text == "none" else _listed(text)


def command(
    name: str,
    series: Path | None = None,
    /,
    *,
    window: int | None = None,
    horizon: int | None = None,
    split: str | None = None,
    covariates: str = "",
    out: Path | None = None,
    params: Params = (),
    reward: str = "rmse",
    reward_param: Assignments = (),
    cost: str | None = None,
    cost_param: Assignments = (),
    baselines: str = ",".join(BASELINES),
    resume: Path | None = None,
    seed: int = 0,
    seeds: int = 1,
    device: str = "cpu",
    report: Report = None,
    json: Json = False,
    team: WorkerFlags = WorkerFlags(),
    reading: SeriesFlags = SeriesFlags(),
) -> dict[str, Any]:
    """Train a forecaster, and score it beside baselines on rows that it never saw.

    Parameters
    ----------
    name
        A forecaster plugin's name, or file.py:Class.
    series
        A table that holds the series. Without one, a synthetic sample is used.
    window
        How many past values the model sees: 48, or fewer on a short series.
    horizon
        How many values it forecasts: 12, or fewer on a short series.
    split
        TRAIN,VALIDATION,TEST as row counts or fractions. The default is 0.7,0.1,0.2.
    covariates
        Other columns whose past the model sees, separated by commas.
    out
        Save the model here, as .safetensors.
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
    resume
        A saved model to go on training.
    seeds
        Train this many models from consecutive seeds, and keep the best on validation.
    device
        Where networks train: cpu, auto, or a device such as cuda.
    """
    values, rivals = parse_assignments(params), _baselines(baselines, name)
    plugins = (name, reward, cost or "", *rivals)
    sources = [file for plugin in plugins for file in registry.source_files(plugin, values)]
    check_outputs([out, report], [series, resume, *sources])
    if cost_param and not cost:
        raise ForestepError("--cost-param needs a --cost.")
    earlier = Model.load(resume, name, **values) if resume else None
    forecaster = earlier or registry.create("forecaster", name, **values)
    paid = registry.create("forecast-reward", reward, **parse_assignments(reward_param))
    priced = registry.create("cost", cost, **parse_assignments(cost_param)) if cost else None
    history = load_series(series, reading, earlier, _listed(covariates))
    note(history.describe(), *history.notes)
    with team.pool() as executor, progress_bar("Training") as progress:
        model = train(
            forecaster,
            history,
            window=window,
            horizon=horizon,
            split=split,
            reward=paid,
            cost=priced,
            baselines=rivals,
            seed=seed,
            seeds=seeds,
            device=device,
            executor=executor,
            progress=progress,
        )
    note(*model.evaluation["notes"][len(history.notes) :])
    if not json:
        for grid in summary.grids(model.evaluation):
            print(f"\n{grid.title}")
            print_table(grid.header, grid.rows)
        print()
    note(*summary.cautions(model.evaluation))
    if out:
        model.save(out)
        note(f"Wrote {out}")
    if report:
        from forestep.report.forecast import write_report

        write_report(model, history, model.forecast(history), report)
        note(f"Wrote {report}")
    return model.evaluation
