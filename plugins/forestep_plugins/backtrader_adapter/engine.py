"""The engine plugin, which can be listed without importing backtrader."""

import sys
from collections.abc import Callable

import forestep as fs
from forestep.errors import blame


class Backtrader(fs.Engine):
    """Has backtrader's Cerebro fill the orders and value the account."""

    def trade(self, session: fs.Session, progress: Callable[[int, int], None] | None) -> fs.Records:
        from forestep_plugins.backtrader_adapter import cerebro

        kind = type(session.strategy)
        with blame(kind.__name__, getattr(sys.modules.get(kind.__module__), "__file__", None)):
            return cerebro.run(session, progress)
