"""Mistyped values are understood or refused clearly."""

from pathlib import Path

import numpy as np
import pytest

import forestep as fs
from forestep.time import Calendar, Timescale, moment, parse_length, parse_period, to_utc
from tests.fuzz.mutations import survives
from tests.fuzz.test_files import CSV, RATES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

HOURS = fs.sample_bars(100, step="h")
SCALE = Timescale(np.datetime64("2024-01-01", "s").item(), "minutes")
PARSERS = {
    "1h 30.5 min": parse_length,
    "2:15:30 pm": parse_length,
    "6 months": parse_period,
    "2021-03-15T09:30": lambda text: moment(text, "start", last=True),
    "2024-03-15 09:30+01:00": SCALE.time,
    "Europe/Berlin": lambda text: to_utc(HOURS.time, text),
    "UTC+05:30": lambda text: to_utc(HOURS.time, text),
    "Mon-Fri 09:00-11:30,13:00-15:00; Sat 22:00-02:00": lambda text: Calendar.parse(text).is_open(
        HOURS.time
    ),
    "Sun-Thu 18:00-17:00 America/New_York": lambda text: HOURS.with_session(text).resample("1d"),
    "4 h": HOURS.resample,
    "1 q": HOURS.resample,
}


@pytest.mark.parametrize("valid", PARSERS)
def test_times_lengths_zones_and_hours(valid):
    survives(lambda text: PARSERS[valid](text.decode(errors="replace")), valid.encode(), 40)


FLAGS = [
    "backtest sma-cross --param=fast=5",
    "backtest sma-cross --versus=sma-cross,fast=5,slow=9",
    "backtest sma-cross --columns=close=5,volume=none",
    "backtest sma-cross --date-format=%Y-%m-%d",
    "backtest sma-cross --timezone=America/New_York",
    "backtest sma-cross --encoding=utf-8",
    "backtest sma-cross --session=09:30-16:00",
    "backtest sma-cross --start=2015-01-05",
    "backtest sma-cross --data=rate=R.csv,lag=1d,max-age=2mo",
    "backtest buy-and-hold --cash=1000.5",
    "backtest buy-and-hold --cash-rate=0.03",
    "backtest buy-and-hold --instrument=A:multiplier=50,tick=0.25,lot=1",
    "backtest buy-and-hold --deposit=2015-01-07=1000",
    "backtest buy-and-hold --splits=A:2015-01-07=2",
    "backtest buy-and-hold --currency=USD --instrument=A:currency=GBP --fx=GBPUSD=1.3",
    "backtest buy-and-hold --benchmark=A.csv",
    "orders buy-and-hold --lot=1 --cash=1000",
    "walk-forward buy-and-hold --test=3 --train=1w",
]


@pytest.mark.parametrize("line", FLAGS)
def test_the_value_of_a_flag(cli, line):
    Path("A.csv").write_bytes(CSV)
    Path("R.csv").write_bytes(RATES)
    *words, last = line.split()
    flag, _, valid = last.partition("=")

    def run(value):
        # No shell can pass a zero byte.
        text = value.replace(b"\0", b"").decode(errors="surrogateescape")
        outcome = cli(*words, "A.csv", f"{flag}={text}")
        assert outcome.status in ((0,) if text == valid else (0, 2)), outcome.err

    survives(run, valid.encode(), 2)
