"""Damaged tables, flags and model files give a result or a clear error, and nothing else.

FORESTEP_FUZZ=50 runs fifty times as many cases.
"""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import forestep as fs
from forestep import ForestepError
from forestep.forecast import Model, forecast, make_series, sample_series
from forestep.report.forecast.forecast import forecast_page
from forestep.trading.learning.state import added_features

TIMES = int(os.environ.get("FORESTEP_FUZZ", "1"))
HERE = Path(__file__).parent
WORDS = (
    *("", " ", "0", "-1", "1", "2", "1.5", "1e400", "-1e99", "1e-320", "99999999999999999999"),
    *("nan", "inf", "none", "x", "²", "٣", ",", "1,", "0,0", "=", "a=b", '"', "/", "yes", "date"),
    *("2024-02-30", "0001-01-01", "9999-12-31", "2024-01-05 12:34:56", "2024-01-05T00:00+05:30"),
)
VALUES = (None, True, 0, -1, 1.5, 10**30, float("nan"), "", "x", [], [0], [[]], {}, {"x": 1})
DAYS = [str(np.datetime64("2024-01-01") + day) for day in range(24)]
TABLES = {
    "long": (
        [["date", "item", "y", "promo", "area"]]
        + [
            [day, item, str(3 + at % 7) if at < 21 else "", str(at % 2), item * 2]
            for item in "AB"
            for at, day in enumerate(DAYS)
        ],
        {"column": "y", "id": "item", "future": "promo", "categories": "area"},
    ),
    "sales": (
        [["date", "item", "y"]] + [[DAYS[at * 7 % 23], "AB"[at % 2], "2"] for at in range(40)],
        {"missing": "zero"},
    ),
    "wide": ([["month", "a", "b"]] + [[f"2024-{at:02}", str(at), "7"] for at in range(1, 13)], {}),
    "rows": ([["item", *DAYS[:8]], ["A", *"12345678"], ["B", *"87654321"]], {}),
    "hours": (
        [["time", "y", "x"]] + [[f"{DAYS[0]}T{at:02}:00+01:00", str(at), "1"] for at in range(24)],
        {"column": "y", "covariates": "x"},
    ),
}


def unclear(job, *args, **keywords):
    """What went wrong, unless that was put in words for the user."""
    try:
        job(*args, **keywords)
    except Exception as error:
        if not isinstance(error, ForestepError) or " raised " in str(error):
            return repr(error)
    return None


def damaged_table(rows, chance):
    rows = [list(row) for row in rows]
    for _ in range(chance.randint(1, 3)):
        at, column = chance.randrange(len(rows)), chance.randrange(len(rows[0]))
        match chance.randrange(7):
            case 0:
                rows = rows[: at + 1]
            case 1:
                rows.insert(at, list(chance.choice(rows)))
            case 2:
                del rows[at + 1 : at + chance.randrange(30)]
            case 3:
                word = chance.choice(WORDS)
                for row in rows[at:]:
                    row[column] = word
            case 4:
                rows[at][column] = chance.choice(chance.choice(rows))
            case _:
                rows[at][column] = chance.choice(WORDS)
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("shape", TABLES)
def test_tables(shape, tmp_path):
    rows, reading = TABLES[shape]
    chance, path = random.Random(shape), tmp_path / "table.csv"

    def use():
        assert (
            forecast(path, 2, forecaster="pooled-ridge", **reading).frame["upper"].is_finite().all()
        )

    for _ in range(8 * TIMES):
        path.write_text(text := damaged_table(rows, chance), encoding="utf-8")
        assert not unclear(use), text


TRAIN = "train ridge y.csv --baselines none "
STOCK = TRAIN + "--problem inventory --agent none --horizon 3 --problem-param "
LINES = (
    *(f"{TRAIN}--{flag}={{}}" for flag in ("horizon", "window", "season", "split", "max-gap")),
    *(f"{TRAIN}--{flag}={{}}" for flag in ("since", "until", "column", "id", "future", "holidays")),
    *(f"{TRAIN}--split=40,{{}},20", f"{TRAIN}--season=7,{{}}", f"{TRAIN}-p alpha={{}}"),
    *(f"{STOCK}{name}={{}}" for name in ("lead_time", "holding", "shortage", "pack", "most")),
    *(f"{STOCK}ordering={{}}", f"{TRAIN}--reward-param clip={{}}"),
    *(
        f"{TRAIN}--agent none --problem {name} --problem-param {key}={{}}"
        for name, keys in (("battery", "capacity power wear"), ("servers", "capacity most running"))
        for key in keys.split()
    ),
    *(
        f"forecast y.csv --forecaster decomposition --{flag}={{}}"
        for flag in ("horizon", "season", "level", "quantiles", "seconds")
    ),
    "forecast y.csv --forecaster seasonal-naive -p season={}",
    "forecast y.csv -p candidates={}",
    *(f"forecast z.csv --model {{stock}} --state={part}{{}}" for part in ("", "stock=")),
)


