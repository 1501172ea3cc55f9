import numpy as np

from forestep.forecast.decisions.agent import DecisionAgent, Layers, Lesson


class RandomSearch(DecisionAgent):
    """A linear policy. Each round plays variants of it on the same paths, and averages the best."""

    rounds: int = 30
    variants: int = 32

    def learn(self, lesson: Lesson) -> Layers:
        practice, random = lesson.practice, np.random.default_rng(lesson.seed)
        best = np.zeros(practice.inputs + 1)
        for done in range(self.rounds):
            tried = best + random.normal(0, 0.2 / (1 + done / 5), (self.variants, len(best)))
            rows, earned = random.integers(len(practice), size=32), np.zeros(self.variants)
            state = practice.state_at(rows, self.variants)
            for _ in range(12):
                sums = (practice.observe(rows, state) * tried[:, 1:]).sum(-1) + tried[:, 0]
                rewards, state, _ = practice.outcomes(rows, state, np.tanh(sums))
                rows, earned = practice.following[rows], earned + rewards.sum(0)
            best = tried[earned.argsort()[-self.variants // 4 :]].mean(0)
        return [best[None, 1:].astype(np.float32), best[:1].astype(np.float32)]
