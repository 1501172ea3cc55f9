"""The parameters of `dqn`, which planning and training both read."""

from pathlib import Path
from typing import Any, Literal

from forestep.errors import require_within
from forestep.jobshop.dispatch import MAX_WIDTH, WIDTH, RewardName
from forestep.jobshop.training import LearningScheduler


class DispatcherSettings(LearningScheduler):
    """How the dispatcher plans, and how it is trained."""

    model: Path | None = None
    """A file from `forestep train dqn-scheduler`; by default the included weights."""
    samples: int = 1
    """Keep the best of this many plans: the greedy one, and others drawn at random."""
    temperature: float = 0.4
    """How far the boldest drawn plans stray from the best scores."""
    width: int | None = None
    """How many pairs the network chooses from; by default as in its training, which is 8."""

    objective: Literal["both", "makespan", "tardiness"] = "both"
    """Training: a network is trained for each objective. Given shops bring their own."""
    shops: int = 1000
    """Training: how many shops to generate. A fifth as many more validate."""
    start: str = "auto"
    """Training: the teacher of the warm start. `evolved` tunes a rule, `included` takes the
    included weights, and any scheduler's name, such as `atc` or `search`, takes its plans. `auto`
    is `included` for your own shops, and `evolved` for generated ones."""
    generations: int = 100
    """Training: rounds of evolution for the `evolved` teacher."""
    warm_updates: int = 2000
    """Training: updates on the teacher's episodes; 0 starts from nothing."""
    updates: int = 3000
    """Training: updates of Q-learning. The number of rollouts grows with it."""
    reward: RewardName = "mixed"
    """Training: what rollouts are compared by. `sparse` is the objective at the end, `dense` an
    estimate of it over the lookahead, and `mixed` adds lost machine time and the rush penalty."""
    rush_penalty: float | None = None
    """Training: the cost of each unit of time that a rush order waits, late or not, beside the
    weighted tardiness. By default 0.1 under the `mixed` reward, and otherwise 0."""
    lookahead: float = 10
    """Training: how far a rollout runs for tardiness, in mean operation durations."""
    epsilon: float = 0.1
    """Training: the most that chance adds to a score, so that episodes in one shop differ."""
    imitation: float = 0.7
    """Training: the share of a target that is the warm start's own score. The rest is measured."""
    hidden: tuple[int, ...] = (64, 32)
    batch: int = 256
    learning_rate: float = 1e-3
    replay: int = 300_000
    """Training: how many comparisons are kept."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(1, 1_000_000, samples=self.samples, shops=self.shops, replay=self.replay)
        require_within(0, 1000, temperature=self.temperature, epsilon=self.epsilon)
        require_within(0, 10**9, generations=self.generations, rush_penalty=self.rush_penalty)
        require_within(0, 10**9, warm_updates=self.warm_updates, updates=self.updates)
        require_within(1, 4096, batch=self.batch, lookahead=self.lookahead)
        require_within(1, MAX_WIDTH, width=self.width)
        require_within(0, 1, imitation=self.imitation)
        require_within(1e-9, 1, learning_rate=self.learning_rate)

    @property
    def shortlist(self) -> int:
        """The `width` to train with."""
        return self.width or WIDTH
