from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import forestep as fs
from benchmarks.trading.synthetic_bars import signal_bars
from forestep import registry
from forestep.checkpoint import Checkpoint
from forestep.trading.env import PortfolioEnv, VectorPortfolioEnv
from forestep.trading.learning.outcomes import FixedWeights
from forestep.trading.learning.portfolio import Limits, Portfolios

BARS = signal_bars(120, 3, 0.3)
COSTS = {"commission": 0.001, "slippage": 0.0005, "spread": 0.02, "borrow_rate": 0.05}


def small(name="td3-portfolio", **params):
    sizes = {
        "features": "signal",
        "updates": 150,
        "batch": 48,
        "hidden": "16",
        "learning_rate": 0.01,
    }
    return registry.create("strategy", name, **sizes | params)


def play(env, policy):
    observation, info = env.reset()
    infos, rewards, over = [info], [], False
    while not over:
        observation, reward, _, over, info = env.step(policy(observation))
        infos.append(info)
        rewards.append(reward)
    return infos, np.array(rewards)


def test_it_passes_gymnasiums_checker():
    check_env(PortfolioEnv(BARS, features=["signal"], episode_bars=10), skip_render_check=True)


def test_a_replay_of_the_actions_gives_the_backtests_equity():
    late = BARS | {"S2": BARS["S2"][50:]}
    actions = np.random.default_rng(0).uniform(-1 / 3, 1 / 3, (120, 3))
    env, steps = (
        PortfolioEnv(late, band=0, risk_aversion=0, reward_unit=1, **COSTS),
        iter(actions[19:]),
    )
    infos, rewards = play(env, lambda _: next(steps))
    actions[:69, 2] = np.nan  # It has too few bars until then.
    result = fs.backtest(FixedWeights(actions), late, start=BARS["S0"].time[19], **COSTS)
    assert [info["equity"] for info in infos] == pytest.approx(result.equity, rel=1e-12)
    assert rewards == pytest.approx(np.diff(result.equity) / result.equity[:-1])


def test_an_outside_policy_trades_unseen_bars_as_it_does_in_an_environment():
    def policy(observation):
        *_, signal, held = observation.reshape(3, -1).T
        return np.tanh(signal - held)

    known = PortfolioEnv(BARS, features=["signal"], end=BARS["S0"].time[79])
    result = fs.backtest(known.strategy(policy), BARS, **COSTS)
    assert result.time[0] == BARS["S0"].time[80]
    unseen = PortfolioEnv(
        BARS, features=["signal"], scaler=known.scaler, start=result.time[0], **COSTS
    )
    assert [info["equity"] for info in play(unseen, policy)[0]] == result.equity.tolist()
    with pytest.raises(fs.ForestepError, match="trained on S0, S1, S2"):
        fs.backtest(known.strategy(policy), {"S0": BARS["S0"]})
    with pytest.raises(fs.ForestepError, match="knows them"):
        fs.backtest(known.strategy(policy, seen_until="2030"), BARS)


def test_targets_keep_to_the_limits():
    limits, tradable = (
        Limits(max_weight=0.8, gross=1, band=0.05),
        np.array([True, True, True, False]),
    )
    targets = limits.targets(np.array([2, -1, 0, 1.0]), np.array([0.47, 0, 0.01, 0]), tradable)
    np.testing.assert_equal(targets, [np.nan, -0.5, 0, np.nan])


def test_the_symbols_profits_add_up_to_the_change_in_equity():
    accounts = Portfolios(fs.Market(BARS, fs.Settings(**COSTS)), 2)
    accounts.open(np.array([0, 30]))
    for targets in np.random.default_rng(0).uniform(-0.3, 0.3, (20, 2, 3)):
        accounts.step(targets)
    now = accounts.standing()
    assert now.profits.sum(1) == pytest.approx(now.equity - 100_000)
    for call in (
        lambda: accounts.open(np.array([0, 120])),
        lambda: accounts.open(np.array([0, 0]), np.array([1, 1])),
        lambda: accounts.step(np.zeros((2, 2))),
        lambda: accounts.step(np.full((2, 3), np.inf)),
    ):
        with pytest.raises(fs.ForestepError):
            call()


