"""A command's output files: checked before the work, and named after it."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from forestep.cli.common.console import note
from forestep.errors import ForestepError
from forestep.files import check_outputs
from forestep.report import write_report


def _inputs(arguments: Iterable[str | Path | None]) -> Iterator[str | Path]:
    """The paths among the arguments, and the files that text such as `reward=a.py:A` names."""
    for argument in arguments:
        if isinstance(argument, Path):
            yield argument
        elif argument:
            for text in {argument, argument.partition("=")[2], *re.split("[=,;]", argument)}:
                yield from filter(os.path.isfile, (text.strip(), text.rpartition(":")[0]))


def _check_model_path(path: Path) -> None:
    if path.suffix != ".safetensors" and path.is_file() and path.stat().st_size:
        from forestep.checkpoint import Checkpoint

        try:
            Checkpoint.load(path)
        except ForestepError:
            raise ForestepError(
                f"Cannot write {path}: it exists, and is no model. Name a .safetensors file."
            ) from None


def exported(folder: Path | None, format: str) -> list[Path]:
    """The files that --export could replace."""
    if folder is None or not folder.exists():
        return []
    if not folder.is_dir():
        raise ForestepError(f"--export takes a folder, and {folder} is a file.")
    from forestep.trading import Result

    return list(Result.export_paths(folder, format).values())


def check(
    inputs: Iterable[str | Path | None],
    *others: Path | None,
    table: Path | None = None,
    model: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuse an output that cannot be written, or that would replace an input.

    `--report bars.csv`, with the report's own name forgotten, must not replace the bars either.
    """
    check_outputs([table, model, report, *others], _inputs(inputs))
    if report and report.suffix.lower() not in (".html", ".htm", ""):
        raise ForestepError(f"Cannot write {report}: a report is saved as .html.")
    if model:
        _check_model_path(model)
    if table:
        from forestep.tables import check_table_path

        check_table_path(table)


def finish(outcome: object, report: Path | None, *written: Path | None, **details: Any) -> None:
    """Write the outcome's report if one was asked for, and name every file that was written."""
    note(*(f"Wrote {path}" for path in written if path))
    if report:
        write_report(outcome, report, **details)
        note(f"Wrote {report}")


def finish_training(outcome: object, report: Path | None, out: Path | None, **details: Any) -> None:
    """`finish`, with a warning if the model is lost."""
    if not out:
        note("The model was not saved: give --out MODEL.safetensors.")
    finish(outcome, report, out, **details)
