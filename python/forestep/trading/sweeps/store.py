"""A sweep's finished trials in an SQLite file, so that a killed sweep loses and repeats nothing."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import forestep
from forestep.errors import ForestepError
from forestep.files import StrPath, atomic_write
from forestep.trading.execution.market import Market
from forestep.trading.sweeps.fingerprint import fingerprint
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.overfitting import BLOCKS
from forestep.trading.sweeps.trials import Batch, Recipe

_APPLICATION = int.from_bytes(b"fstp")
_FORMAT = 1
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {_FORMAT};
    CREATE TABLE origin (part TEXT PRIMARY KEY, digest TEXT NOT NULL);
    CREATE TABLE trials (params TEXT NOT NULL UNIQUE, stats TEXT, error TEXT, moments BLOB);
"""


def origin_of(recipe: Recipe, market: Market) -> dict[str, str]:
    """Digests of all that a trial's figures depend on, apart from its parameters."""
    bars = [(one.adjusted, one.arrays()) for one in market.universe.values()]
    state = vars(recipe.base) if recipe.base else {}
    extras = {name: value for name, value in state.items() if name not in recipe.fixed}
    return {
        "other bars": fingerprint((market.universe.symbols, bars)),
        "other settings": fingerprint((_floats(vars(market.settings)), recipe.engine)),
        "other strategy code": fingerprint((recipe.kind, extras), inside=recipe.kind),
        "another version of forestep": forestep.__version__,
    }


def _floats(value: Any) -> Any:
    """So that cash=100_000 and --cash 100000 are one setting."""
    if isinstance(value, Mapping):
        return {key: _floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, int | float) else value


def _describe(value: object) -> Any:
    """A parameter that JSON cannot hold. A file, such as a model, counts by its content."""
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, Path):
        return f"{value} #{fingerprint(value.read_bytes())}" if value.is_file() else str(value)
    return f"{getattr(value, '__name__', type(value).__name__)} #{fingerprint(value)}"


@contextlib.contextmanager
def _connected(path: StrPath) -> Iterator[sqlite3.Connection]:
    if not Path(path).is_file():
        raise ForestepError(f"{path}: no such file.")
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if application != _APPLICATION:
                raise ForestepError(f"{path} is not a saved sweep. Choose another path.")
            if version > _FORMAT:
                raise ForestepError(f"{path} was saved by a newer forestep. Upgrade to open it.")
            yield database
    except sqlite3.Error as error:
        raise ForestepError(f"Cannot use {path} as a saved sweep: {error}.") from error


def saved_rows(path: StrPath) -> list[tuple[dict[str, Any], dict[str, float], str | None]]:
    """Each saved trial's parameters, figures and error, in the order in which they finished."""
    with _connected(path) as database:
        rows = database.execute("SELECT params, stats, error FROM trials ORDER BY rowid")
        return [
            (json.loads(params), json.loads(stats or "{}"), error) for params, stats, error in rows
        ]


class Store:
    """An open file of trials, which knows them by their parameters."""

    def __init__(
        self, database: sqlite3.Connection, fixed: Mapping[str, Any], choices: Choices
    ) -> None:
        self._database, self._fixed, self._choices = database, dict(fixed), choices

    def _key(self, trial: int) -> str:
        return json.dumps(self._fixed | self._choices[trial], sort_keys=True, default=_describe)

    def count(self) -> int:
        """How many trials it holds, those of earlier grids included."""
        return int(self._database.execute("SELECT count(*) FROM trials").fetchone()[0])

    def finished(self) -> Iterator[Batch]:
        """The trials of this grid that it holds already."""
        places = {
            self._key(trial): trial for trial in range(len(self._choices) if self.count() else 0)
        }
        cursor = self._database.execute("SELECT params, stats, error, moments FROM trials")
        while rows := cursor.fetchmany(2_000):
            known: list[Any] = [(places[key], *rest) for key, *rest in rows if key in places]
            ran = [row for row in known if row[2] is None]
            yield Batch(
                [row[0] for row in ran],
                [json.loads(row[1]) for row in ran],
                np.frombuffer(b"".join(row[3] for row in ran), "<f8").reshape(-1, 2, BLOCKS),
                {row[0]: row[2] for row in known if row[2] is not None},
            )

    def save(self, batch: Batch) -> None:
        rows: list[tuple[Any, ...]] = [
            (
                self._key(trial),
                json.dumps(stats, default=float),
                None,
                moments.astype("<f8").tobytes(),
            )
            for trial, stats, moments in zip(batch.trials, batch.stats, batch.moments, strict=True)
        ]
        rows += [(self._key(trial), None, error, None) for trial, error in batch.errors.items()]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO trials VALUES (?, ?, ?, ?)", rows)


@contextlib.contextmanager
def open_store(path: StrPath, recipe: Recipe, market: Market, choices: Choices) -> Iterator[Store]:
    """Create the file, or open it if these very bars, settings and code made it."""
    origin = origin_of(recipe, market)
    if not Path(path).is_file() or not Path(path).stat().st_size:
        with atomic_write(path) as draft, contextlib.closing(sqlite3.connect(":memory:")) as fresh:
            fresh.executescript(_SCHEMA)
            draft.write_bytes(fresh.serialize())
    with _connected(path) as database:
        store = Store(database, recipe.fixed, choices)
        if not store.count():
            with database:
                database.executemany("INSERT OR REPLACE INTO origin VALUES (?, ?)", origin.items())
        saved = dict(database.execute("SELECT part, digest FROM origin"))
        if changed := [part for part in origin if saved.get(part) != origin[part]]:
            raise ForestepError(
                f"Cannot resume: {path} holds trials that were run with {' and '.join(changed)}. "
                "Delete it, or choose another path."
            )
        yield store
