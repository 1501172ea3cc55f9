"""The machines and workers of a shop, and which of them a routing's row can use."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.io.sheets.cells import Names, distinct, fold, listed
from forestep.jobshop.io.sheets.rows import Rows
from forestep.jobshop.model.arrays import Flags, Floats, Indices, members, offsets
from forestep.jobshop.model.shop import OUTSIDE

_MOST_OPTIONS = 20_000_000


def check_options(count: int) -> None:
    """Refuse more options of machine and worker than a shop may have."""
    if count > _MOST_OPTIONS:
        raise ForestepError(f"The shop is past the limit of {_MOST_OPTIONS:,} machine options.")


def _natural(name: str) -> list[Any]:
    parts = re.split(r"(\d{1,30})", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _efficiency(rows: Rows, owner: Indices, what: str) -> Floats:
    values = rows.numbers("efficiency")
    rows.refuse(values == 0, "an efficiency must be above 0")
    percent = rows.text("efficiency").str.contains("%").fill_null(False).to_numpy() | (values > 10)
    if (percent & (values > 10)).any():
        rows.note("An efficiency above 10 is a percentage.")
    values = np.where(percent, values / 100, values)
    return np.nan_to_num(rows.one_each("efficiency", values, owner, what), nan=1)


class Resources:
    """Machines or workers: those of their own table, or else those that the routings name.

    `groups` are the machines' work centres, or the workers' skills.
    """

    def __init__(self, rows: Rows, what: str, group: str, used: Sequence[str]) -> None:
        rows.refuse_unsupported()
        self.what, self.group, self.rows, self.is_listed = what, group, rows, len(rows) > 0
        self.groups: dict[str, list[int]] = defaultdict(list)
        self.names = sorted(distinct(pl.Series(used, dtype=pl.String))[1], key=_natural)
        self.efficiency = np.ones(len(self.names))
        self.calendar: list[str] = []
        self.family: list[str] = []
        if self.is_listed:
            self._read_table(rows)
        if len(self.names) > core.MAX_MACHINES:
            raise ForestepError(f"A shop has at most {core.MAX_MACHINES:,} {what}s.")
        self.index = Names(self.names)

    def _read_table(self, rows: Rows) -> None:
        if self.what == "worker" or "work centre" not in rows:
            rows.require(self.what)
        # A table of work centres alone has one machine for each.
        names = rows.text(self.what).fill_null(rows.text("work centre"))
        rows.refuse(names.is_null().to_numpy(), f"the {self.what} is missing")
        self.owner, self.names = distinct(names)
        memberships = dict.fromkeys(
            (fold(name), owner)
            for owner, cell in zip(self.owner.tolist(), rows.text(self.group), strict=True)
            for name in listed(cell if self.what == "machine" else (cell or "").replace(",", ";"))
        )
        for group, owner in memberships:
            self.groups[group].append(owner)
        self.efficiency = _efficiency(rows, self.owner, self.what)
        for role, found in (("calendar", self.calendar), ("family", self.family)):
            codes, written = rows.one_name(role, self.owner, self.what)
            found += [written[code] if code >= 0 else "" for code in codes.tolist()]

    def find(self, name: str, group_first: bool = False) -> list[int]:
        """The one that has this name, or all that are in the group of this name; else none."""
        place = self.index.place(name)
        own, group = [place] * (place >= 0), self.groups.get(fold(name), [])
        return (group or own) if group_first else (own or group)


def _named(rows: Rows, role: str, wanted: Flags) -> list[str]:
    cells = rows.text(role).filter(pl.Series(wanted)).drop_nulls().unique(maintain_order=True)
    return [name for cell in cells for name in listed(cell)]


def read_resources(
    machines: Rows, workers: Rows, steps: Rows, inside: Flags
) -> tuple[Resources, Resources]:
    """The machines and the workers. `inside` marks the routings' rows that need a machine."""
    by_centre = inside & ~steps.filled("machine")
    used = _named(steps, "machine", inside) + _named(steps, "work centre", by_centre)
    return (
        Resources(machines, "machine", "work centre", used),
        Resources(workers, "worker", "skills", _named(steps, "worker", inside)),
    )


def _machines(steps: Rows, row: int, machines: Resources, machine: str, centre: str) -> list[int]:
    cell, found = machine or centre, []
    if not listed(cell):
        raise steps.error(row, "the operation has no eligible machine")
    if not machines.is_listed and re.search(r"\D,|,\D", cell):
        raise steps.error(row, f"{cell!r} looks like several machines. Separate them with ;")
    for name in listed(cell):
        if not (own := machines.find(name, group_first=not machine)):
            centres = machines.rows.text("work centre").drop_nulls().to_list()
            what = "machine" if machine else "work centre"
            raise steps.unknown(row, what, name, list({*machines.names, *centres}))
        found += own
    return found


def _workers(steps: Rows, row: int, workers: Resources, worker: str, skill: str) -> list[int]:
    found = None
    if names := listed(worker):
        found = [place for name in names for place in workers.find(name)]
        if missing := [name for name in names if not workers.find(name)]:
            raise steps.unknown(row, "worker", missing[0], workers.names)
    for name in listed(skill):
        if not workers.is_listed:
            raise steps.error(row, f"the skill {name!r} needs a table of workers and their skills")
        if not (skilled := workers.find(name, group_first=True)):
            raise steps.unknown(row, "skill", name, list(workers.groups))
        found = skilled if found is None else sorted(set(found).intersection(skilled))
    if found == []:
        raise steps.error(row, f"no one {'of these ' * bool(worker)}has every skill of {skill!r}")
    return found or [-1]


def eligible(
    steps: Rows, inside: Flags, machines: Resources, workers: Resources
) -> tuple[Indices, Indices, Indices]:
    """Every pair of machine and worker that the rows allow: its row, machine and worker.

    Outside work gets a machine of its own, after all others.
    """
    roles = ("machine", "work centre", "worker", "skill")
    frame = pl.DataFrame(
        {role: steps.text(role).fill_null("") for role in roles} | {"inside": inside}
    )
    kinds = frame.with_row_index("row").unique(frame.columns, keep="first", maintain_order=True)
    kind = frame.join(kinds.with_row_index("kind"), frame.columns, "left", maintain_order="left")[
        "kind"
    ]
    uses = np.bincount(kind.to_numpy()).tolist()
    machine_of: list[int] = []
    worker_of: list[int] = []
    counts, total = [], 0
    for used, (row, machine, centre, worker, skill, is_inside) in zip(
        uses, kinds.iter_rows(), strict=True
    ):
        if not is_inside and (worker or skill):
            raise steps.error(row, "outside work takes no worker")
        where = (
            _machines(steps, row, machines, machine, centre) if is_inside else [len(machines.names)]
        )
        who = _workers(steps, row, workers, worker, skill)
        counts.append(len(where) * len(who))
        check_options(total := total + used * counts[-1])
        machine_of += [one for one in where for _ in who]
        worker_of += who * len(where)
    chosen, rows = members(offsets(counts), kind.to_numpy().astype(int))
    if not inside.all():
        machines.names = [*machines.names, OUTSIDE]
        machines.efficiency = np.append(machines.efficiency, 1)
    return rows, np.array(machine_of)[chosen], np.array(worker_of)[chosen]