def test_flags(cli):
    sales = np.random.default_rng(0).poisson(5, 90)
    rows = (f"{np.datetime64('2024-01-01') + day},{sold}\n" for day, sold in enumerate(sales))
    Path("y.csv").write_text("date,y\n" + "".join(rows))
    Path("z.csv").write_text("value\n" + "\n".join(map(str, sales)))
    stock = HERE.parent / "decisions" / "inventory.safetensors"
    cases = [(line, word) for line in LINES for word in WORDS]
    faults = []
    for line, word in random.Random(0).sample(cases, min(25 * TIMES, len(cases))):
        outcome = cli(*(token.format(word, stock=stock) for token in line.split()))
        if outcome.status not in (0, 2) or " raised " in outcome.err:
            faults.append(f"{line} with {word!r}: {outcome.err.splitlines()[-2:]}")
    assert not faults, "\n".join(faults)


def places(node):
    """Every (container, key) of a JSON document, but only the start of a long list."""
    keys = node if isinstance(node, dict) else range(min(len(node), 2))
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def damaged_model(path, chance):
    """A copy of a model file with one entry or one array changed, and what that was."""
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["forestep"])
    tensors = safetensors.numpy.load_file(path)
    node, key = chance.choice([*places(header), *((tensors, name) for name in tensors)])
    if chance.random() < 0.2:
        del node[key]
        change = "removed"
    elif node is tensors:
        array = node[key]
        node[key] = change = chance.choice([array.ravel()[:1], array[None], np.nan * array])
    else:
        node[key] = change = chance.choice(VALUES)
    arrays = {name: np.array(array) for name, array in tensors.items()}
    return safetensors.numpy.save(arrays, {"forestep": json.dumps(header)}), f"{key}: {change!r}"


def forecast_with(path):
    found = Model.load(path).forecast(sample_series(200))
    forecast_page(found)
    assert found.frame["upper"].is_finite().all()


def trade_with(path):
    fs.backtest(fs.registry.create("strategy", "dqn-trader", model=path), fs.sample_bars(120))


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("forecast/format1", forecast_with),
        ("forecast/format2_window", forecast_with),
        ("trader/format_1", trade_with),
    ],
)
def test_model_files(name, use, tmp_path):
    chance, path, faults = random.Random(name), tmp_path / "model", []
    for _ in range(12 * TIMES):
        content, change = damaged_model(HERE.parent / f"{name}.safetensors", chance)
        path.write_bytes(content)
        if fault := unclear(use, path):
            faults.append(f"{change[:80]}: {fault}")
    assert not faults, "\n".join(faults)


def test_tables_of_todays_stock(tmp_path):
    model = Model.load(HERE.parent / "decisions" / "inventory.safetensors")
    demand = make_series(np.random.default_rng(0).poisson(5, 200))
    chance, path = random.Random(0), tmp_path / "stock.csv"
    for _ in range(10 * TIMES):
        text = damaged_table([["item", "stock", "due_1"], ["A", "4", "5"]], chance)
        path.write_text(text, encoding="utf-8")
        assert not unclear(model.forecast, demand, state=path), text


def test_a_traders_features():
    bars, chance, faults = fs.sample_bars(80), random.Random(0), []
    names = ("adx", "bbands", "macd", "sma", "forecast", "close", "cdldoji", "Track", *WORDS[:6])
    for _ in range(30 * TIMES):
        spelling = ":".join(
            [chance.choice(names), *chance.choices(WORDS[:16], k=chance.randrange(3))]
        )
        if fault := unclear(added_features, bars, [spelling]):
            faults.append(f"{spelling}: {fault}")
    assert not faults, "\n".join(faults)
