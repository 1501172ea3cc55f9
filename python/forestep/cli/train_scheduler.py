"""`forestep train` for schedulers that learn."""

from pathlib import Path
from typing import Any

from forestep import registry
from forestep.cli.console import Json, Params, Report, note, print_table, progress_bar
from forestep.cli.shop_input import ShopFlags
from forestep.files import check_outputs
from forestep.jobshop.training import train
from forestep.params import parse_assignments


def command(
    name: str,
    /,
    *shops: Path,
    out: Path | None = None,
    params: Params = (),
    online: bool = False,
    seed: int = 0,
    seeds: int = 1,
    workers: int = 1,
    device: str = "cpu",
    report: Report = None,
    json: Json = False,
    flags: ShopFlags = ShopFlags(),
) -> dict[str, Any]:
    """Train a scheduler, choose on validation shops, and test it beside the rules on others.

    Parameters
    ----------
    name
        dqn-scheduler, luo-dqn, or file.py:Class.
    shops
        Three or more shop files: the last fifth is the test, and the fifth before it validates.
        Without any, synthetic shops are generated.
    out
        Save the model here, as MODEL.safetensors.
    online
        Plan the given shops with each order unknown until its release.
    seed
        The first seed.
    seeds
        Train with this many seeds, and save the one that validates best.
    workers
        Threads for simulation. The result does not depend on it.
    device
        cpu, a GPU such as cuda:0, or auto for a GPU where there is one.
    """
    values = parse_assignments(params)
    inputs = [*shops, flags.changeovers, flags.closed, *registry.source_files(name, values)]
    check_outputs([out, report], inputs)
    if flags.objective and not shops:
        values["objective"] = flags.objective
    scheduler = registry.create("scheduler", name, **values)
    own = [flags.load(path) for path in shops]
    if not own:
        note("No shops were given: training, validation and test shops are synthetic.")
    with progress_bar("Training") as progress:
        training = train(
            scheduler,
            own,
            online=online,
            seed=seed,
            seeds=seeds,
            workers=workers,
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
    note(f"Wrote {out}" if out else "The model was not saved: give --out MODEL.safetensors.")
    if report:
        from forestep.report.scheduler_training import write_report

        write_report(training, report)
        note(f"Wrote {report}")
    return {"model": out, **training.summary()}
