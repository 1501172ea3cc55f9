"""The parameters of `dqn`, which planning and training both read."""

from pathlib import Path
from typing import Any, Literal

from forestep.errors import require_within
from forestep.jobshop.dispatch import RewardName
from forestep.jobshop.training import LearningScheduler

KIND = "dqn-scheduler"


class DispatcherSettings(LearningScheduler):
    """How the dispatcher plans, and how it is trained."""

    model: Path | None = None
    """A file from `forestep train dqn-scheduler`; by default the included weights."""
    samples: int = 1
    """Keep the best of this many plans: the greedy one, and others drawn at random."""
    temperature: float = 0.4
    """How far the boldest drawn plans stray from the best scores."""

    objective: Literal["both", "makespan", "tardiness"] = "both"
    """Training: a network is trained for each objective. Given shops bring their own."""
    shops: int = 1000
    """Training: how many shops to generate. A fifth as many more validate."""
    generations: int = 100
    """Training: rounds of evolution for the rule that gives the warm start."""
    warm_updates: int = 1500
    """Training: updates on that rule's episodes; 0 starts from nothing."""
    updates: int = 1500
    """Training: updates on the network's own episodes."""
    reward: RewardName = "mixed"
    hidden: tuple[int, ...] = (256, 128)
    batch: int = 64
    learning_rate: float = 3e-4
    discount: float = 0.95
    lookahead: int = 5
    """Training: how many rewards a target sums before it trusts the network."""
    epsilon: float = 0.15
    """Training: the first share of random actions, which falls to a tenth of it."""
    imitation: float = 0.2
    """Training: how strongly the rule still pulls after the warm start."""
    replay: int = 50_000
    alpha: float = 0.6
    beta: float = 0.4

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        require_within(1, 1_000_000, samples=self.samples, shops=self.shops, replay=self.replay)
        require_within(0, 1000, temperature=self.temperature, imitation=self.imitation)
        require_within(0, 10**9, generations=self.generations)
        require_within(0, 10**9, warm_updates=self.warm_updates, updates=self.updates)
        require_within(1, 4096, batch=self.batch, lookahead=self.lookahead)
        require_within(0, 1, epsilon=self.epsilon, discount=self.discount)
        require_within(0, 1, alpha=self.alpha, beta=self.beta)
        require_within(1e-9, 1, learning_rate=self.learning_rate)
