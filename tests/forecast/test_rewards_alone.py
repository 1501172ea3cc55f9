import pytest
import torch

from forestep.forecast import Model, train
from forestep.rl.actor_critic import Candidates
from forestep_plugins.rl_forecasters.reinforcement import without_extremes
from tests.forecast.conftest import noisy_sine, small

PUBLISHED = {"base": "none", "warm_start": False, "critic": "mlp", "discount": 0.99}


@pytest.mark.parametrize("name", ["td3", "ddpg", "sac"])
def test_a_plain_critic_at_a_discount_of_099_halves_the_error_of_the_last_value(name, tmp_path):
    sizes = {"critic_hidden": "32,32", "shapes": 3, "updates": 350, "learning_rate": 0.02}
    agent, series = small(f"{name}-forecaster", **PUBLISHED, **sizes, drop_extremes=4), noisy_sine()
    model = train(agent, series, window=24, horizon=12, baselines=())
    stages = model.evaluation["stages"]
    assert stages["rl"]["test"]["rmse"] < 0.5 * stages["base"]["test"]["rmse"]
    model.save(tmp_path / "m")
    assert Model.load(tmp_path / "m").forecast(series).table.equals(model.forecast(series).table)


def test_samples_with_extreme_rewards_are_dropped():
    reward = torch.tensor([[0.0, 1], [-9, -8], [-1, 1]])
    kept = without_extremes(Candidates(torch.arange(3), torch.zeros(3, 2, 1), reward), 3)
    assert (kept.state.tolist(), kept.next_state) == ([0, 2], None)
