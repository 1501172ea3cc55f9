"""The checks that bar-by-bar trading equals a backtest. The tests run them on small inputs."""

import contextlib
import json
import multiprocessing
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import forestep as fs
from forestep.cli.main import main
from forestep.trading.live.growing import between


def steps(bars: Any, first: int) -> Iterator[Any]:
    """The bars of the first `first` time steps, and then those of each later one."""
    universe = fs.Universe(bars)
    if not isinstance(bars, Mapping):
        yield bars[:first]
        yield from (bars[step : step + 1] for step in range(first, len(bars)))
        return
    yield dict(universe.head(first).items())
    for step in range(first, len(universe.end)):
        yield between(bars, universe.end[step - 1], universe.end[step])


def pushed_singly(strategy: Any, bars: Any, first: int, **settings: Any) -> fs.LiveSession:
    """A session that has had every step after the first `first`, and heard of each delisting."""
    parts, ends = steps(bars, first), fs.Universe(bars).delistings
    session = fs.LiveSession(strategy, next(parts), **settings)
    for step, part in enumerate(parts, start=first):
        for symbol in (symbol for symbol, ended in ends.items() if ended == step):
            session.delist(symbol)
        session.push(part)
    return session


def equals_backtest(strategy: Any, bars: Any, first: int, **settings: Any) -> fs.Result:
    """Raise unless the fills and the equity are those of a backtest, bit for bit."""
    start = {"start": fs.Universe(bars).local_time[first]}
    expected = fs.backtest(strategy, bars, guard=False, **start | settings)
    session = pushed_singly(strategy, bars, first, **settings)
    assert session.result.fills.equals(expected.fills)
    assert np.array_equal(session.result.equity, expected.equity)
    assert session.next_orders.equals(expected.next_orders)
    assert not session.look_ahead
    return expected


def opening_at_last_close(bars: Any, step: int) -> Any:
    """The bars up to and with a step, whose bars there stand still at the close before."""
    universe = fs.Universe(bars)
    found = dict(universe.head(step + 1).items())
    for symbol, own in found.items():
        if len(own) > 1 and own.end[-1] == universe.end[step]:
            names = ("open", "high", "low", "close")
            changes = {name: np.append(own[name][:-1], own.close[-2]) for name in names}
            changes["volume"] = np.append(own.volume[:-1], 1.0)
            if own.spread is not None:
                changes["spread"] = np.append(own.spread[:-1], own.spread[-2])
            found[symbol] = own.replaced(changes)
    return found if isinstance(bars, Mapping) else found[bars.symbol]


def _net(rows: pl.DataFrame) -> dict[str, float]:
    net = dict(rows.group_by("symbol").agg(pl.col("qty").sum()).rows())
    return {symbol: qty for symbol, qty in net.items() if qty}


def orders_come_true(strategy: Any, bars: Any, cuts: Any, **settings: Any) -> int:
    """Raise unless `next_orders` at each cut is what the whole backtest then sends.

    Its quantities are estimated at the last close, so they are compared with a run whose next bar
    opens there, and their directions and stops with the real one. Returns how many were compared.
    """
    whole, universe, compared = (
        fs.backtest(strategy, bars, guard=False, **settings),
        fs.Universe(bars),
        0,
    )

    def fills_at(result: fs.Result, step: int) -> pl.DataFrame:
        return result.fills.filter(pl.Series(result.records.fills["step"] == step))

    at_open = pl.col("reason").is_in(["market", "exit", "rebalance", "time_exit"])
    for cut in cuts:
        head = dict(universe.head(cut).items()) if isinstance(bars, Mapping) else bars[:cut]
        orders = fs.backtest(strategy, head, guard=False, **settings).next_orders
        expected = _net(orders.filter(type="market"))
        calm = fs.backtest(strategy, opening_at_last_close(bars, cut), guard=False, **settings)
        sent = _net(fills_at(calm, cut).filter(at_open))
        assert sent.keys() == expected.keys(), (cut, sent, expected)
        assert all(np.isclose(sent[name], qty, 1e-9) for name, qty in expected.items()), cut
        real = fills_at(whole, cut)
        # A rebalance is sized at the open, where a small trade may change its sign.
        for symbol, qty in _net(real.filter(at_open, pl.col("reason") != "rebalance")).items():
            assert expected.get(symbol, 0) * qty > 0, (cut, symbol)
        for symbol, qty in real.filter(reason="trailing_stop").select("symbol", "qty").rows():
            assert (
                symbol in expected or qty in orders.filter(pl.col("stop") > 0, symbol=symbol)["qty"]
            )
        compared += len(orders)
    return compared


def _follow(tokens: list[str], ready: Any) -> None:
    with Path(os.devnull).open("w") as nowhere:
        ready.send(True)
        with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
            raise SystemExit(main(tokens))


def _saved_fills(journal: Path) -> list[tuple[Any, ...]]:
    with contextlib.closing(sqlite3.connect(journal)) as database:
        return database.execute("SELECT * FROM fills").fetchall()


def survives_kills(folder: Path, text: bytes, strategy: list[str], kills: int) -> dict[str, int]:
    """Raise unless a run that is killed again and again ends as one that never was.

    The file grows by pieces that end in mid-line. Each process is killed at a random moment while it
    starts, replays, reads, trades, writes or notifies.
    """
    random = np.random.default_rng(0)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["forestep.cli.trading.paper", __name__])
    bars, first = folder / "A.csv", text.index(b"\n", len(text) // 4) + 1

    def command(name: str, *more: str) -> list[str]:
        files = ["--journal", f"{folder / name}.journal", "--notify"]
        return [
            "paper",
            *strategy,
            str(bars),
            *files,
            f"json-lines,path={folder / name}.jsonl",
            *more,
        ]

    def start(tokens: list[str]) -> Any:
        ours, theirs = context.Pipe()
        process = context.Process(target=_follow, args=(tokens, theirs))
        process.start()
        theirs.close()
        ours.recv()
        return process

    def run_to_the_end(name: str) -> float:
        process, began = start(command(name, "--once")), time.monotonic()
        process.join()
        assert process.exitcode == 0
        return time.monotonic() - began

    bars.write_bytes(text[:first])
    seconds = min(run_to_the_end("unbroken"), run_to_the_end("killed"))
    edges = np.linspace(first, len(text), 8 * kills + 1, dtype=int)
    events, progress = folder / "killed.jsonl", 0
    for kill in range(kills):
        process, notified = start(command("killed", "--every", "0")), events.stat().st_size
        for pause, piece in zip(
            random.uniform(0, seconds / 3, 8), range(8 * kill, 8 * kill + 8), strict=True
        ):
            with bars.open("ab") as file:
                file.write(text[edges[piece] : edges[piece + 1]])
            time.sleep(pause * (0.3 if kill % 4 == 0 else 1))
        assert process.is_alive()
        process.kill()
        process.join()
        progress += events.stat().st_size > notified
    run_to_the_end("killed")
    run_to_the_end("unbroken")
    fills = _saved_fills(folder / "unbroken.journal")
    assert _saved_fills(folder / "killed.journal") == fills
    lines = [json.loads(line) for line in events.read_text().splitlines()]
    assert [line["number"] for line in lines] == list(range(1, len(lines) + 1))
    assert [line["details"]["price"] for line in lines if line["kind"] == "fill"] == [
        f[3] for f in fills
    ]
    return {"fills": len(fills), "lives with new events": progress}
