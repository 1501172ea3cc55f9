"""How every scheduling command takes its shop."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from forestep.cli.common.console import note
from forestep.cli.common.flags import Repeated
from forestep.cli.common.table_flags import TableFlags
from forestep.errors import ForestepError
from forestep.jobshop import Objective, Shop, read_shop
from forestep.time.timescale import Unit

if TYPE_CHECKING:
    from forestep.tables import Table


@dataclass(frozen=True, kw_only=True)
class ShopFlags(TableFlags):
    changeovers: Path | None = None
    """A table of changeover times: from, to, duration and optionally machine."""
    closed: Path | None = None
    """A table of closed periods: machine, start, end and optionally every."""
    down: Repeated = ()
    """One more closed period, as MACHINE=START..END."""
    start: str | None = None
    """The date-time at which the plan begins; by default the earliest release."""
    unit: Unit | None = None
    """What durations count, where their header does not say."""
    objective: Objective | None = None
    """What to minimise; by default weighted tardiness where there are due times."""

    def load(self, path: Path | None, plan_start: datetime | None = None) -> Shop:
        """Read a shop and say what was assumed."""
        if path is None:
            from forestep.jobshop.generate import general_shop

            self.refuse_without_shop()
            note("No shop was given: using a synthetic sample.")
            return general_shop(
                orders=24,
                machines=6,
                operations=5,
                utilisation=0.8,
                initial=6,
                due_factor=2.2,
                rush=0.15,
                families=3,
                changeover=0.3,
                breakdowns=3,
            ).replace(objective=self.objective, name="a synthetic shop")
        shop = read_shop(
            path,
            changeovers=self.changeovers,
            closed=self.closed,
            down=self.down,
            start=self.start,
            plan_start=plan_start,
            unit=self.unit,
            objective=self.objective,
            options=self.options(),
        )
        note(*shop.notes)
        return shop

    def load_with_plan(
        self, path: Path, plan: Path, now: str | None = None
    ) -> tuple[Shop, "Table"]:
        """A shop and the table of its plan, on one clock that begins no later than either."""
        from forestep.jobshop.io.sheets.plans import first_moment, plan_table
        from forestep.jobshop.io.sheets.shops import read_start

        options = replace(self.options(), columns={}, sheet=None)
        table = plan_table(plan, options)
        start = first_moment(table)
        if start and now is not None:
            moment = read_start(now, options, "--now")
            start = min(start, moment) if bool(start.tzinfo) == bool(moment.tzinfo) else start
        return self.load(path, start), table

    def inputs(self, *shops: Path | None) -> list[Path | None]:
        """What reading these shops opens, and so no output may replace."""
        return [*shops, self.changeovers, self.closed]

    def refuse_without_shop(self) -> None:
        """Stop where a flag describes a shop, since a synthetic one would ignore it."""
        for name in ("changeovers", "closed", "down", "start", "unit"):
            if getattr(self, name):
                raise ForestepError(f"--{name} describes a shop of yours, so name its file too.")
