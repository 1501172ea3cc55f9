"""Decisions that rest on a forecast: costs, the rules to beat, and what an agent sees."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Flags, Floats, Rows
from forestep.forecast.data.windows import Span
from forestep.forecast.models.framing import Singles
from forestep.params import Configurable

Act = Callable[[Singles], Singles]
_QUANTILES = np.r_[0.01, 0.025, np.linspace(0.05, 0.95, 19), 0.975, 0.99]
_STEPS_SEEN = 12


@dataclass(frozen=True)
class Choices:
    """The decisions that are allowed. One unit of a decision serves `unit` of the series."""

    unit: float = 1.0
    whole: bool = False
    least: float = 0.0
    most: float = math.inf

    def __post_init__(self) -> None:
        if not (0 < self.unit < math.inf and self.least < self.most):
            raise ForestepError(
                f"A decision's unit must be above 0 and its least value below its most: {self}."
            )

    def nearest(self, wanted: Floats) -> Floats:
        """The allowed decision nearest to each wanted one."""
        return (wanted.round() if self.whole else wanted).clip(self.least, self.most)

    def covering(self, wanted: Floats) -> Floats:
        """The same, rounded up."""
        return self.nearest(np.ceil(wanted) if self.whole else wanted)


class Cost(Configurable):
    """The price of a decision for the next step. It need not be smooth."""

    def choices(self) -> Choices:
        """The allowed decisions: by default any amount from 0 up, in the series' units."""
        return Choices()

    def cost(self, decision: Floats, previous: Floats, actual: Floats) -> Floats:
        """Element by element, what `decision` costs after `previous` when `actual` comes."""
        raise NotImplementedError

    def __call__(self, decision: Floats, previous: Floats, actual: Floats) -> Floats:
        """`cost`, checked."""
        name = type(self).__name__
        given = np.broadcast_arrays(decision, previous, actual)
        with blame(name):
            costs = np.asarray(self.cost(*(array.flatten() for array in given)), dtype=float)
        if costs.shape != (given[0].size,) or not np.isfinite(costs).all():
            raise ForestepError(f"{name}.cost must return a finite number for each decision.")
        return costs.reshape(given[0].shape)


class Outlook(NamedTuple):
    """What is known before each of some decisions. Amounts are in units of the decision."""

    latest: Floats
    """[moments, 2]: the two newest values."""
    forecast: Floats
    calendar: Floats

    @classmethod
    def of(cls, span: Span, forecast: Floats, choices: Choices) -> Self:
        """The outlook at each window of a span, given the forecasts made there."""
        parts = [
            (windows.values[:, -2:].copy(), windows.calendar)
            for windows in map(Span.windows, span.chunks())
        ]
        latest, calendar = map(np.concatenate, zip(*parts, strict=True))
        latest = span.layout.unscale(latest)
        return cls(latest / choices.unit, forecast[:, :_STEPS_SEEN] / choices.unit, calendar)


class Rule(NamedTuple):
    """Cover the forecast plus `margin`. Come down only past a surplus of `slack`, keeping `spare`.

    With arrays as its fields it is many rules at once.
    """

    margin: Any
    slack: Any = 0.0
    spare: Any = 0.0

    def decide(self, forecast: float, held: Floats, choices: Choices) -> Floats:
        """The next decision after `held`."""
        wanted = choices.covering(np.asarray(forecast + self.margin))
        return np.where(held > wanted + self.slack, wanted + self.spare, np.maximum(wanted, held))


