from collections.abc import Mapping

from forestep.forecast.decisions.problem import Array, Problem, State


class Backlog(Problem):
    """How much work to staff for. What is not done waits, at a price, and idle staff is wasted."""

    wage: float = 1.0
    waiting: float = 0.5

    @property
    def smooth(self) -> bool:
        return True  # `step` has no jumps, and uses arithmetic and clip alone.

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {"backlog": (0, float("inf"))}

    def step(self, state: State, decision: Array, actual: Array) -> tuple[Array, State]:
        backlog = (state["backlog"] + actual - decision).clip(min=0)
        return self.wage * decision + self.waiting * backlog, {"backlog": backlog}
