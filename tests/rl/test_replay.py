import numpy as np
import pytest
import torch

from forestep import ForestepError
from forestep.rl.replay import Replay


def test_the_ring_keeps_the_newest_entries_with_their_fields_together():
    replay = Replay(5)
    for first, last in ((0, 3), (3, 4), (4, 17), (17, 19)):
        numbers = np.arange(first, last)
        replay.add(number=numbers, pair=np.stack([numbers, -numbers], 1) / 2)
        sample = replay.sample(200)
        assert set(sample["number"].tolist()) == set(range(max(0, last - 5), last))
        assert torch.equal(sample["pair"][:, 1], sample["number"] / -2)
    assert sample["pair"].dtype == torch.float32
    assert sample.weight is None


def test_priorities_set_the_odds_and_the_weights():
    replay = Replay(10, alpha=0.5, beta=1.0)
    replay.add(error=[1.0, 4.0, 25.0])
    sample = replay.sample(3)
    replay.reprioritise(sample, sample["error"])
    sample = replay.sample(8_000)
    assert np.bincount(sample.slots) == pytest.approx([1_000, 2_000, 5_000], abs=2)
    assert sample.weight.numpy() == pytest.approx(sample["error"].numpy() ** -0.5, rel=1e-4)
    replay.add(error=[0.0])
    assert np.mean(replay.sample(1_300).slots == 3) == pytest.approx(5 / 13, abs=0.01)


def test_mistakes_are_named():
    replay = Replay(4, alpha=0.6)
    with pytest.raises(ForestepError, match="empty"):
        replay.sample(1)
    replay.add(state=np.zeros((2, 3)), reward=np.zeros(2))
    with pytest.raises(ForestepError, match="shapes"):
        replay.add(state=np.zeros((2, 3)), reward=np.zeros(1))
    with pytest.raises(ForestepError, match="priority cannot be nan"):
        replay.reprioritise(replay.sample(1), torch.tensor([np.nan]))
