"""`forestep train` for schedulers that learn."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table
from forestep.cli.common.train_flags import TrainFlags
from forestep.cli.jobshop.shop_flags import ShopFlags
from forestep.jobshop.training import train
from forestep.params import parse_assignments


def command(
    name: str,
    /,
    *shops: Path,
    out: flags.ModelOut = None,
    params: flags.Params = (),
    online: flags.Online = False,
    report: flags.Report = None,
    json: flags.Json = False,
    running: TrainFlags = TrainFlags(),
    reading: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Train a scheduler, choose on validation shops, and test it beside the rules on others.

    Parameters
    ----------
    name
        dqn-scheduler, luo-dqn, or file.py:Class.
    shops
        Three or more shop files: the last fifth is the test, and the fifth before it validates.
        Without any, synthetic shops are generated, and --online has no say in them.
    """
    values = parse_assignments(params)
    outputs.check(
        [name, *params, running.resume, *reading.inputs(*shops)], model=out, report=report
    )
    if reading.objective and not shops:
        values["objective"] = reading.objective
    scheduler = registry.create("scheduler", name, **values)
    own = [reading.load(path) for path in shops]
    if not own:
        reading.refuse_without_shop()
        note("No shops were given: training, validation and test shops are synthetic.")
    with running.keywords() as shared:
        training = train(scheduler, own, online=online, **shared)
    if out:
        training.save(out)
    if not json:
        if training.fit.stages:
            print(f"Seed {training.seed} on the validation shops; a lower cost is better.\n")
            print_table(*training.stage_table(), left=2)
            print()
        print_table(*training.test_table())
    outputs.finish_training(training, report, out)
    return {"model": out, **training.summary()}