def test_an_observation_knows_no_later_bar():
    scaler, early = PortfolioEnv(BARS).scaler, {name: bars[:41] for name, bars in BARS.items()}
    start = BARS["S0"].time[39]
    short, long = (
        PortfolioEnv(bars, scaler=scaler, start=start).reset()[0] for bars in (early, BARS)
    )
    assert np.array_equal(short, long)


@pytest.mark.parametrize("action", [[0, 0], [0, np.nan, 0], "abc"])
def test_a_bad_action_is_refused(action):
    env = VectorPortfolioEnv(BARS, 1)
    env.reset()
    with pytest.raises(fs.ForestepError, match="each of the 3 symbols"):
        env.step([action])


@pytest.mark.parametrize("name", ["td3-portfolio", "sac-portfolio"])
def test_it_finds_a_planted_edge_and_a_backtest_repeats_its_test(name, tmp_path):
    bars = signal_bars(700, 3, 0.4)
    training = fs.train(small(name), bars, commission=0.0005)
    assert training.verdict.startswith("A possible edge")
    training.save(tmp_path / "m")
    saved = registry.create("strategy", name, model=tmp_path / "m")
    result = fs.backtest(saved, bars, commission=0.0005)
    assert np.array_equal(result.equity, training.best.test.equity)


def test_holding_a_rising_market_is_no_edge():
    class Hold(fs.Learner):
        def fit(self, task):
            return fs.Fit(Checkpoint("hold", {}), 0)

        def on_bar(self, ctx):
            if not ctx["S0"].position:
                ctx["S0"].target(weight=1)

    growth = 1.01 ** np.arange(120)
    rising = BARS["S0"].replaced(
        {name: BARS["S0"][name] * growth for name in ("open", "high", "low", "close")}
    )
    training = fs.train(Hold(), BARS | {"S0": rising})
    assert "the same positions at other times did as well" in training.verdict


def test_it_stays_flat_on_random_walks():
    training = fs.train(small(), signal_bars(700, 3, 0), commission=0.0005)
    assert training.verdict.startswith("No edge found: the agent stayed out")


def test_the_test_bars_change_nothing_that_is_learned():
    bars, other = signal_bars(300, 2, 0.4), signal_bars(300, 2, 0.4, seed=1)
    mixed = {
        name: own.replaced(
            {"columns": {"signal": np.r_[own["signal"][:240], other[name]["signal"][240:]]}}
        )
        for name, own in bars.items()
    }
    first, second = (fs.train(small(updates=30), one).fit for one in (bars, mixed))
    np.testing.assert_equal(first.checkpoint.tensors, second.checkpoint.tensors)
    np.testing.assert_equal(
        (first.checkpoint.scaler, first.curve), (second.checkpoint.scaler, second.curve)
    )


def test_the_command_trains_on_several_files_and_reports_positions(cli):
    files = [f"{name}.csv" for name in ("S0", "S1")]
    for file, bars in zip(files, signal_bars(400, 2, 0.6).values(), strict=True):
        bars.to_polars().write_csv(file)
    sizes = ("-p", "updates=120", "-p", "batch=48", "-p", "learning_rate=0.01")
    run = ("train", "td3-portfolio", *files, *sizes)
    outcome = cli(*run, "-p", "features=signal", "--out", "m", "--report", "r.html")
    assert "edge" in outcome.out
    assert "Candle reward" not in outcome.out
    assert "share of equity" in Path("r.html").read_text()
    assert cli(*run, "--resume", "m", "-p", "gross=0.5").status == 0
    assert "extra columns are: signal" in cli(*run, "-p", "features=sgnal").err
    assert "td3-portfolio" in cli("train", "dqn-trader", *files).err


def test_a_saved_model_of_this_format_keeps_its_trades():
    model = Path(__file__).with_name("portfolio.safetensors")
    result = fs.backtest(
        registry.create("strategy", "td3-portfolio", model=model), signal_bars(400, 2, 0.6)
    )
    assert result.stats["total_return"] == pytest.approx(0.093095, rel=1e-3)
