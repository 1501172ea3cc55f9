"""A sweep's finished trials in an SQLite file, so that a killed sweep loses and repeats nothing."""

import contextlib
import hashlib
import itertools
import json
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import forestep
from forestep.errors import ForestepError
from forestep.files import StrPath, check_outputs
from forestep.trading.data.bars import Bars
from forestep.trading.execution.market import Market
from forestep.trading.sweeps.fingerprint import fingerprint
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.overfitting import BLOCKS
from forestep.trading.sweeps.recipe import Recipe
from forestep.trading.sweeps.tally import STATUSES, Batch, Row

_APPLICATION = int.from_bytes(b"fstp")
_FORMAT = 2
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {_FORMAT}",
    "CREATE TABLE origin (part TEXT PRIMARY KEY, digest TEXT NOT NULL)",
    "CREATE TABLE trials (params TEXT NOT NULL UNIQUE, stats TEXT, error TEXT, moments BLOB, "
    "guard TEXT, checksum TEXT)",
)


def origin_of(recipe: Recipe, market: Market, benchmark: Bars | None) -> dict[str, str]:
    """Digests of all that a trial's figures depend on, apart from its parameters."""
    state = vars(recipe.base) if recipe.base else {}
    extras = {name: value for name, value in state.items() if name not in recipe.fixed}
    return {
        "other bars": fingerprint((dict(market.universe), benchmark)),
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
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
            yield database
    except sqlite3.Error as error:
        raise ForestepError(f"Cannot use {path} as a saved sweep: {error}.") from error


def _format_of(database: sqlite3.Connection, path: StrPath) -> int:
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION:
        raise ForestepError(f"{path} is not a saved sweep. Choose another path.")
    if version > _FORMAT:
        raise ForestepError(f"{path} was saved by a newer forestep. Upgrade to open it.")
    return int(version)


class SavedTrial(NamedTuple):
    """A row of the file. Format 1 lacks the last two fields."""

    params: str
    stats: str | None
    error: str | None
    moments: bytes | None
    guard: Any = None
    checksum: str | None = None

    def sealed(self) -> "SavedTrial":
        return self._replace(checksum=hashlib.sha256(repr(self[:-1]).encode()).hexdigest()[:16])

    def figures(self) -> dict[str, float]:
        return {name: value + 0 for name, value in json.loads(self.stats or "{}").items()}


def _trials(database: sqlite3.Connection, path: StrPath) -> Iterator[SavedTrial]:
    has_checksums = _format_of(database, path) > 1
    names = ", ".join(SavedTrial._fields[: None if has_checksums else -2])
    for number, fields in enumerate(database.execute(f"SELECT {names} FROM trials ORDER BY rowid")):
        trial = SavedTrial(*fields)
        try:
            if has_checksums:
                intact = trial == trial.sealed()
            else:
                intact = isinstance(json.loads(trial.params) | trial.figures(), dict)
        except (ValueError, TypeError, AttributeError):
            intact = False
        if not intact:
            raise ForestepError(
                f"{path} is damaged: its trial {number + 1} is no longer what was saved. Delete "
                "the file, or choose another path."
            )
        yield trial


def saved_trials(path: StrPath) -> list[SavedTrial]:
    """Each saved trial, in the order in which they finished."""
    if not Path(path).is_file():
        raise ForestepError(f"{path}: no such file.")
    with _connected(path) as database:
        return list(_trials(database, path))


class Store:
    """An open file of trials, which knows them by their parameters."""

    def __init__(
        self,
        database: sqlite3.Connection,
        path: StrPath,
        origin: Mapping[str, str],
        fixed: Mapping[str, Any],
        choices: Choices,
    ) -> None:
        self._database, self._path, self._origin = database, path, origin
        self._fixed, self._choices = dict(fixed), choices

    def _key(self, trial: int) -> str:
        return json.dumps(self._fixed | self._choices[trial], sort_keys=True, default=_describe)

    def refusal(self, cause: str) -> ForestepError:
        return ForestepError(
            f"Cannot resume: {self._path} holds {cause}. Delete it, or choose another path."
        )

    @contextlib.contextmanager
    def claimed(self) -> Iterator[sqlite3.Connection]:
        """A transaction that no other process can enter, on a file that is this sweep's."""
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    database.execute(statement)
            if _format_of(database, self._path) < _FORMAT:
                raise self.refusal("trials that were run with another version of forestep")
            saved = dict(database.execute("SELECT part, digest FROM origin"))
            if not saved:
                database.executemany("INSERT INTO origin VALUES (?, ?)", self._origin.items())
            elif changed := [part for part, own in self._origin.items() if saved.get(part) != own]:
                raise self.refusal(f"trials that were run with {' and '.join(changed)}")
            yield database

    def release(self) -> None:
        """Leave a file without any trial free for another sweep."""
        with contextlib.suppress(ForestepError, sqlite3.Error), self.claimed() as database:
            database.execute("DELETE FROM origin WHERE NOT EXISTS (SELECT 1 FROM trials)")

    def count(self) -> int:
        """How many trials it holds, those of earlier grids included."""
        return int(self._database.execute("SELECT count(*) FROM trials").fetchone()[0])

    def finished(self, guard: bool) -> Iterator[Batch]:
        """The trials of this grid that it holds. With `guard`, those that had none do not count."""
        count = len(self._choices) if self.count() else 0
        places = {self._key(trial): trial for trial in range(count)}
        known = (one for one in _trials(self._database, self._path) if one.params in places)
        while part := list(itertools.islice(known, 2_000)):
            rows = [
                Row(
                    places[one.params],
                    one.figures(),
                    np.frombuffer(one.moments, "<f8").reshape(2, BLOCKS),
                    one.guard,
                )
                for one in part
                if one.moments is not None and not (guard and one.guard == STATUSES[-1])
            ]
            yield Batch.of(rows, {places[one.params]: one.error for one in part if one.error})

    def save(self, batch: Batch) -> None:
        trials = [
            SavedTrial(
                self._key(row.trial),
                json.dumps(row.stats),
                None,
                row.moments.astype("<f8").tobytes(),
                row.guard,
            )
            for row in map(batch.row, range(len(batch.trials)))
        ]
        trials += [SavedTrial(self._key(n), None, error, None) for n, error in batch.errors.items()]
        with self.claimed() as database:
            sealed = map(SavedTrial.sealed, trials)
            database.executemany("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?)", sealed)


@contextlib.contextmanager
def open_store(
    path: StrPath, recipe: Recipe, market: Market, choices: Choices, benchmark: Bars | None
) -> Iterator[Store]:
    """Create the file, or open it if these very bars, settings and code made it."""
    check_outputs([path])
    origin = origin_of(recipe, market, benchmark)
    with _connected(path) as database:
        store = Store(database, path, origin, recipe.fixed, choices)
        with store.claimed():
            pass
        try:
            yield store
        finally:
            store.release()
