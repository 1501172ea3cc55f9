"""Outside data, joined to the bars as of when each value was known."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

from forestep.errors import ForestepError
from forestep.trading.data.bars import Bars

AnyBars = TypeVar("AnyBars", bound=Bars | Mapping[str, Bars])


def attach(bars: AnyBars, data: Mapping[str, Any] | None = None, members: Any = None) -> AnyBars:
    """The bars with a column for each entry of `data`, and with "member" from `members`.

    From here on outside data is a column like any other, which a slice cuts and the guard checks.
    """
    if members is None and (data is None or (isinstance(data, Mapping) and not data)):
        return bars
    # These need polars, which a plain backtest does not wait for.
    from forestep.trading.data.joins.as_of import joined
    from forestep.trading.data.joins.membership import with_membership

    if data is not None and not (
        isinstance(data, Mapping) and all(isinstance(n, str) for n in data)
    ):
        raise ForestepError('data must name each source, as in data={"eps": fs.Data("eps.csv")}.')
    found: Any = {bars.symbol: bars} if isinstance(bars, Bars) else bars
    if not isinstance(found, Mapping) or not all(isinstance(one, Bars) for one in found.values()):
        return bars  # The caller words what is wrong with them.
    for name, source in (data or {}).items():
        found = joined(found, name, source)
    if members is not None:
        found = with_membership(found, members)
    return cast(AnyBars, found[bars.symbol] if isinstance(bars, Bars) else found)
