"""`forestep train` for schedulers that learn."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.common import flags, outputs
from forestep.cli.common.console import note, print_table, progress_bar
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
    seed: flags.Seed = 0,
    seeds: flags.Seeds = 1,
    workers: flags.Workers = None,
    device: flags.Device = "cpu",
    report: flags.Report = None,
    json: flags.Json = False,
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
    outputs.check([name, *params, *reading.inputs(*shops)], model=out, report=report)
    if reading.objective and not shops:
        values["objective"] = reading.objective
    scheduler = registry.create("scheduler", name, **values)
    own = [reading.load(path) for path in shops]
    if not own:
        reading.refuse_without_shop()
        note("No shops were given: training, validation and test shops are synthetic.")
    with progress_bar("Training") as progress:
        training = train(
            scheduler,
            own,
            online=online,
            seed=seed,
            seeds=seeds,
            workers=1 if workers is None else workers,
            device=device,
            progress=progress,
        )
    if out:
        training.save(out)
    if not json:
        if training.best.stages:
            print(f"Seed {training.seed} on the validation shops; a lower cost is better.\n")
            print_table(*training.stage_table(), left=2)
            print()
        print_table(*training.test_table())
    outputs.finish_training(training, report, out)
    return {"model": out, **training.summary()}
