"""`forestep train` for strategies that learn."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.bar_input import BarFlags, load_bars
from forestep.cli.broker_input import BrokerFlags
from forestep.cli.console import Json, Params, Report, note, print_table, progress_bar
from forestep.cli.worker_input import WorkerFlags
from forestep.files import check_outputs
from forestep.params import parse_assignments
from forestep.trading import training_summary as words
from forestep.trading.training import Training, train


def _print_curve(training: Training) -> None:
    curve = training.best.fit.curve
    if not curve:
        return
    best = max(curve, key=lambda point: point["score"])
    shown = [
        point
        for place, point in enumerate(curve)
        if point is best or place % -(-len(curve) // 11) == 0
    ]
    rows = [
        (
            f"{point['update']:,.0f}",
            f"{point['loss']:.4g}".replace("nan", ""),
            f"{point['score']:.4g}",
            "best" * (point is best),
        )
        for point in shown
    ]
    print_table(("Update", "Loss", "Validation score", ""), rows, left=0)
    print()


def command(
    name: str,
    /,
    *bars: Path,
    out: Path | None = None,
    params: Params = (),
    split: str = "0.6,0.2,0.2",
    seed: int = 0,
    seeds: int = 1,
    resume: Path | None = None,
    device: str = "cpu",
    report: Report = None,
    json: Json = False,
    team: WorkerFlags = WorkerFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Train a strategy, choose on validation bars, and test it after costs on later ones.

    Parameters
    ----------
    name
        A learning strategy, such as dqn-trader, or file.py:Class.
    bars
        Files of one symbol's bars. Without any, a synthetic sample is used.
    out
        Save the model here, as MODEL.safetensors.
    split
        Training, validation and test, in time order: three fractions or bar counts.
    seed
        The first seed.
    seeds
        Train with this many seeds, and save the one that validates best.
    resume
        Train on from this model, with its parameters and scaling.
    device
        cpu, a GPU such as cuda:0, or auto for a GPU where there is one.
    """
    values = parse_assignments([*params, *([f"model={resume}"] if resume else [])])
    check_outputs([out, report], [*bars, *registry.source_files(name, values)])
    strategy = registry.create("strategy", name, **values)
    prices = load_bars(bars, reading)
    with team.pool() as pool, progress_bar("Training") as progress:
        training = train(
            strategy,
            prices,
            split=split,
            seed=seed,
            seeds=seeds,
            device=device,
            executor=pool,
            progress=progress,
            **broker.keywords(),
        )
    if out:
        training.save(out)
    if json:
        note(*words.remarks(training))
    else:
        print(*words.span_lines(training), "", sep="\n")
        _print_curve(training)
        print_table(("Test", *words.HEADER[1:]), words.test_rows(training))
        print("", *words.remarks(training), sep="\n")
    note(f"Wrote {out}" if out else "The model was not saved: give --out MODEL.safetensors.")
    if report:
        from forestep.report.strategy_training import write_report

        write_report(training, report)
        note(f"Wrote {report}")
    return {"model": out, **training.summary()}