@dataclass(frozen=True)
class Decider:
    """How decisions are made and saved. An action `a` changes what is held by `reach * a`."""

    choices: Choices
    reach: float
    centre: float
    spread: float
    rule: Rule
    by_agent: bool = False

    @classmethod
    def fit(cls, training: Outlook, choices: Choices) -> Self:
        """The scales of the training span."""
        levels = training.latest[:, -1]
        reach = 2 * float(np.quantile(np.abs(np.diff(levels, append=levels[-1])), 0.995))
        reach = max(reach, 4.0) if choices.whole else reach or 1.0
        return cls(choices, reach, float(levels.mean()), float(levels.std()) or 1.0, Rule(0.0))

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return replace(cls(**saved), choices=Choices(**saved["choices"]), rule=Rule(*saved["rule"]))

    def observe(self, outlook: Outlook, rows: Rows, held: Floats) -> Singles:
        """What an agent sees at `rows` when it holds `held`, which has the same shape."""
        held = held[..., None]
        needs = np.concatenate([outlook.latest[rows], outlook.forecast[rows]], -1)
        level = ((held - self.centre) / self.spread).clip(-3, 3)
        parts = [((needs - held) * (3 / self.reach)).clip(-10, 10), level, outlook.calendar[rows]]
        return np.concatenate(parts, -1, dtype=np.float32)

    def move(self, held: Floats, action: Singles) -> Floats:
        """The decisions that actions [..., 1] stand for."""
        return self.choices.nearest(held + self.reach * action[..., 0].clip(-1, 1).astype(float))

    def decide(self, outlook: Outlook, row: int, held: Floats, act: Act | None = None) -> Floats:
        """The next decision of an agent or, without one, of the rule."""
        if act is None:
            return self.rule.decide(outlook.forecast[row, 0], held, self.choices)
        return self.move(held, act(self.observe(outlook, np.full(held.shape, row), held)))


@dataclass(frozen=True)
class Stretch:
    """A run of decisions whose outcomes are known."""

    outlook: Outlook
    actual: Floats
    """In the user's units."""
    scored: Flags
    followed: Flags
    cost: Cost

    @classmethod
    def of(cls, span: Span, forecast: Floats, cost: Cost, choices: Choices) -> Self:
        """The decisions at each window of a span."""
        following = replace(span, origins=span.origins + 1)
        scored = np.concatenate([~np.isnan(chunk.actual()[:, 0]) for chunk in span.chunks()])
        outlook = Outlook.of(span, forecast, choices)
        return cls(outlook, following.latest(), scored, span.followed(), cost)

    def play(self, decider: Decider, act: Act | None = None) -> tuple[Floats, Floats]:
        """The decisions in turn and their costs: [moments, rules]. All start from the last need."""
        start = decider.choices.covering(self.outlook.latest[0, -1:])
        path = [np.repeat(start, np.size(decider.rule.margin))]
        for row in range(len(self.actual)):
            path.append(decider.decide(self.outlook, row, path[-1], act))
        held = np.array(path)
        return held[1:], self.cost(held[1:], held[:-1], self.actual[:, None])

    def mean_cost(self, decider: Decider, act: Act | None = None) -> float:
        """The mean cost a step, over the steps whose value was really observed."""
        return float(self.play(decider, act)[1][self.scored].mean())

    def tuned_rules(self, decider: Decider) -> tuple[Decider, Decider]:
        """The cheapest quantile rule on this stretch, and the cheapest with hysteresis."""
        errors = self.actual / decider.choices.unit - self.outlook.forecast[:, 0]
        slacks = np.unique(
            replace(decider.choices, least=0, most=math.inf).nearest(
                np.linspace(0, 0.7 * decider.reach, 9)
            )
        )
        grid = [
            (margin, slack, spare)
            for margin in np.ravel(np.quantile(errors[self.scored], _QUANTILES)).tolist()
            for slack in slacks.tolist()
            for spare in sorted({0.0, slack})
        ]
        rules = Rule(*np.array(grid).T)
        costs = self.play(replace(decider, rule=rules))[1][self.scored].mean(0)
        plain, best = np.where(rules.slack == 0, costs, np.inf).argmin(), costs.argmin()
        return replace(decider, rule=Rule(*grid[plain])), replace(decider, rule=Rule(*grid[best]))
