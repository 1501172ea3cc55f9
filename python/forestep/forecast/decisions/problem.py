"""The base class of decision problems, and of the rules and agents' views that belong to one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from forestep.errors import ForestepError
from forestep.forecast.arrays import Floats
from forestep.forecast.evaluation.outlook import Outlook
from forestep.params import Configurable
from forestep.time import ticks
from forestep.time.frequency import cycle_features

Array: TypeAlias = Any
"""A NumPy array or, while an agent learns a `smooth` problem by its gradient, a torch tensor."""
State: TypeAlias = Mapping[str, Array]
"""Each number that carries over from step to step, by name, for many cases at once."""
Facts: TypeAlias = Mapping[str, Array]
"""What a policy has read from the forecasts. Each array has a row for each moment."""
Setting: TypeAlias = Sequence[Array]
"""The numbers by which a rule is tuned."""

LEVELS = (np.arange(32) + 0.5) / 32
"""The quantiles at these levels are equally likely values."""
SMALLEST, LARGEST = 1e-15, 1e15
_STEPS_SEEN = 12


def require_amounts(**amounts: float | None) -> None:
    """Refuse a size or a price that is given and not above 0, or too extreme to calculate with."""
    for name, value in amounts.items():
        if value is not None and not SMALLEST <= value <= LARGEST:
            raise ForestepError(
                f"{name} must be above 0, from {SMALLEST:g} to {LARGEST:g}; not {value}."
            )


@dataclass(frozen=True)
class Choices:
    """The decisions that are allowed. One unit of a decision serves `unit` of the series."""

    unit: float = 1.0
    whole: bool = False
    least: float = 0.0
    most: float = math.inf
    multiple: float = 1.0
    """Whole decisions are multiples of this, such as the size of a pack."""

    def __post_init__(self) -> None:
        if not (0 < self.unit < math.inf and self.least < self.most and self.multiple > 0):
            raise ForestepError(
                f"A decision's unit must be above 0 and its least value below its most: {self}."
            )

    def nearest(self, wanted: Floats) -> Floats:
        """The allowed decision nearest to each wanted one."""
        if self.whole:
            wanted = (wanted / self.multiple).round() * self.multiple
        return wanted.clip(self.least, self.most)

    def covering(self, wanted: Floats) -> Floats:
        """The same, rounded up."""
        return self.nearest(
            np.ceil(wanted / self.multiple) * self.multiple if self.whole else wanted
        )


@dataclass(frozen=True)
class Scales:
    """The size of a series on its training rows, in its own units."""

    centre: float
    spread: float
    low: float
    high: float
    jump: float
    """A change from one step to the next that is exceeded once in 200 steps."""
    cycles: Sequence[str]
    """The calendar cycles that the training rows cover."""

    @classmethod
    def fit(cls, training: Sequence[Outlook]) -> Self:
        """Measure the rows behind some forecasts."""
        parts = [outlook.series.values[outlook.origins] for outlook in training]
        values = np.concatenate(parts)
        jumps = np.concatenate([np.abs(np.diff(part, append=part[-1])) for part in parts])
        longest = max(training, key=lambda outlook: len(outlook.origins))
        series, cycles = longest.series, tuple[str, ...]()
        if series.clock and series.time is not None:
            cycles = series.clock.cycles(int(np.ptp(ticks(series.time)[longest.origins])))
        centre, spread, low, high = map(
            float, (values.mean(), values.std(), values.min(), values.max())
        )
        return cls(centre, spread or 1.0, low, high, float(np.quantile(jumps, 0.995)), cycles)

    def calendar(self, outlook: Outlook) -> Floats:
        """Waves of the time of day, week and year at each origin: [origins, features]."""
        time = outlook.series.local_time
        if not self.cycles:
            return np.empty((len(outlook.origins), 0))
        if time is None:
            raise ForestepError("These decisions use the calendar, but the series has no stamps.")
        return cycle_features(time[outlook.origins], tuple(self.cycles))


def recent_values(outlook: Outlook, count: int) -> Floats:
    """The last `count` values at each origin, the newest last: [origins, count]."""
    rows = outlook.origins[:, None] + np.arange(1 - count, 1)
    values: Floats = outlook.series.values[rows.clip(min=0)]
    return np.where(np.isnan(values), values[:, -1:], values)


def first_steps(outlook: Outlook, steps: int) -> Outlook:
    """The same forecasts, cut off after so many steps."""
    return replace(outlook, forecast=outlook.forecast[:, :steps], scale=outlook.scale[:, :steps])


class Rule:
    """A way to decide that needs no learning. A few numbers of it may be tuned on validation."""

    def read(self, outlook: Outlook) -> Facts:
        """What it needs from the forecasts."""
        return {}

    def settings(self, facts: Facts, actual: Floats) -> Floats:
        """The settings to try, [settings, numbers], given the validation moments."""
        return np.empty((1, 0))

    def decide(self, state: State, facts: Facts, setting: Setting) -> Floats:
        """The wanted decision. The state is [settings, cases], and the facts have a row a case."""
        raise NotImplementedError


class View:
    """What an agent sees of a problem, and what its action, from -1 to 1, stands for.

    This one suits any problem: the agent sees the state, the latest values, the forecast with its
    spread and the calendar, and its action spans all the decisions. For a `smooth` problem,
    `observe` and `decide` must keep to what NumPy and torch share.
    """

    starts_well = False
    """Whether an action of 0 is a sound rule already."""

    def __init__(self, problem: "Problem", scales: Scales) -> None:
        self.scales = scales
        self._least, self._most = problem.decision_range(scales)
        self._ranges = problem.state_ranges(scales)

    def read(self, outlook: Outlook) -> Facts:
        """What it needs from the forecasts. The agent sees the rows of "seen" as they are."""
        scales = self.scales
        low, high = np.moveaxis(first_steps(outlook, 1).quantiles([0.1, 0.9]), -1, 0)
        values = np.hstack(
            [recent_values(outlook, 2), outlook.forecast[:, :_STEPS_SEEN], low, high]
        )
        scaled = ((values - scales.centre) / scales.spread).clip(-10, 10)
        return {"seen": np.hstack([scaled, scales.calendar(outlook)])}

    def observe(self, state: State, facts: Facts) -> list[Array]:
        """The inputs that depend on the state, each about -2 to 2 in size."""
        return [
            (state[name] - (low + high) / 2) * (4 / (high - low))
            for name, (low, high) in self._ranges.items()
        ]

    def decide(self, state: State, facts: Facts, action: Array) -> Array:
        """The wanted decision."""
        # The range is a little wider than allowed, since a squashed action never quite reaches 1.
        return (self._least + self._most) / 2 + 0.55 * (self._most - self._least) * action


class Problem(Configurable):
    """A decision that is made at every step, whose effects carry over in a state.

    Write `limits` and `step`. The rest has defaults, which a problem replaces where it knows better.
    """

    @property
    def smooth(self) -> bool:
        """Whether the cost has no jumps, and `step` and `allowed` use only arithmetic, `abs` and
        `.clip`. An agent can then follow the gradient through them, which is much faster."""
        return False

    @property
    def horizon(self) -> int:
        """The least number of steps that the forecast must cover."""
        return 1

    def limits(self) -> Mapping[str, tuple[float, float]]:
        """The least and the most of each number in the state, by name."""
        raise NotImplementedError(f"{type(self).__name__} must define limits(self).")

    def step(self, state: State, decision: Array, actual: Array) -> tuple[Array, State]:
        """Element by element, the cost of a step and the state after it, when `actual` comes."""
        raise NotImplementedError(f"{type(self).__name__} must define step(self, state, ...).")

    def choices(self) -> Choices:
        """The allowed decisions: by default any amount from 0 up, in the series' units."""
        return Choices()

    def allowed(self, state: State, decision: Array) -> Array:
        """As much of a decision as this state permits."""
        return decision

    def start(self, outlook: Outlook) -> Mapping[str, float]:
        """The state in which a simulation begins at the outlook's first origin."""
        return {name: min(max(0.0, low), high) for name, (low, high) in self.limits().items()}

    def complete(self, given: Mapping[str, float], outlook: Outlook) -> Mapping[str, float] | None:
        """Today's whole state from what the user gave, or None where that is too little."""
        return given if given.keys() == self.limits().keys() else None

    def trusting(self, state: State, ahead: Floats) -> Floats:
        """The decision of someone who is sure of the forecast `ahead`, whose last axis is steps."""
        choices = self.choices()
        return choices.covering(ahead[..., 0] / choices.unit)

    def rules(self, scales: Scales) -> Mapping[str, Rule]:
        """The textbook rules by name, the most usual first."""
        return {}

    def planner(self, scales: Scales, foresight: bool) -> Rule | None:
        """A rule that optimises on the forecast or, with `foresight`, on what really came.

        Without one, a problem whose state is a single number is planned by dynamic programming.
        """
        return None

    def view(self, scales: Scales, tuned: Mapping[str, Setting]) -> View:
        """What an agent sees and does. `tuned` has the best setting of each rule."""
        return View(self, scales)

    def decision_range(self, scales: Scales) -> tuple[float, float]:
        """Finite bounds for the decisions: where it has none, those that the series suggests."""
        choices = self.choices()
        margin = 0.1 * (scales.high - scales.low) or 1.0
        low, high = (
            min(scales.low - margin, 0) / choices.unit,
            (scales.high + margin) / choices.unit,
        )
        least = choices.least if math.isfinite(choices.least) else min(low, choices.most - 1)
        most = choices.most if math.isfinite(choices.most) else max(high, least + 1)
        return least, float(choices.covering(np.array(most)))

    def state_ranges(self, scales: Scales) -> Mapping[str, tuple[float, float]]:
        """Finite bounds for the state: where it has none, those of the decisions."""
        least, most = self.decision_range(scales)
        ranges = {}
        for name, (low, high) in self.limits().items():
            low = low if math.isfinite(low) else min(high, most) - (most - least)
            ranges[name] = low, high if math.isfinite(high) else low + most - least
        return ranges


def rows_of(facts: Facts, rows: Array) -> Facts:
    """The facts of some moments."""
    return {name: values[rows] for name, values in facts.items()}
