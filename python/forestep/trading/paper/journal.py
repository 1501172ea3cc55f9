"""The journal of a paper run: one SQLite file, which one process at a time may hold.

It keeps the bars and rates as they were traded, the fills and the events. The account is not stored: a run
that starts again replays the bars, and goes on only if that gives the same fills.
"""

import contextlib
import dataclasses
import itertools
import json
import sqlite3
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from forestep.errors import ForestepError
from forestep.files import StrPath, check_outputs
from forestep.trading.data.bars import Bars
from forestep.trading.paper import stored_bars
from forestep.trading.paper.events import Event, EventKind

FORMAT = 2
_CHECKSUM = "checksum"
_APPLICATION = int.from_bytes(b"fspj")
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION}",
    "CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE layouts (id INTEGER PRIMARY KEY, layout TEXT NOT NULL UNIQUE)",
    "CREATE TABLE bars (symbol TEXT NOT NULL, layout INTEGER NOT NULL, rows BLOB NOT NULL)",
    "CREATE TABLE fills (time TEXT, symbol TEXT, qty REAL, price REAL, fee REAL, reason TEXT,"
    " tag TEXT)",
    "CREATE TABLE events (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, time TEXT NOT NULL,"
    " text TEXT NOT NULL, symbol TEXT, details TEXT NOT NULL)",
)
# What format 2 adds. Its checksum comes with the first write.
_FORMAT_2 = (
    "CREATE TABLE IF NOT EXISTS series (name, symbol, layout, rows)",
    "PRAGMA user_version = 2",
)

Packed = tuple[str, str | None, str, bytes]
"""A stretch of a setting's series: its name, its symbol, its layout as JSON, and its rows."""


def _checksum(cells: Iterable[object]) -> int:
    return sum(zlib.crc32(cell if type(cell) is bytes else ascii(cell).encode()) for cell in cells)


