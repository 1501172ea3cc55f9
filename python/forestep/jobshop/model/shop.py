"""The shop: orders, their operations, the machines, and what is to be minimised."""

import functools
import inspect
from collections.abc import Mapping, Sequence
from itertools import accumulate, compress
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forestep._core import jobshop as core
from forestep.errors import ForestepError, unknown
from forestep.time.timescale import Timescale

Objective = Literal["makespan", "tardiness"]
Ints = NDArray[np.int32]
Floats = NDArray[np.float64]


def frozen(name: str, values: ArrayLike, dtype: type, size: int | None = None) -> NDArray[Any]:
    """A read-only copy; a single value is repeated `size` times. Indices are never rounded."""
    try:
        with np.errstate(invalid="ignore"):
            array: NDArray[Any] = np.array(values, dtype=dtype, order="C")
        if dtype is np.int32 and not np.array_equal(array, values):
            raise ValueError(name)
    except (TypeError, ValueError, OverflowError):
        kind = "whole numbers" if dtype is np.int32 else "numbers"
        raise ForestepError(f"{name} must be an array of {kind}.") from None
    if size is not None and not array.ndim:
        array = np.full(size, array)
    if size is not None and array.shape != (size,):
        raise ForestepError(f"{name} must have {size} values, not the shape {array.shape}.")
    array.flags.writeable = False
    return array


def _names(what: str, given: Sequence[str] | None, count: int) -> tuple[str, ...]:
    names = tuple(map(str, range(1, count + 1) if given is None else given))
    if len(names) != count or len(set(names)) != count:
        raise ForestepError(f"The shop needs {count} different {what} names.")
    return names


class Shop:
    """A flexible job shop, as read-only arrays. `read_shop` and `Shop.from_orders` build one.

    An order is a chain of operations, and an operation has one option per eligible machine. All
    three count from 0 through the whole shop: order `j` owns the operations from
    `first_operation[j]` up to `first_operation[j + 1]`, and `first_option` divides options alike.

    Parameters
    ----------
    release, due, weight, rush
        By order. An infinite due time is none.
    family
        By operation: its row and column in `changeovers`.
    changeovers
        `[from, to]` times for all machines, or `[machine, from, to]`.
    closed
        Rows of `(machine, start, end)`. Work and changeovers pause over them.
    horizon
        How far `closed` is complete, where periods repeat. No plan may run past it.
    ready, initial_family
        By machine: when it is first free, and the family that it is set up for (-1 for any).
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
        release: ArrayLike = 0.0,
        due: ArrayLike = np.inf,
        weight: ArrayLike = 1.0,
        rush: ArrayLike = False,
        family: ArrayLike = 0,
        changeovers: ArrayLike | None = None,
        closed: ArrayLike = (),
        horizon: float = np.inf,
        ready: ArrayLike = 0.0,
        initial_family: ArrayLike = -1,
        objective: Objective | None = None,
        order_names: Sequence[str] | None = None,
        operation_names: Sequence[str] | None = None,
        machine_names: Sequence[str] | None = None,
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
        self.release: Floats = frozen("release", release, float, orders)
        self.due: Floats = frozen("due", due, float, orders)
        self.weight: Floats = frozen("weight", weight, float, orders)
        self.rush: NDArray[np.bool_] = frozen("rush", rush, bool, orders)
        self.family: Ints = frozen("family", family, np.int32, operations)
        self.ready: Floats = frozen("ready", ready, float, machines)
        self.initial_family: Ints = frozen("initial_family", initial_family, np.int32, machines)
        if changeovers is None:
            families = len(family_names or ()) or int(self.family.max(initial=0)) + 1
            changeovers = np.zeros((0, families, families))
        table = frozen("changeovers", changeovers, float)
        self.changeovers: Floats = table[None] if table.ndim == 2 else table
        periods = frozen("closed", closed, float)
        self.closed: Floats = periods if periods.size else periods.reshape(0, 3)
        if objective is not None and objective not in get_args(Objective):
            raise ForestepError(unknown("objective", objective, get_args(Objective)))
        self.objective: Objective = objective or ("tardiness" if self.has_due_times else "makespan")
        self.core = core.Shop(
            first_operation=self.first_operation,
            first_option=self.first_option,
            option_machine=self.option_machine,
            option_duration=self.option_duration,
            release=self.release,
            due=self.due,
            weight=self.weight,
            rush=self.rush,
            family=self.family,
            ready=self.ready,
            initial_family=self.initial_family,
            changeovers=self.changeovers,
            closed=self.closed,
            tardiness=self.objective == "tardiness",
        )
        self.order_names = _names("order", order_names, orders)
        self.machine_names = _names("machine", machine_names, machines)
        self.family_names = _names("family", family_names, self.changeovers.shape[2])
        if operation_names is not None:
            self.operation_names = tuple(map(str, operation_names))
            pairs = set(zip(self.order_of.tolist(), self.operation_names, strict=False))
            if not len(pairs) == len(self.operation_names) == operations:
                raise ForestepError("Every operation needs a name of its own within its order.")
        self.clock = clock or Timescale()
        self.horizon = horizon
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
    def operation_names(self) -> tuple[str, ...]:
        """Each operation's name within its order: by default its step, counted from 1."""
        steps = np.arange(1, self.operations + 1) - self.first_operation[self.order_of]
        return tuple(map(str, steps.tolist()))

    @property
    def has_due_times(self) -> bool:
        """Whether any order can be late."""
        return bool(np.isfinite(self.due).any())

    def label(self, operation: int) -> str:
        """An operation in words."""
        return f"operation {self.operation_names[operation]} of order {self.order_names[self.order_of[operation]]}"

    def options(self, operation: int) -> dict[int, float]:
        """The duration of an operation on each eligible machine."""
        rows = slice(self.first_option[operation], self.first_option[operation + 1])
        machines, durations = self.option_machine[rows], self.option_duration[rows]
        return dict(zip(machines.tolist(), durations.tolist(), strict=True))

    def changeover_table(self, machine: int) -> Floats:
        """A machine's `[from, to]` changeover times, in a shop that has any."""
        table: Floats = self.changeovers[machine if len(self.changeovers) > 1 else 0]
        return table

    def select(self, kept: NDArray[np.bool_], **changes: Any) -> "Shop":
        """The shop of some operations alone. An order that keeps none is left out.

        `changes` are as for `replace`, with arrays by order given for all of this shop's orders.
        """
        steps = np.bincount(self.order_of[kept], minlength=self.orders)
        orders, options = steps > 0, np.diff(self.first_option)
        fields = {**self.__getstate__(), **changes}
        for name in ("release", "due", "weight", "rush"):
            fields[name] = fields[name][orders]
        for name in ("option_machine", "option_duration"):
            fields[name] = fields[name][kept.repeat(options)]
        fields |= {
            "first_operation": np.append(0, steps[orders].cumsum()),
            "first_option": np.append(0, options[kept].cumsum()),
            "family": self.family[kept],
            "order_names": list(compress(self.order_names, orders.tolist())),
            "operation_names": list(compress(self.operation_names, kept.tolist())),
        }
        return Shop(**fields)

    def replace(self, **changes: Any) -> "Shop":
        """A copy with some of the constructor's arguments changed."""
        return Shop(**{**self.__getstate__(), **changes})

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in _FIELDS if name in vars(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Shop.__init__(self, **state)

    def __repr__(self) -> str:
        return (
            f"<Shop {self.name}: {self.orders} orders, {self.operations} operations, "
            f"{self.machines} machines>"
        )


_FIELDS = tuple(inspect.signature(Shop).parameters)
