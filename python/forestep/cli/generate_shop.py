"""`forestep generate-shop`."""

import inspect
from pathlib import Path
from typing import Any

from forestep.cli.console import Json, Params
from forestep.errors import ForestepError, unknown
from forestep.files import check_outputs
from forestep.jobshop import write_shop
from forestep.jobshop.generate import GENERATORS
from forestep.params import Parameter, parse_assignments


def command(
    *, out: Path, kind: str = "general", params: Params = (), seed: int = 0, json: Json = False
) -> dict[str, Any] | None:
    """Write a seeded synthetic shop, as in `-p orders=50 -p due_factor=2 -p families=4`.

    Parameters
    ----------
    out
        Write the shop here: .fjs for FJSPLIB, or a table. Changeovers and closed periods go beside it.
    kind
        general, loaded or luo.
    seed
        The same seed and parameters always give the same shop.
    """
    if kind not in GENERATORS:
        raise ForestepError(unknown("kind of shop", kind, GENERATORS))
    declared = {
        name: Parameter(name, setting.annotation, setting.default)
        for name, setting in inspect.signature(GENERATORS[kind], eval_str=True).parameters.items()
        if setting.kind is setting.KEYWORD_ONLY
    }
    settings = {}
    for name, value in parse_assignments(params).items():
        if name not in declared:
            raise ForestepError(unknown(f"parameter of a {kind} shop", name, declared))
        settings[name] = declared[name].convert(value)
    check_outputs([out])
    shop = GENERATORS[kind](seed, **settings)
    files = write_shop(shop, out)
    if json:
        return {
            "orders": shop.orders,
            "operations": shop.operations,
            "machines": shop.machines,
            "files": files,
        }
    flags = "".join(f" --{role} {path}" for role, path in files.items() if role != "orders")
    print(
        f"Wrote {shop.orders:,} orders, {shop.operations:,} operations and {shop.machines:,} machines. Plan them with:"
    )
    print(f"forestep schedule {out}{flags}")
    return None
