"""`forestep train` for strategies that learn."""

from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table
from forestep.cli.common.train_flags import TrainFlags
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.params import parse_assignments
from forestep.trading.learning import summary as words
from forestep.trading.learning.training import StrategyTraining, train


def _print_curve(training: StrategyTraining) -> None:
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
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    out: flags.ModelOut = None,
    params: flags.Params = (),
    split: flags.Split[str] = "0.6,0.2,0.2",
    report: flags.Report = None,
    json: flags.Json = False,
    running: TrainFlags = TrainFlags(),
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Train a strategy that learns, choose on validation bars, and test it on later ones."""
    values = parse_assignments(params)
    outputs.check(
        [name, *params, running.resume, *reading.inputs(bars), *broker.inputs()],
        model=out,
        report=report,
    )
    strategy = registry.create("strategy", name, **values)
    prices = reading.load(bars)
    with running.keywords() as shared:
        training = train(strategy, prices, split=split, **shared, **broker.keywords(reading))
    if out:
        training.save(out)
    if json:
        note(*words.remarks(training))
    else:
        print(*words.span_lines(training), "", sep="\n")
        _print_curve(training)
        print_table(("Test", *words.header(training)[1:]), words.test_rows(training))
        print("", training.verdict, *words.remarks(training), sep="\n")
    outputs.finish_training(training, report, out)
    return {"model": out, **training.summary()}
