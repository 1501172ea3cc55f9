"""What the scheduling commands share: the flags that describe a shop, and a plan's outputs."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from forestep.cli.console import note, print_table
from forestep.cli.table_input import TableFlags
from forestep.files import check_outputs
from forestep.jobshop import Objective, Plan, Replan, Shop, read_shop, write_plan
from forestep.jobshop.clock import Unit
from forestep.jobshop.generate import general_shop

Agent = Annotated[str, Parameter(help="The scheduler: a plugin's name, or file.py:Class.")]
Seconds = Annotated[float | None, Parameter(help="The time limit for planning, in seconds.")]
Online = Annotated[
    bool, Parameter(help="Keep each order unknown until its release.", show_default=False)
]
PlanOut = Annotated[
    Path | None, Parameter(help="Write the plan here: .csv, .tsv, .parquet or .json.")
]
Seed = Annotated[int, Parameter(help="The seed of the scheduler's random choices.")]
Workers = Annotated[int | None, Parameter(help="Threads; by default one per core.")]

LISTED = 10


@dataclass(frozen=True, kw_only=True)
class ShopFlags(TableFlags):
    changeovers: Path | None = None
    """A table of changeover times: from, to, duration and optionally machine."""
    closed: Path | None = None
    """A table of closed periods: machine, start, end and optionally every."""
    down: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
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

    def check_outputs(
        self, out: Path | None, report: Path | None, inputs: Iterable[Path | None]
    ) -> None:
        """Refuse outputs that cannot be written, or that are also inputs."""
        check_outputs([out, report], [*inputs, self.changeovers, self.closed])
        if out:
            from forestep.jobshop.sheets.plans import check_plan_path

            check_plan_path(out)


def named_files(agent: str, params: dict[str, str]) -> list[Path]:
    """The files that a scheduler's name and parameters may refer to."""
    return [
        Path(text) for text in (agent.rpartition(":")[0], *params.values()) if 0 < len(text) < 256
    ]


def save(result: Plan | Replan, out: Path | None, report: Path | None, how: str) -> None:
    """Write the plan and its report, where they were asked for."""
    plan = result.plan if isinstance(result, Replan) else result
    if plan.interrupted:
        note("Interrupted: this is the best plan so far.")
    if out:
        write_plan(plan, out)
    if report:
        from forestep.report.gantt import plan_page

        plan_page(result, how).write(report)


def print_plan(plan: Plan, extra: Iterable[tuple[str, Any]] = ()) -> None:
    """Print a plan's figures and its latest orders."""
    shop, when = plan.shop, plan.shop.clock.text
    print(
        f"{shop.name}: {shop.orders:,} orders, {shop.operations:,} operations, {shop.machines:,} machines\n"
    )
    late = plan.late_orders
    unit = f" {shop.clock.unit}" if shop.clock.unit else ""
    rows = [("Makespan", f"{plan.makespan:,.10g}{unit}")]
    rows += [("Last end", when(plan.makespan))] if shop.clock.origin else []
    if shop.has_due_times:
        rows += [
            ("Weighted tardiness", f"{plan.tardiness:,.10g}{unit}"),
            ("Late orders", f"{len(late):,}"),
        ]
    if plan.optimal or plan.bound:
        rows.append(
            (
                f"Lower bound on the {shop.objective}",
                "reached" if plan.optimal else f"{plan.bound:,.6g}",
            )
        )
    print_table(("Figure", "Value"), [*rows, *extra])
    if len(late):
        print()
        print_table(
            ("Late order", "Due", "Ends", "Late by", "Weight"),
            [
                (
                    shop.order_names[order] + " (rush)" * bool(shop.rush[order]),
                    when(shop.due[order]),
                    when(plan.completion[order]),
                    f"{plan.lateness[order]:,.8g}",
                    f"{shop.weight[order]:g}",
                )
                for order in late[:LISTED]
            ],
        )
        print_rest(len(late))


def print_rest(count: int) -> None:
    """Say how much of a list was not printed."""
    if count > LISTED:
        print(f"and {count - LISTED:,} more")
