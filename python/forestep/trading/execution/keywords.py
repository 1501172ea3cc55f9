"""The settings as the keywords of a function, for editors, type checkers and `help`."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict, TypeVar

from forestep.time import When
from forestep.trading.data.bars import Bars
from forestep.trading.execution.settings import Gaps, Series, Settings

Function = TypeVar("Function", bound=Callable[..., Any])


class SettingKeywords(TypedDict, total=False):
    """The fields of `Settings`, which explains each and gives its default."""

    cash: float
    commission: float
    fee_per_unit: float
    fee_flat: float
    fee_minimum: float
    slippage: float
    slippage_points: float
    spread: float | Literal["file"] | None
    volume_cap: float
    borrow_rate: float | Series
    funding: Series | None
    swap_long: float
    swap_short: float
    lot: float
    tick: float
    multiplier: float
    leverage: float
    maintenance_margin: float | None
    contract_margin: float
    contract_maintenance: float | None
    derivative: bool | None
    delisting_haircut: float
    gaps: Gaps
    path: Literal["worse", "better"]
    risk_free: float
    cash_rate: float | Series | None
    margin_rate: float | Series | None
    currency: str | None
    signal_prices: Literal["continuous", "raw"]
    start: When | None
    end: When | None
    instruments: Mapping[str, Mapping[str, Any]] | Series
    deposits: Mapping[Any, float]
    data: Mapping[str, Any] | None
    members: Series | None
    fx: Mapping[str, Bars | Series | float] | None
    finer: Bars | Mapping[str, Bars] | None
    splits: Mapping[Any, Any] | None


def takes_settings(function: Function) -> Function:
    """Have `help` list each setting with its default, in place of a function's `**settings`."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    defaults = dataclasses.asdict(Settings())
    settings = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name])
        for name in SettingKeywords.__annotations__
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *settings])
    return function
