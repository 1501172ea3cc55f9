"""`forestep inspect`."""

from collections.abc import Mapping
from pathlib import Path

from forestep.cli.common import flags
from forestep.cli.common.console import print_table
from forestep.cli.common.file_facts import DETAILED_SYMBOLS, Facts, file_facts
from forestep.cli.trading.bar_flags import BarFlags


def _print_time(time: Facts) -> None:
    zone = "the file's clock; its UTC offset is known" if time["zoned"] else "no time zone given"
    print(f"Span: {time['first']} to {time['last']} ({zone})")
    print(
        f"Step: {time['step']}"
        + (f", with {time['repeats']:,} repeated stamp(s)" * bool(time["repeats"]))
    )
    weekends = f", {time['weekend_gaps']:,} of them weekends" if time["weekend_gaps"] else ""
    print(f"Gaps: {time['gaps']:,}{weekends}")
    for gap in time["longest_gaps"]:
        print(f"  {gap['length']} from {gap['from']} to {gap['to']}")


def _print_symbols(symbols: Mapping[str, Facts]) -> None:
    detailed = len(symbols) <= DETAILED_SYMBOLS
    if not detailed:
        keys = ("first", "last", "step", "gaps")
        rows = (
            [name, f"{own['bars']:,}", *(own["time"][key] for key in keys)]
            for name, own in symbols.items()
        )
        print_table(["symbol", "bars", *keys], rows)
    for name, own in symbols.items():
        lines = list(own["notes"]) if detailed else []
        lines += [
            f"Odd: {odd['bars']:,} bar(s) with {odd['what']}, the first at {odd['first']}."
            for odd in own["oddities"]
        ]
        if detailed:
            print("", *lines, sep="\n")
            _print_time(own["time"])
        elif lines:
            print(f"{name}: {' '.join(lines)}")


def _print(path: Path, facts: Facts) -> None:
    shape = (
        f", {facts['rows']:,} rows of {facts['column_count']:,} columns" if "rows" in facts else ""
    )
    print(f"{path}: {facts['kind']}{shape}")
    if columns := facts.get("columns"):
        keys = ("name", "role", "kind", "values", "blank")
        print_table(keys, ([column[key] or "" for key in keys] for column in columns), left=4)
    problems = [column["problem"] for column in columns or () if "problem" in column]
    for line in (*facts.get("notes", ()), *problems):
        print(line)
    if facts.get("time"):
        _print_time(facts["time"])
    _print_symbols(facts.get("symbols", {}))


def command(file: Path, /, *, json: flags.Json = False, reading: BarFlags = BarFlags()) -> Facts:
    """Show how a file is read: its columns, span, gaps and oddities.

    Parameters
    ----------
    file
        Bars (a file or a folder), a series, or a shop (a table, a workbook or a folder).
    """
    facts = file_facts(file, reading)
    if not json:
        _print(file, facts)
    return facts
