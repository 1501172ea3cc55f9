"""The order table: a row per operation and eligible machine."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.generate import RUSH_WEIGHT
from forestep.jobshop.io.sheets.cells import (
    MACHINE_WORDS,
    distinct,
    durations,
    first,
    holds_dates,
    moments,
    with_units,
)
from forestep.jobshop.model.shop import Floats, Ints
from forestep.tables import Table, words
from forestep.time.timescale import Timescale

NAME_WORDS = {
    "order": words(
        """order, order id, order no, order number, order name, job, job id, job no, job number, job name,
        work order, production order, auftrag, commande, pedido, orden, ordine, 订单, 工单, 工件"""
    ),
    "operation": words(
        """operation, operation id, operation no, operation number, op, op id, op no, step, step no, sequence, seq,
        task, task id, operation name, arbeitsgang, vorgang, opération, operación, 工序"""
    ),
    "machine": MACHINE_WORDS,
}
LENGTH_WORDS = (
    *with_units(
        words(
            "duration, processing time, process time, proc time, run time, time, dauer, durée, duración"
        )
    ),
    *words("minutes, hours, seconds, bearbeitungszeit, 加工时间, 工时"),
)
CHANGEOVER_WORDS = with_units(words("changeover, changeover time, setup, setup time, rüstzeit"))
ORDER_WORDS = {
    **NAME_WORDS,
    "duration": LENGTH_WORDS,
    "release": with_units(
        words(
            "release, release time, release date, released, arrival, arrival time, ready time, earliest start, freigabe, 到达时间"
        )
    ),
    "due": with_units(
        words(
            "due, due date, due time, due at, due by, deadline, delivery date, liefertermin, termin, échéance, 交期, 交货期"
        )
    ),
    "weight": words("weight, priority weight, tardiness weight, gewicht, poids, peso, 权重"),
    "rush": words("rush, rush order, is rush, urgent, expedite, eilauftrag, eilig, 急单"),
    "family": words(
        "family, product family, setup family, family id, familie, famille, familia, 产品族"
    ),
    "changeover": CHANGEOVER_WORDS,
}
_DIGITS = re.compile(r"\d{1,30}")
_NUMBER = re.compile(r"\d{1,30}([.,]\d{1,30})?")


def _ranks(names: Sequence[str]) -> Sequence[Any]:
    """What sorts an order's operations: their numbers, as in 10, 20 or op1, op2; else their rows."""
    if all(map(_NUMBER.fullmatch, names)):
        numbers = [float(name.replace(",", ".")) for name in names]
        if len(set(numbers)) == len(names):
            return numbers
    if len({_DIGITS.sub("0", name.lower()) for name in names}) == 1:
        return [list(map(int, _DIGITS.findall(name))) for name in names]
    return range(len(names))


def _number_operations(table: Table, order: Ints) -> tuple[Ints, Ints, list[str]]:
    """Each row's operation, each order's first operation, and the operations' names."""
    label, labels = distinct(table.text("operation", required=True))
    _, rows, pair = np.unique(order.astype(np.int64) * len(labels) + label, True, True)
    by_row = np.lexsort((rows, order[rows]))
    bounds = np.append(0, np.bincount(order[rows]).cumsum()).astype(np.int32)
    codes, steps, known = label[rows[by_row]].tolist(), [], {}
    for start, end in pairwise(bounds.tolist()):
        chain = tuple(codes[start:end])
        if chain not in known:
            known[chain] = sorted(
                range(end - start), key=_ranks([labels[code] for code in chain]).__getitem__
            )
        steps += [start + step for step in known[chain]]
    operation = np.empty(len(rows), np.int32)
    operation[by_row[steps]] = np.arange(len(rows))
    return operation[pair], bounds, [labels[codes[step]] for step in steps]


def _one_each(
    table: Table, role: str, values: Floats, group: Ints, what: str, default: float
) -> Floats:
    """The value of each group of rows. It may stand on one row or on all, but must not differ."""
    rows = np.flatnonzero(~np.isnan(values))[::-1]
    source = np.full(group.max() + 1, -1)
    source[group[rows]] = rows
    each = np.where(source >= 0, values[source], default)
    if (row := first(~np.isnan(values) & (values != each[group]))) is not None:
        other, cells = int(source[group[row]]), table.text(role)
        cause = f"this {what}'s {table.name(role)} is {cells[row]} here, but {cells[other]} in row {table.line(other)}"
        raise table.error(row, cause)
    return each