class Journal:
    """An open journal. It stays locked until `close`, or until the process ends in any way."""

    def __init__(self, path: StrPath) -> None:
        check_outputs([path])
        self.path = Path(path)
        with self.failing_clearly():
            self._database = sqlite3.connect(
                path, timeout=0, isolation_level=None, check_same_thread=False
            )
        try:
            with self.failing_clearly():
                self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
                self._database.execute("PRAGMA synchronous = FULL")
            with self._transaction():
                self._prepare()
                rows = self._database.execute("SELECT name, value FROM state")
                self.state: dict[str, Any] = {name: json.loads(value) for name, value in rows}
                """Small facts by name, as last written."""
                self._verify()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def failing_clearly(self) -> Iterator[None]:
        """Blame the journal for whatever is missing or misshapen inside the block."""
        try:
            yield
        except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise ForestepError(
                    f"{self.path} is in use by another process. Stop that one first."
                ) from None
            raise ForestepError(f"Cannot use {self.path} as a journal: {error}.") from error

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self.failing_clearly(), self._database:
            self._database.execute("BEGIN EXCLUSIVE")
            yield

    def _prepare(self) -> None:
        def ask(query: str) -> int:
            return int(self._database.execute(query).fetchone()[0])

        application = ask("PRAGMA application_id")
        if not application and not ask("SELECT count(*) FROM sqlite_master"):
            for statement in _SCHEMA:
                self._database.execute(statement)
            self._set({"run": uuid.uuid4().hex[:12]})
        elif application != _APPLICATION:
            raise ForestepError(f"{self.path} is not a paper journal. Choose another path.")
        elif ask("PRAGMA user_version") > FORMAT:
            raise ForestepError(f"{self.path} was written by a newer forestep. Upgrade to open it.")
        for statement in _FORMAT_2 if ask("PRAGMA user_version") < 2 else ():
            self._database.execute(statement)

    def _verify(self) -> None:
        """SQLite does not notice a changed value, and other bars would give another account."""
        bars = "SELECT symbol, layouts.layout, rows FROM bars JOIN layouts ON bars.layout = id"
        stored = map(self._database.execute, (bars, "SELECT * FROM series"))
        self._packed_sum = sum(map(_checksum, itertools.chain(*stored)))
        expected = self._total(self.state, self._packed_sum)
        if self.state.get(_CHECKSUM, expected) != expected or "run" not in self.state:
            raise ForestepError(f"{self.path} is damaged: restore it, or start a new journal.")

    @staticmethod
    def _total(state: Mapping[str, Any], packed_sum: int) -> int:
        texts = ((name, json.dumps(value)) for name, value in state.items() if name != _CHECKSUM)
        return packed_sum + sum(map(_checksum, texts))

    def _set(self, state: Mapping[str, Any]) -> None:
        rows = [(name, json.dumps(value)) for name, value in state.items()]
        self._database.executemany("INSERT OR REPLACE INTO state VALUES (?, ?)", rows)

    def write(
        self,
        state: Mapping[str, Any],
        bars: Mapping[str, Bars] | None = None,
        fills: Iterable[Sequence[Any]] = (),
        events: Iterable[Event] = (),
        series: Iterable[Packed] = (),
    ) -> list[Event]:
        """Store all of it or, if the process dies first, none. Returns the events, numbered."""
        execute, numbered, packed_sum = self._database.execute, [], self._packed_sum
        with self._transaction():
            for symbol, own in (bars or {}).items():
                for layout, rows in stored_bars.encode(own):
                    execute("INSERT OR IGNORE INTO layouts (layout) VALUES (?)", (layout,))
                    execute(
                        "INSERT INTO bars SELECT ?, id, ? FROM layouts WHERE layout = ?",
                        (symbol, rows, layout),
                    )
                    packed_sum += _checksum((symbol, layout, rows))
            self._database.executemany("INSERT INTO fills VALUES (?, ?, ?, ?, ?, ?, ?)", fills)
            for packed in series:
                execute("INSERT INTO series VALUES (?, ?, ?, ?)", packed)
                packed_sum += _checksum(packed)
            self._set({**state, _CHECKSUM: self._total({**self.state, **state}, packed_sum)})
            for event in events:
                row = (event.kind, event.time, event.text, event.symbol, json.dumps(event.details))
                number = execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
                numbered.append(
                    dataclasses.replace(event, number=number or 0, run=self.state["run"])
                )
        self.state |= state
        self._packed_sum = packed_sum
        return numbered

    def bars(self) -> dict[str, list[Bars]]:
        """Each symbol's bars in one or more stretches, with the symbols in their first order."""
        with self.failing_clearly():
            layouts = dict(self._database.execute("SELECT id, layout FROM layouts"))
            stored: dict[str, list[tuple[int, bytes]]] = {}
            query = "SELECT symbol, layout, rows FROM bars ORDER BY rowid"
            for symbol, layout, rows in self._database.execute(query):
                stored.setdefault(symbol, []).append((layout, rows))
            return {
                symbol: [
                    stored_bars.decode(symbol, layouts[layout], b"".join(rows for _, rows in run))
                    for layout, run in itertools.groupby(parts, key=lambda part: part[0])
                ]
                for symbol, parts in stored.items()
            }

    def series(self, name: str) -> list[Packed]:
        """The stretches of one setting's series, in their order."""
        with self.failing_clearly():
            query = "SELECT * FROM series WHERE name = ? ORDER BY rowid"
            return self._database.execute(query, (name,)).fetchall()

    def fills(self) -> list[tuple[Any, ...]]:
        """Each fill's time, symbol, quantity, price, fee, reason and tag."""
        with self.failing_clearly():
            query = "SELECT time, symbol, qty, price, fee, reason, tag FROM fills ORDER BY rowid"
            return self._database.execute(query).fetchall()

    def event_count(self) -> int:
        with self.failing_clearly():
            return int(self._database.execute("SELECT count(*) FROM events").fetchone()[0])

    def events(self, after: int = 0) -> list[Event]:
        """The events that follow the one of this number."""
        with self.failing_clearly():
            run = self.state["run"]
            query = "SELECT * FROM events WHERE number > ? ORDER BY number"
            return [
                Event(EventKind(kind), time, text, symbol, json.loads(details), number, run)
                for number, kind, time, text, symbol, details in self._database.execute(
                    query, (after,)
                )
            ]
