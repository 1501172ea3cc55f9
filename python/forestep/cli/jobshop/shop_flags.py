"""How every scheduling command takes its shop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from forestep.cli.common.console import note
from forestep.cli.common.flags import Repeated, Text
from forestep.cli.common.table_flags import TableFlags
from forestep.errors import ForestepError
from forestep.jobshop import Objective, Plan, Shop, check_plan, read_shop
from forestep.jobshop.solve.past import as_recorded
from forestep.time.timescale import Unit

if TYPE_CHECKING:
    from forestep.tables import Table

Now = Annotated[
    Text,
    Parameter(
        help="The time now: a number, or a date-time where the shop has them. What came before it is "
        "history. For a saved replan, the time at which it was made."
    ),
]
_MOST_FAULTS = 30
_DESCRIBING = (
    *("changeovers", "closed", "down", "overtime", "progress"),
    *("add", "cancel", "start", "unit"),
)


@dataclass(frozen=True, kw_only=True)
class ShopFlags(TableFlags):
    changeovers: Path | None = None
    """A table of changeover times: from, to, duration and optionally machine."""
    closed: Path | None = None
    """A table of closed periods: machine, start, end and optionally every."""
    down: Repeated = ()
    """One more closed period, as MACHINE=START..END."""
    overtime: Repeated = ()
    """One more open period, as CALENDAR=START..END. A machine or a worker may be named too."""
    progress: Path | None = None
    """What really happened: order, operation, machine, start, end, and remaining or quantity done."""
    add: Repeated = ()
    """A table of more orders."""
    cancel: Repeated = ()
    """An order to leave out."""
    start: str | None = None
    """The date-time at which the plan begins; by default the earliest release."""
    unit: Unit | None = None
    """What durations count, where their header does not say."""
    objective: Objective | None = None
    """What to minimise; by default weighted tardiness where there are due times."""

    def load(
        self,
        path: Path | None,
        plan_start: datetime | None = None,
        running: bool = False,
        more: Sequence[Any] = (),
    ) -> Shop:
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
            progress=self.progress,
            add=[*self.add, *more],
            cancel=self.cancel,
            down=self.down,
            overtime=self.overtime,
            running=running,
            start=self.start,
            plan_start=plan_start,
            unit=self.unit,
            objective=self.objective,
            options=self.options(),
        )
        note(*shop.notes)
        return shop

    def plan_table(self, plan: Path) -> "Table":
        """The rows of a saved plan."""
        from forestep.jobshop.io.sheets.plans import plan_table

        return plan_table(plan, replace(self.options(), columns={}, sheet=None))

    def load_with_plans(
        self, path: Path, plans: Sequence["Table"], now: str | None = None, more: Sequence[Any] = ()
    ) -> Shop:
        """A shop on a clock that begins no later than its saved plans, nor than `now`."""
        from forestep.jobshop.io.sheets.plans import first_moment
        from forestep.jobshop.io.sheets.shops import read_start

        starts = [start for start in map(first_moment, plans) if start]
        if now is not None and (starts or not (plans or now.replace(".", "").isdecimal())):
            starts.append(read_start(now, self.options(), "--now"))
        starts = [start for start in starts if bool(start.tzinfo) == bool(starts[0].tzinfo)]
        return self.load(path, min(starts, default=None), bool(plans), more)

    def moment(self, now: str | None, shop: Shop) -> float | None:
        """The time that was typed as --now."""
        if now is None:
            return None
        from forestep.jobshop.io.sheets.shops import read_moment

        return read_moment("--now", now, shop.clock, self.options())

    def load_valid_plan(self, path: Path, plan: Path, now: str | None) -> Plan:
        """A saved plan of the whole shop, or an error that names its faulty rows."""
        from forestep.jobshop.io.sheets.plans import read_whole_plan

        table = self.plan_table(plan)
        shop = self.load_with_plans(path, [table], now)
        rows, where = read_whole_plan(table, shop)
        given = rows.plan(history=as_recorded(rows, self.moment(now, shop)))
        if faults := check_plan(given):
            lines = [
                f"{where(fault.operation)}: {fault.message}." for fault in faults[:_MOST_FAULTS]
            ]
            lines += [f"and {len(faults) - _MOST_FAULTS:,} more"] * (len(faults) > _MOST_FAULTS)
            hint = "If it is a replan, pass its --now, and the --progress, --down and the like that it was made with."
            raise ForestepError(
                "\n".join(["The plan is not valid.", *lines, *[hint] * (now is None)])
            )
        return given

    def inputs(self, *shops: Path | None) -> list[Path | None]:
        """What reading these shops opens, and so no output may replace."""
        files = [shop for shop in shops if not (shop and shop.is_dir())]
        for folder in (shop for shop in shops if shop and shop.is_dir()):
            from forestep.jobshop.io.sheets.finding import table_paths

            files += table_paths(folder)
        return [*files, self.changeovers, self.closed, self.progress, *map(Path, self.add)]

    def refuse_without_shop(self) -> None:
        """Stop where a flag describes a shop, since a synthetic one would ignore it."""
        for name in _DESCRIBING:
            if getattr(self, name):
                raise ForestepError(f"--{name} describes a shop of yours, so name its file too.")
