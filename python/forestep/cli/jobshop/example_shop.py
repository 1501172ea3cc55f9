"""`forestep example-shop`."""

from pathlib import Path
from typing import Any

from forestep.cli.common import flags
from forestep.errors import ForestepError
from forestep.jobshop.factories import example_factory


def command(*, out: Path = Path("shop.xlsx"), json: flags.Json = False) -> dict[str, Any]:
    """Write the filled-in tables of a small factory, to start your own from.

    Parameters
    ----------
    out
        A new workbook (.xlsx), or a new folder for CSV files.
    """
    if out.suffix.lower() not in (".xlsx", ""):
        raise ForestepError(f"Cannot write {out}: the example is a workbook (.xlsx) or a folder.")
    if out.is_file():  # It may well be the example with a planner's own rows in it.
        raise ForestepError(
            f"Cannot write {out}: it exists. Remove it, or name another with --out."
        )
    factory = example_factory()
    factory.write(out)
    tables = list(factory.frames())
    if not json:
        print(f"Wrote {out}, with the tables {', '.join(tables)}. Plan it with:")
        print(f"forestep schedule {out} --out plan.xlsx --report plan.html")
    return {"file": out, "tables": tables}
