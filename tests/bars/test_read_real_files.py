"""Real vendor exports and histories, read in place."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from forestep import ForestepError
from forestep.trading import read_bars


def differences(bars, expected):
    found = [] if len(bars) == expected["bars"] else [("bars", len(bars))]
    for row, end in ((0, expected["first"]), (-1, expected["last"])):
        stamp = datetime.fromisoformat(end["time"])
        utc = stamp.astimezone(UTC) if stamp.tzinfo else stamp
        wanted = {"time": utc.replace(tzinfo=None), "local_time": stamp.replace(tzinfo=None)}
        wanted |= {name: end[name] or 0.0 for name in ("open", "high", "low", "close", "volume")}
        for name, value in wanted.items():
            own = getattr(bars, name)[row].item()
            # Some of the expected prices are rounded to ten decimals.
            if own != value and not (isinstance(own, float) and round(own, 10) == value):
                found.append((name, getattr(bars, name)[row], value))
    return found


def test_every_vendor_export_reads_as_expected(shared):
    folder = shared / "bars" / "formats"
    wrong = {}
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        if expected["bars"] is None:
            with pytest.raises(ForestepError, match="spreadsheet"):
                read_bars(folder / name)
            continue
        bars = read_bars(folder / name, adjust=False)
        if "symbols" in expected:
            assert list(bars) == list(expected["symbols"])
            found = [d for s, own in expected["symbols"].items() for d in differences(bars[s], own)]
        else:
            found = differences(bars, expected)
        if found:
            wrong[name] = found
    assert not wrong


@pytest.mark.parametrize(
    ("name", "symbol", "count"),
    [
        ("EURUSD_H1_2015_2022_mt5_comma.csv", "EURUSD", 45_779),
        ("EURUSD_H1_2024_2025_mt5.csv", "EURUSD", 7_728),
        ("BTCUSDT_1h_2019_2023_binance.csv", "BTCUSDT", 33_364),
        ("BTCUSDT_1h_2017_2020_cdd.csv", "BTCUSDT", 26_767),
        ("SPY_daily_2000_2024.csv", "SPY", 6_067),
        ("EURUSD_M1", "EURUSD", 186_348),
    ],
)
def test_histories(shared, name, symbol, count):
    bars = read_bars(shared / "bars" / "history" / name)
    assert (bars.symbol, len(bars)) == (symbol, count)


def test_a_folder_of_stocks_is_adjusted_symbol_by_symbol(shared):
    folder = shared / "bars" / "history" / "stocks"
    universe = read_bars(folder)
    assert list(universe) == [path.stem for path in sorted(folder.iterdir())]
    written = np.loadtxt(folder / "T.csv", delimiter=",", skiprows=1, usecols=5)
    assert universe["T"].close.tolist() == written.tolist()


def test_json_ticks_and_single_prices_read_as_expected(shared):
    folder = shared / "bars" / "more_formats"
    for name, expected in json.loads((folder / "expected.json").read_bytes()).items():
        found = read_bars(folder / name)
        if isinstance(found, dict):
            # The expected count leaves out six bonds, whose series is named NA.
            bonds = [symbol for symbol in found if symbol.endswith(":NA")]
            assert (len(found) - len(bonds), len(bonds)) == (expected["bars"], 6)
            for end in (expected["first"], expected["last"]):
                assert not differences(found[end["symbol"]], {"bars": 1, "first": end, "last": end})
        else:
            assert not differences(found, expected), name
