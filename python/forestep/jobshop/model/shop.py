"""The shop: orders, their operations, machines and workers, and what is to be minimised."""

import enum
import functools
import inspect
from collections.abc import Mapping, Sequence
from itertools import accumulate, compress
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from forestep._core import jobshop as core
from forestep.errors import ForestepError, unknown
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import (
    Flags,
    Floats,
    Indices,
    Ints,
    frozen,
    frozen_rows,
    members,
    offsets,
)
from forestep.jobshop.model.feedback import Feedback
from forestep.jobshop.model.hours import RegularHours
from forestep.jobshop.model.open_time import OpenTime
from forestep.time import Timescale

Objective = Literal["makespan", "tardiness"]
RUSH_WEIGHT = 5.0
OUTSIDE = "(outside)"
"""The name of the machine that stands for outside work."""

_BY_ORDER = ("release", "due", "weight", "rush", "deadline")
_BY_OPERATION = ("family", "quantity", "wait", "earliest", "may_pause", "pinned_start")
_BY_OPTION = ("option_machine", "option_worker", "option_duration", "option_setup")


class Feature(enum.StrEnum):
    """What a shop may have beyond chains of operations, machines, changeovers and calendars."""

    ASSEMBLIES = "assemblies"
    WAITS = "waits"
    OUTSIDE_WORK = "outside work"
    EARLIEST_STARTS = "earliest starts"
    WORKERS = "workers"
    UNBROKEN_WORK = "work that may not pause"
    PINS = "pinned starts"
    DEADLINES = "deadlines"


def _names(what: str, given: Sequence[str] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(str, range(1, count + 1) if given is None else given))
    if len(names) != count or len(set(names)) != count:
        raise ForestepError(f"The shop needs {count} different {what} names.")
    return names