def _by_order(table: Table, order: Ints, clock: Timescale) -> dict[str, Any]:
    def read(role: str, values: Floats, default: float) -> Floats:
        return _one_each(table, role, values, order, "order", default)

    fields: dict[str, Any] = {}
    if "release" in table:
        fields["release"] = read("release", moments(table, "release", clock, False), 0).clip(0)
    if "due" in table:
        due = moments(table, "due", clock, False)
        if holds_dates(table, "due"):
            local = table.times("due").local[~np.isnan(due)]
            if (local == local.astype("datetime64[D]")).all():
                due = due + 86_400 / clock.seconds
                table.note(
                    "Due dates have no time of day, so an order is due at the end of its day."
                )
        fields["due"] = read("due", due, np.inf)
    weight = np.full(order.max() + 1, np.nan)
    if "weight" in table:
        weights = table.numbers("weight")
        if (row := first((weights < 0) | (weights > core.MAX_TIME))) is not None:
            raise table.error(row, f"the weight {weights[row]:g} is negative or too large")
        weight = read("weight", weights, np.nan)
    rush = np.zeros(len(weight), bool)
    if "rush" in table:
        blank = table.text("rush").is_null().to_numpy()
        rush = read("rush", np.where(blank, np.nan, table.flags("rush")), 0) > 0
    if (rush & np.isnan(weight)).any():
        table.note(f"A rush order with no weight has the weight {RUSH_WEIGHT:g}.")
    return fields | {
        "rush": rush,
        "weight": np.where(np.isnan(weight), np.where(rush, RUSH_WEIGHT, 1), weight),
    }


def _natural(name: str) -> list[Any]:
    parts = re.split(r"(\d{1,30})", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _machines(table: Table) -> tuple[Ints, list[str]]:
    cells = table.text("machine")
    if (row := first(cells.is_null().to_numpy())) is not None:
        raise table.error(row, "the operation has no eligible machine")
    if (row := first(cells.str.contains(r"[;|]|\D,|,\D").to_numpy())) is not None:
        raise table.error(row, f"{cells[row]!r} looks like several machines. Give each its own row")
    codes, names = distinct(cells)
    places = sorted(range(len(names)), key=lambda place: _natural(names[place]))
    return np.argsort(places).astype(np.int32)[codes], [names[place] for place in places]


def read_orders(table: Table, clock: Timescale) -> tuple[dict[str, Any], pl.DataFrame | None]:
    """The arguments of `Shop` that the order table gives, and the changeovers that it lists."""
    order, order_names = distinct(table.text("order", required=True))
    machine, machine_names = _machines(table)
    duration = durations(table, "duration", clock)
    operation, first_operation, operation_names = _number_operations(table, order)
    if len(operation_names) > core.MAX_OPERATIONS:
        raise ForestepError(
            f"{table.source}: past the limit of {core.MAX_OPERATIONS:,} operations."
        )
    fields = _by_order(table, order, clock)

    if "family" in table:
        cells = table.text("family")
        codes, names = distinct(cells)
        given = np.where(cells.is_null().to_numpy(), np.nan, codes)
        family = _one_each(table, "family", given, operation, "operation", np.nan)
        # A family that an order names only once holds for all of its operations.
        steps = np.diff(first_operation)
        lowest = np.fmin.reduceat(family, first_operation[:-1]).repeat(steps)
        highest = np.fmax.reduceat(family, first_operation[:-1]).repeat(steps)
        family = np.where(np.isnan(family) & (lowest == highest), lowest, family)
        fields["family"] = np.nan_to_num(family, nan=names.index("") if "" in names else 0).astype(
            np.int32
        )
        fields["family_names"] = names

    changeovers = None
    if "changeover" in table:
        setup = durations(table, "changeover", clock, required=False)
        if "family" in table:
            to = fields["family"][operation]
            group = np.unique(
                to.astype(np.int64) * len(machine_names) + machine, return_inverse=True
            )[1]
            each = _one_each(
                table, "changeover", setup, group.astype(np.int32), "family and machine", 0
            )
            changeovers = pl.DataFrame(
                {"machine": machine, "source": -1, "target": to, "time": each[group]}
            )
        else:
            duration = duration + np.nan_to_num(setup)
            table.note(
                f"There are no families, so {table.name('changeover')} is added to every duration."
            )

    pairs = operation.astype(np.int64) * len(machine_names) + machine
    _, rows, option = np.unique(pairs, True, True)
    if (row := first(duration != duration[rows][option])) is not None:
        other = table.line(int(rows[option[row]]))
        raise table.error(
            row, f"row {other} gives this operation another duration on the same machine"
        )
    if len(rows) < len(table):
        table.note(f"Skipped {len(table) - len(rows):,} repeated rows.")
    return fields | {
        "machines": len(machine_names),
        "first_operation": first_operation,
        "first_option": np.append(0, np.bincount(operation[rows]).cumsum()),
        "option_machine": machine[rows],
        "option_duration": duration[rows],
        "order_names": order_names,
        "operation_names": operation_names,
        "machine_names": machine_names,
    }, changeovers
