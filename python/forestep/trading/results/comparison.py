"""`compare`: several results side by side."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from forestep.errors import ForestepError
from forestep.notes import printable
from forestep.trading.analysis.time_table import TimeTable
from forestep.trading.results import notebook, summary
from forestep.trading.results.result import Result


class Comparison:
    """Several results by name. It prints as a table, draws itself in a notebook and has a report."""

    def __init__(self, results: Mapping[str, Result]) -> None:
        self.results = dict(results)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each result: its `name`, its `guard` and every figure of its `stats`."""
        rows = [
            {"name": name, "guard": one.guard} | one.stats for name, one in self.results.items()
        ]
        return pl.DataFrame(rows, infer_schema_length=None).fill_nan(None)

    @cached_property
    def returns(self) -> TimeTable:
        """`time` and a column of returns for each result, null where it has no step."""
        frames = [
            pl.DataFrame(one.returns).rename(
                {"return": "time (result)" if name == "time" else name}
            )
            for name, one in self.results.items()
        ]
        if len({frame.schema["time"] for frame in frames}) > 1:
            frames = [
                frame.with_columns(pl.col("time").cast(pl.Datetime("us"))) for frame in frames
            ]
        return TimeTable(pl.concat(frames, how="align_full").get_columns())

    def correlations(self) -> np.ndarray:
        """The correlation of each two results' returns, on the steps that both have."""
        columns = self.returns.drop("time").to_numpy().T
        matrix = np.full((len(columns),) * 2, np.nan)
        for a, b in itertools.combinations_with_replacement(range(len(columns)), 2):
            pair = columns[[a, b]][:, np.isfinite(columns[[a, b]]).all(axis=0)]
            if pair.shape[1] > 2 and pair.std(axis=1).all():
                matrix[a, b] = matrix[b, a] = np.corrcoef(pair)[0, 1]
        return matrix

    def figure_rows(self) -> list[list[str]]:
        """A header of the names, then a row of text for each figure."""
        results = self.results.values()
        names = dict.fromkeys(name for one in results for name in summary.shown_figures(one))
        rows = [
            [summary.figure_name(name)]
            + [summary.figure_text(name, r.stats[name]) if name in r.stats else "" for r in results]
            for name in names
        ]
        return [["", *self.results], *rows, ["Look-ahead check", *(one.guard for one in results)]]

    def scope(self) -> str:
        """What was traded and when, if that is the same for all."""
        scopes = {summary.scope(one) for one in self.results.values()}
        return scopes.pop() if len(scopes) == 1 else ""

    def remarks(self) -> list[str]:
        """What all share is said once, and the rest under each result's name."""
        own = {name: summary.remarks(one) for name, one in self.results.items()}
        counts = Counter(line for lines in own.values() for line in set(lines))
        lines = [line for line in next(iter(own.values())) if counts[line] == len(own)]
        if not self.scope():
            lines.insert(
                0, "These runs differ in symbols, dates or cash, so compare them with care."
            )
            own = {name: [f"{summary.scope(self.results[name])}.", *own[name]] for name in own}
        for name, remarks in own.items():
            lines += [f"{name}: {line}" for line in remarks if counts[line] < len(own)]
        return lines

    def curves(self) -> list[notebook.Curve]:
        """Each result's growth, in its colour."""
        colours = itertools.cycle(notebook.COLOURS)
        return [one.curve(name, next(colours)) for name, one in self.results.items()]

    def __repr__(self) -> str:
        head = [self.scope(), ""] if self.scope() else []
        lines = [*head, *summary.aligned(self.figure_rows()), "", *self.remarks()]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        title = f"{len(self.results)} results"
        return notebook.display(
            title, self.scope(), self.curves(), self.figure_rows(), self.remarks()
        )


def compare(results: Mapping[str, Result] | Iterable[Result]) -> Comparison:
    """Put results side by side: `compare({"fast": one, "slow": other})`.

    Results in a list are named by their strategy and its parameters.
    """
    if not isinstance(results, Iterable):
        raise ForestepError("compare takes several results, in a list or by name in a dict.")
    listed = list(results.values() if isinstance(results, Mapping) else results)
    if not listed or not all(isinstance(one, Result) for one in listed):
        raise ForestepError("compare takes what backtest returns, in a list or by name in a dict.")
    if isinstance(results, Mapping):
        names = list(map(str, results))
    else:
        kinds = Counter(one.name for one in listed)
        names = [one.name if kinds[one.name] == 1 else summary.title(one) for one in listed]
    counts = Counter(names)
    names = [name + f" #{place}" * (counts[name] > 1) for place, name in enumerate(names, start=1)]
    return Comparison(dict(zip(names, listed, strict=True)))
