"""`forestep check-lookahead`."""

from typing import Any

from forestep import registry
from forestep.cli.common import flags
from forestep.cli.common.console import progress_bar
from forestep.cli.trading.bar_flags import BarFlags
from forestep.cli.trading.broker_flags import BrokerFlags
from forestep.params import parse_assignments
from forestep.trading import check_lookahead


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
    """Test a strategy thoroughly for use of future bars. A leak ends it with status 2.

    Parameters
    ----------
    cuts
        At about how many bars to change the future. As many as there are bars tests every one.
    """
    strategy = registry.create("strategy", name, **parse_assignments(params))
    prices = reading.load(bars)
    with progress_bar("Checking") as progress:
        seen = check_lookahead(strategy, prices, cuts=cuts, progress=progress, **broker.keywords())
    arrays = sorted(seen.arrays)
    if not json:
        print(f"No look-ahead was found in {strategy!r}.")
        if seen.reruns:
            print(
                f"It was rerun {seen.reruns:,} times, with other futures after {len(seen.cuts):,} "
                f"different bars. Compared: {', '.join(arrays) or 'what setup keeps'}."
            )
        else:
            print("There was nothing to rerun: it is never shown a later bar.")
        if seen.failed_reruns:
            print(
                f"In {seen.failed_reruns:,} rerun(s) the strategy raised, and those show nothing."
            )
        print("This cannot clear data from elsewhere, or parameters that were chosen in hindsight.")
    return {
        "arrays": arrays,
        "cuts": len(seen.cuts),
        "reruns": seen.reruns,
        "failed_reruns": seen.failed_reruns,
    }
