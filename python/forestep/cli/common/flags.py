"""The flags that several commands share, so that each has one name and one meaning."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from cyclopts import Group, Parameter

from forestep.errors import ForestepError

# The boxes of --help, below a command's own options.
CHOOSING = Group("Choosing parameters", sort_key=1)
ACCOUNT = Group("Account and costs", sort_key=2)
READING = Group("The data", sort_key=3)

Text = TypeVar("Text", str, str | None)
Switch = Annotated[bool, Parameter(show_default=False)]
Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Assignments = Annotated[Repeated, Parameter(name=("--param", "-p"), metavar="NAME=VALUE")]

Params = Annotated[Assignments, Parameter(help="A parameter of the plugin. Repeat it for more.")]
Json = Annotated[Switch, Parameter(help="Print one JSON object instead.")]
Report = Annotated[Path | None, Parameter(help="Write a report to this .html file.")]
Seed = Annotated[int, Parameter(help="The seed of all random choices.")]
Seeds = Annotated[int, Parameter(help="Run with so many seeds, counting up from --seed.")]
Workers = Annotated[
    int | None,
    Parameter(
        help="How many threads or processes work at once: by default one in training, and "
        "otherwise up to one for each core."
    ),
]
Cluster = Annotated[
    str | None,
    Parameter(help="Run on the Dask scheduler at this address, such as tcp://10.0.0.5:8786."),
]

ModelOut = Annotated[
    Path | None, Parameter(help="Save the model that validates best to this .safetensors file.")
]
Resume = Annotated[
    Path | None, Parameter(help="Train on from this model, with its parameters and scaling.")
]
Split = Annotated[
    Text,
    Parameter(help="Training, validation and test, in time order: three fractions or row counts."),
]
Device = Annotated[
    str,
    Parameter(help="Where to train: cpu, a GPU such as cuda:0, or auto for a GPU if there is one."),
]

StrategyName = Annotated[str, Parameter(help="A strategy plugin's name, or file.py:Class.")]
BarFiles = Annotated[
    Path, Parameter(help="Files or folders of bars. Without any, a synthetic sample is used.")
]
Engine = Annotated[
    str | None, Parameter(help="Who fills the orders: forestep, or a plugin such as backtrader.")
]
Guard = Annotated[
    bool,
    Parameter(negative="--no-guard", help="Check that the strategy reads no later bar."),
]
Export = Annotated[
    Path | None, Parameter(help="A folder to write equity, fills, trades, refusals and stats into.")
]
ExportFormat = Annotated[Literal["csv", "parquet"], Parameter(help="The format of those tables.")]

Agent = Annotated[str, Parameter(help="A scheduler plugin's name, or file.py:Class.")]
Seconds = Annotated[
    float | None,
    Parameter(help="The time limit in seconds: for planning, or for trying forecasters."),
]
Online = Annotated[Switch, Parameter(help="Keep each order unknown until its release.")]
PlanOut = Annotated[
    Path | None,
    Parameter(
        help="Write the plan to this .csv, .tsv, .parquet or .json file, or to .xlsx with lists for the floor."
    ),
]

SeriesFile = Annotated[
    Path | None,
    Parameter(help="A table that holds the series. Without one, a synthetic sample is used."),
]


def listed(text: str) -> list[str]:
    """The items of a comma-separated value."""
    return [item.strip() for item in text.split(",") if item.strip()]


def split_settings(text: str) -> list[str]:
    """The parts of "eps.csv,lag=45d". A value may hold commas: only one before KEY= separates."""
    return re.split(r",(?=\s*[\w-]+\s*=)", text)


def named_values(flag: str, pairs: Iterable[str], example: str) -> dict[str, str]:
    """The value of each KEY=VALUE of a flag. No key may come twice."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if not (key and value):
            raise ForestepError(f"Write --{flag} as {example}, not {pair!r}.")
        if values.setdefault(key, value) != value:
            raise ForestepError(f"--{flag} gives {key} twice, as {values[key]} and as {value}.")
    return values