class Shop:
    """A flexible job shop, as read-only arrays. `read_shop` and `ShopBuilder` make one.

    An order has operations, and an operation has one option for each machine, or each pair of
    machine and worker, that can do it. All three count from 0 through the whole shop: order `j` owns
    the operations from `first_operation[j]` up to `first_operation[j + 1]`, and `first_option`
    divides options alike.

    Parameters
    ----------
    option_worker, option_setup
        By option: its worker, or -1; and how much of its duration is setup.
    release, due, deadline, weight, rush
        By order. An infinite due time or deadline is none.
    after
        Rows of `(operation, predecessor)` within an order, the predecessor having the lower number.
        By default each operation follows the one before it.
    needs
        Rows of `(order, needed order)`: the first starts only once the second has ended.
    family, quantity, wait, earliest, may_pause, pinned_start
        By operation. `family` is its row and column in `changeovers`. `wait` must elapse between its
        end and any successor's start. A `pinned_start` of NaN is none.
    changeovers
        `[from, to]` times for all machines, or `[machine, from, to]`.
    closed, worker_closed
        Rows of `(machine or worker, start, end)`. Work and changeovers pause over them.
    horizon, machine_hours, worker_hours
        How far the closed periods are complete, and the regular hours that continue them.
    ready, initial_family, outside
        By machine: when it is first free, the family that it is set up for (-1 for any), and whether
        it stands for outside work, of which any amount runs at once.
    worker_ready
        By worker: when each is first free.
    feedback
        What the floor has reported.
    objective
        By default "tardiness" (weighted) where there are due times, and otherwise "makespan".
    """

    def __init__(
        self,
        *,
        machines: int,
        first_operation: ArrayLike,
        first_option: ArrayLike,
        option_machine: ArrayLike,
        option_duration: ArrayLike,
        option_worker: ArrayLike = -1,
        option_setup: ArrayLike = 0.0,
        release: ArrayLike = 0.0,
        due: ArrayLike = np.inf,
        deadline: ArrayLike = np.inf,
        weight: ArrayLike = 1.0,
        rush: ArrayLike = False,
        after: ArrayLike | None = None,
        needs: ArrayLike = (),
        family: ArrayLike = 0,
        quantity: ArrayLike = np.nan,
        wait: ArrayLike = 0.0,
        earliest: ArrayLike = 0.0,
        may_pause: ArrayLike = True,
        pinned_start: ArrayLike = np.nan,
        changeovers: ArrayLike | None = None,
        closed: ArrayLike = (),
        worker_closed: ArrayLike = (),
        horizon: float = np.inf,
        machine_hours: RegularHours | None = None,
        worker_hours: RegularHours | None = None,
        ready: ArrayLike = 0.0,
        initial_family: ArrayLike = -1,
        outside: ArrayLike = False,
        worker_ready: ArrayLike = 0.0,
        feedback: Feedback | None = None,
        objective: Objective | None = None,
        order_names: Sequence[str] | None = None,
        product_names: Sequence[str] = (),
        operation_names: Sequence[str] | None = None,
        machine_names: Sequence[str] | None = None,
        worker_names: Sequence[str] | None = None,
        family_names: Sequence[str] | None = None,
        clock: Timescale | None = None,
        name: str = "shop",
        notes: Sequence[str] = (),
    ) -> None:
        if not 1 <= machines <= core.MAX_MACHINES:
            raise ForestepError(f"A shop has 1 to {core.MAX_MACHINES:,} machines, not {machines}.")
        self.machines = machines
        self.first_operation: Ints = frozen("first_operation", first_operation, np.int32).ravel()
        self.first_option: Ints = frozen("first_option", first_option, np.int32).ravel()
        self.orders = orders = max(len(self.first_operation) - 1, 0)
        self.operations = operations = max(len(self.first_option) - 1, 0)
        self.option_machine: Ints = frozen("option_machine", option_machine, np.int32).ravel()
        self.option_duration: Floats = frozen("option_duration", option_duration, float).ravel()
        options = len(self.option_machine)
        self.option_worker: Ints = frozen("option_worker", option_worker, np.int32, options)
        self.option_setup: Floats = frozen("option_setup", option_setup, float, options)
        named = max(int(self.option_worker.max(initial=-1)) + 1, len(worker_names or ()))
        self.workers = workers = np.size(worker_ready) if np.ndim(worker_ready) else named
        self.release: Floats = frozen("release", release, float, orders)
        self.due: Floats = frozen("due", due, float, orders)
        self.deadline: Floats = frozen("deadline", deadline, float, orders)
        self.weight: Floats = frozen("weight", weight, float, orders)
        self.rush: Flags = frozen("rush", rush, bool, orders)
        self.after: Ints | None = (
            None if after is None else frozen_rows("after", after, np.int32, 2)
        )
        self.needs: Ints = frozen_rows("needs", needs, np.int32, 2)
        self.family: Ints = frozen("family", family, np.int32, operations)
        self.quantity: Floats = frozen("quantity", quantity, float, operations)
        self.wait: Floats = frozen("wait", wait, float, operations)
        self.earliest: Floats = frozen("earliest", earliest, float, operations)
        self.may_pause: Flags = frozen("may_pause", may_pause, bool, operations)
        self.pinned_start: Floats = frozen("pinned_start", pinned_start, float, operations)
        self.ready: Floats = frozen("ready", ready, float, machines)
        self.initial_family: Ints = frozen("initial_family", initial_family, np.int32, machines)
        self.outside: Flags = frozen("outside", outside, bool, machines)
        self.worker_ready: Floats = frozen("worker_ready", worker_ready, float, workers)
        if changeovers is None:
            families = len(family_names or ()) or int(self.family.max(initial=0)) + 1
            changeovers = np.zeros((0, families, families))
        table = frozen("changeovers", changeovers, float)
        self.changeovers: Floats = table[None] if table.ndim == 2 else table
        self.closed: Floats = frozen_rows("closed", closed, float, 3)
        self.worker_closed: Floats = frozen_rows("worker_closed", worker_closed, float, 3)
        if objective is not None and objective not in get_args(Objective):
            raise ForestepError(unknown("objective", objective, get_args(Objective)))
        self.objective: Objective = objective or ("tardiness" if self.has_due_times else "makespan")
        self.core = core.Shop(
            **{name: getattr(self, name) for name in _CORE_FIELDS},
            tardiness=self.objective == "tardiness",
        )
        self.order_names = _names("order", order_names, orders)
        self.product_names = tuple(product_names)
        self.machine_names = _names("machine", machine_names, machines)
        self.worker_names = _names("worker", worker_names, workers)
        self.family_names = _names("family", family_names, self.changeovers.shape[2])
        if operation_names is not None:
            self.operation_names = tuple(map(str, operation_names))
            pairs = set(zip(self.order_of.tolist(), self.operation_names, strict=False))
            if not len(pairs) == len(self.operation_names) == operations:
                raise ForestepError("Every operation needs a name of its own within its order.")
        self.clock = clock or Timescale()
        self.horizon = horizon
        self.machine_hours = machine_hours or RegularHours()
        self.worker_hours = worker_hours or RegularHours()
        self.feedback = feedback
        self.name = name
        self.notes = tuple(notes)

    @classmethod
    def from_orders(cls, orders: Sequence[Sequence[Mapping[int, float]]], **fields: Any) -> "Shop":
        """A shop from a list of operations per order, each as `{machine: duration}`."""
        operations = [operation for order in orders for operation in order]
        machines = [machine for operation in operations for machine in operation]
        return cls(
            first_operation=[0, *accumulate(map(len, orders))],
            first_option=[0, *accumulate(map(len, operations))],
            option_machine=machines,
            option_duration=[time for operation in operations for time in operation.values()],
            **{"machines": max(machines, default=0) + 1, **fields},
        )

    @functools.cached_property
    def order_of(self) -> Ints:
        """The order of each operation."""
        return np.repeat(np.arange(self.orders, dtype=np.int32), np.diff(self.first_operation))

    @functools.cached_property
    def operation_of(self) -> Ints:
        """The operation of each option."""
        return np.repeat(np.arange(self.operations, dtype=np.int32), np.diff(self.first_option))

    @functools.cached_property
    def operation_names(self) -> tuple[str, ...]:
        """Each operation's name within its order: by default its step, counted from 1."""
        steps = np.arange(1, self.operations + 1) - self.first_operation[self.order_of]
        return tuple(map(str, steps.tolist()))

    @functools.cached_property
    def arcs(self) -> Ints:
        """Every row of (operation, predecessor), also those that `needs` implies."""
        after = graph.chains(self.order_of) if self.after is None else self.after
        return graph.all_arcs(after, self.needs, self.order_of)

    @functools.cached_property
    def open_time(self) -> OpenTime:
        """Measures time by the calendars of machines and workers."""
        inside = ~self.outside[self.closed[:, 0].astype(int)]
        return OpenTime(self.closed[inside], self.worker_closed)

    @property
    def has_due_times(self) -> bool:
        """Whether any order can be late."""
        return bool(np.isfinite(self.due).any())

    @property
    def features(self) -> list[Feature]:
        """Those that this shop uses."""
        chained = self.after is None or np.array_equal(self.after, graph.chains(self.order_of))
        used = {
            Feature.ASSEMBLIES: len(self.needs) or not chained,
            Feature.WAITS: self.wait.any(),
            Feature.OUTSIDE_WORK: self.outside[self.option_machine].any(),
            Feature.EARLIEST_STARTS: (self.earliest > self.release[self.order_of]).any(),
            Feature.WORKERS: (self.option_worker >= 0).any(),
            Feature.UNBROKEN_WORK: not self.may_pause.all(),
            Feature.PINS: np.isfinite(self.pinned_start).any(),
            Feature.DEADLINES: np.isfinite(self.deadline).any(),
        }
        return list(compress(used, used.values()))

    def label(self, operation: int) -> str:
        """An operation in words."""
        return f"operation {self.operation_names[operation]} of order {self.order_names[self.order_of[operation]]}"

    def options(self, operation: int) -> dict[int, float]:
        """The duration of an operation on each eligible machine, with its fastest worker."""
        rows = slice(self.first_option[operation], self.first_option[operation + 1])
        found: dict[int, float] = {}
        for machine, duration in zip(
            self.option_machine[rows].tolist(), self.option_duration[rows].tolist(), strict=True
        ):
            found[machine] = min(duration, found.get(machine, np.inf))
        return found

    def chosen(self, machine: Indices, worker: Indices) -> Indices:
        """Each operation's option with this machine and worker, or -1 where it has none."""
        own = self.operation_of
        fits = (self.option_machine == machine[own]) & (self.option_worker == worker[own])
        option = np.full(self.operations, -1)
        option[own[fits]] = np.flatnonzero(fits)
        return option

    def changeover_table(self, machine: int) -> Floats:
        """A machine's `[from, to]` changeover times, in a shop that has any."""
        table: Floats = self.changeovers[machine if len(self.changeovers) > 1 else 0]
        return table

    def select(self, kept: Flags, **changes: Any) -> "Shop":
        """The shop of some operations alone. An order that keeps none is left out.

        `changes` are as for `replace`, with arrays given for the whole of this shop.
        """
        steps = np.bincount(self.order_of[kept], minlength=self.orders)
        orders, operations = steps > 0, np.flatnonzero(kept)
        options = members(self.first_option, operations)[0]
        fields = {**self.__getstate__(), **changes}
        for names, places in ((_BY_ORDER, orders), (_BY_OPERATION, kept), (_BY_OPTION, options)):
            fields |= {name: fields[name][places] for name in names}
        fields |= {
            "first_operation": offsets(steps[orders]),
            "first_option": offsets(np.diff(self.first_option)[kept]),
            "after": None if self.after is None else graph.among(self.after, kept),
            "needs": (orders.cumsum() - 1)[self.needs[orders[self.needs].all(1)]],
            "order_names": list(compress(self.order_names, orders.tolist())),
            "product_names": list(compress(self.product_names, orders.tolist())),
            "operation_names": list(compress(self.operation_names, kept.tolist())),
            "feedback": fields["feedback"]
            and Feedback(**{name: rows[kept] for name, rows in vars(fields["feedback"]).items()}),
        }
        return Shop(**fields)

    def with_options(self, kept: Flags, **changes: Any) -> "Shop":
        """The shop with some options alone. Every operation must keep one."""
        counts = np.bincount(self.operation_of[kept], minlength=self.operations)
        options = {name: getattr(self, name)[kept] for name in _BY_OPTION}
        return self.replace(first_option=offsets(counts), **options, **changes)

    def with_resources(self, machines: Sequence[str], workers: Sequence[str]) -> "Shop":
        """The shop with more machines and workers, which no operation can use: past work names them."""
        if not (machines or workers):
            return self
        more, tables = (0, len(machines)), self.changeovers
        return self.replace(
            machines=self.machines + len(machines),
            machine_names=(*self.machine_names, *machines),
            ready=np.pad(self.ready, more),
            outside=np.append(self.outside, [name == OUTSIDE for name in machines]),
            initial_family=np.pad(self.initial_family, more, constant_values=-1),
            changeovers=np.pad(tables, (more, (0, 0), (0, 0))) if len(tables) > 1 else tables,
            worker_names=(*self.worker_names, *workers),
            worker_ready=np.pad(self.worker_ready, (0, len(workers))),
        )

    def until(self, horizon: float) -> "Shop":
        """The shop with its regular hours written out as closed periods up to `horizon`."""
        if horizon <= self.horizon or not (self.machine_hours or self.worker_hours):
            return self
        span = self.clock, self.horizon, horizon
        return self.replace(
            closed=np.vstack([self.closed, self.machine_hours.closed(*span)]),
            worker_closed=np.vstack([self.worker_closed, self.worker_hours.closed(*span)]),
            horizon=horizon,
        )

    def replace(self, **changes: Any) -> "Shop":
        """A copy with some of the constructor's arguments changed."""
        fields = self.__getstate__()
        for name in (*_BY_ORDER, *_BY_OPERATION, "option_worker", "option_setup", "outside"):
            # An array that was never set follows the sizes of those that are changed.
            unset = np.full_like(fields[name], _FIELDS[name].default)
            if fields[name].tobytes() == unset.tobytes():
                del fields[name]
        return Shop(**{**fields, **changes})

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in _FIELDS if name in vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Shop.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Shop {self.name}: {self.size_text()}>"

    def size_text(self) -> str:
        """How large the shop is, in words."""
        counts = (self.orders, self.operations, int((~self.outside).sum()), self.workers)
        named = zip(counts, ("order", "operation", "machine", "worker"), strict=True)
        return ", ".join(f"{count:,} {name}{'s' * (count > 1)}" for count, name in named if count)


_FIELDS = inspect.signature(Shop).parameters
_CORE_FIELDS = (
    *("first_operation", "first_option", "option_machine", "option_worker", "option_duration"),
    *_BY_ORDER,
    *("after", "needs", "family", "wait", "earliest", "may_pause", "pinned_start", "changeovers"),
    *("ready", "initial_family", "outside", "closed", "worker_ready", "worker_closed"),
)
