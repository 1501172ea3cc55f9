"""`forestep generate-shop`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags, outputs
from forestep.errors import ForestepError, unknown
from forestep.jobshop import write_shop
from forestep.jobshop.factories import random_factory
from forestep.jobshop.generate import GENERATORS
from forestep.params import function_parameters, parse_assignments


def command(
    *,
    out: Path,
    kind: str = "general",
    params: flags.Assignments = (),
    seed: flags.Seed = 0,
    json: flags.Json = False,
) -> dict[str, Any]:
    """Write a seeded synthetic shop.

    Parameters
    ----------
    out
        Write the shop here: .xlsx, a new folder, .fjs for FJSPLIB, or a table, beside which
        changeovers and closed periods then go.
    kind
        general, loaded, luo, or factory for one with every feature.
    params
        A setting of the shop, such as orders=50, due_factor=2 or families=4.
    """
    if kind not in GENERATORS:
        raise ForestepError(unknown("kind of shop", kind, GENERATORS))
    declared = dict(function_parameters(GENERATORS[kind]))
    del declared["seed"]
    settings = {}
    for name, value in parse_assignments(params).items():
        if name not in declared:
            raise ForestepError(unknown(f"parameter of a {kind} shop", name, declared))
        settings[name] = declared[name].convert(value)
    outputs.check([], None if out.is_dir() else out)
    if kind == "factory":  # Its routings and shifts are kept as tables, and not written out.
        factory = random_factory(seed, **settings)
        shop, files = factory.build(), {"orders": out}
        factory.write(out)
    else:
        shop = GENERATORS[kind](seed, **settings)
        files = write_shop(shop, out)
    sizes = {"orders": shop.orders, "operations": shop.operations, "machines": shop.machines}
    if not json:
        beside = "".join(f" --{role} {path}" for role, path in files.items() if role != "orders")
        print(f"Wrote {shop.size_text()}. Plan them with:\nforestep schedule {out}{beside}")
    return {**sizes, "files": files}
