"""`forestep check-lookahead`."""

from typing import Any

from forestep import registry
from forestep.cli.common import flags
from forestep.cli.common.console import progress_bar
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.params import parse_assignments
from forestep.trading import check_lookahead
from forestep.trading.guard.status import EXPLANATIONS


def command(
    name: flags.StrategyName,
    /,
    *bars: flags.BarFiles,
    params: flags.Params = (),
    cuts: int = 200,
    json: flags.Json = False,
    broker: BrokerFlags = BrokerFlags(),
    reading: BarFlags = BarFlags(),
) -> dict[str, Any]:
    """Test a strategy thoroughly for use of future bars.

    A leak ends it with status 2, and so does a strategy that it cannot check.

    Parameters
    ----------
    cuts
        At about how many bars to change the future. As many as there are bars tests every one.
    """
    strategy = registry.create("strategy", name, **parse_assignments(params))
    prices = reading.load(bars)
    with progress_bar("Checking") as progress:
        seen = check_lookahead(
            strategy, prices, cuts=cuts, progress=progress, **broker.keywords(reading)
        )
    arrays = sorted(seen.arrays)
    if not json:
        if seen.failed_reruns:
            print(
                f"{strategy!r} raised in {seen.failed_reruns:,} of {seen.reruns:,} reruns, which "
                "show nothing. Those cuts were tried again with as many bars as it has, and held."
            )
        else:
            print(f"No look-ahead was found in {strategy!r}.")
        if seen.reruns:
            print(
                f"It was rerun {seen.reruns:,} times, with other futures after {len(seen.cuts):,} "
                f"different bars. Compared: {', '.join(arrays) or 'what setup keeps'}."
            )
        else:
            print(EXPLANATIONS[seen.status])
        print("This cannot clear symbols or parameters that were chosen in hindsight.")
    return {
        "guard": seen.status,
        "arrays": arrays,
        "cuts": len(seen.cuts),
        "reruns": seen.reruns,
        "failed_reruns": seen.failed_reruns,
    }
