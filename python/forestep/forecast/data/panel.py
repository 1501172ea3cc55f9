"""Several series that share a step and their columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from forestep.errors import ForestepError, unknown
from forestep.forecast.data.series import Series


@dataclass(frozen=True, repr=False)
class Panel:
    """One series or many, each with its own start and end. `read_panel` makes one from a table.

    Iterating gives the series, and `panel["A"]` the one with that id.
    """

    series: tuple[Series, ...]
    id_columns: tuple[str, ...] = ()
    """The columns of a long table that name the series."""
    notes: tuple[str, ...] = ()
    sources: tuple[str, ...] | None = None
    """The columns that the values came from, where these are not simply `name`."""
    missing: Literal["fill", "zero"] | None = None
    """How steps without a row were read."""
    from_pandas: bool = False
    numbered: bool = False
    """Whether the ids came from a frame as integers."""

    @classmethod
    def of(cls, data: "Panel | Series | Mapping[str, Series] | Iterable[Series]") -> "Panel":
        """A panel of one series, of several by id, or of several that carry their ids."""
        if isinstance(data, Panel):
            return data
        if isinstance(data, Series):
            return cls((data,), notes=data.notes)
        given = tuple(data.values() if isinstance(data, Mapping) else data)
        if not given or not all(isinstance(one, Series) for one in given):
            raise ForestepError("A panel holds series from read_series() or make_series().")
        ids = data if isinstance(data, Mapping) else (one.id or one.name for one in given)
        series = tuple(replace(one, id=str(id)) for id, one in zip(ids, given, strict=True))
        if (repeated := Counter(one.id for one in series).most_common(1)[0])[1] > 1:
            raise ForestepError(f"Two series are called {repeated[0]}. Give each its own id.")
        first = series[0]
        for one in series:
            if (one.clock and one.clock.step) != (first.clock and first.clock.step):
                raise ForestepError(f"{one.id} and {first.id} have different time steps.")
            if one.covariates.keys() != first.covariates.keys():
                raise ForestepError(f"{one.id} and {first.id} have different covariates.")
        return cls(series)

    def __len__(self) -> int:
        return len(self.series)

    def __iter__(self) -> Iterator[Series]:
        return iter(self.series)

    def __getitem__(self, id: str) -> Series:
        for one in self.series:
            if one.id == id:
                return one
        raise ForestepError(unknown("series", id, map(str, self.ids)))

    def __repr__(self) -> str:
        return f"<Panel {self.describe()}>"

    @property
    def ids(self) -> list[str | None]:
        """Each series' id. A series that is alone in its table has none."""
        return [one.id for one in self.series]

    @property
    def name(self) -> str:
        """The column that is forecast."""
        return self.series[0].name

    def describe(self) -> str:
        """The number of series, their lengths and their step in one line."""
        first = self.series[0]
        if len(self) == 1:
            return first.describe()
        lengths = sorted({*map(len, self.series)})
        sizes = f"{lengths[0]:,}" + f" to {lengths[-1]:,}" * (len(lengths) > 1)
        step = f", {first.clock} apart" if first.clock else ""
        return f"{self.name}: {len(self):,} series of {sizes} values{step}"

    def between(self, since: str | None = None, until: str | None = None) -> Self:
        """The rows from `since` to the end of `until`. A series with none of them is left out."""
        if len(self) == 1 or (since is None and until is None):
            return replace(self, series=tuple(one.between(since, until) for one in self.series))
        cut = (one[one.rows_between(since, until)] for one in self.series)
        kept = tuple(one for one in cut if len(one))
        if not kept:
            raise ForestepError("No series has rows in that span.")
        lost = len(self) - len(kept)
        said = [f"{lost:,} series have no rows in that span."] * bool(lost)
        return replace(self, series=kept, notes=(*self.notes, *said))

    def without_last(self, rows: int) -> Self:
        """Each series less its last rows, to hold those back. Known columns keep their values."""
        return replace(self, series=tuple(one[: len(one) - rows] for one in self.series))
