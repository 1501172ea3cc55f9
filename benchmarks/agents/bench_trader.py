"""The DQN trader's speed: updates, states, environment steps, and memory on a million bars."""

import sys
from collections.abc import Callable

import gymnasium as gym
import numpy as np
import pandas as pd
import talib
from gym_anytrading.envs import ForexEnv
from numpy.lib.stride_tricks import sliding_window_view
from stable_baselines3 import DQN
from stable_baselines3.common.logger import Logger

import forestep as fs
from benchmarks.harness import best_seconds, peak_megabytes, report
from forestep.rl.runtime import threads
from forestep.trading.env import TradingEnv, VectorTradingEnv
from forestep.trading.learning.accounts import all_rewards
from forestep.trading.learning.learner import Task
from forestep.trading.learning.state import Experience, States
from forestep.trading.rewards import CandleBody
from forestep_plugins.dqn_trader import training
from forestep_plugins.dqn_trader.strategy import DqnTrader

Job = Callable[[], object]
BATCH, HISTORY, UPDATES = 100, 20, 100


def experience_of(bars: fs.Bars, history: int = HISTORY) -> Experience:
    states = States(bars, len(bars), history)
    rows = states.rows(with_next=True)
    return Experience(states, rows, all_rewards(CandleBody(), fs.Market(bars), rows, {}))


def updates() -> None:
    """Sampling, the target, the gradient and Adam on 240-256-128-3. Neither side steps an env."""
    bars, trader = fs.sample_bars(20_000, step="h"), DqnTrader()
    dqn = training.build(trader, 12 * HISTORY, CandleBody(), Task(bars, 1))
    update = training.updater(trader, dqn, experience_of(bars), 0)
    peer = DQN(
        "MlpPolicy",
        TradingEnv(bars),
        buffer_size=20_000,
        learning_starts=10**9,
        policy_kwargs={"net_arch": [256, 128]},
        device="cpu",
    )
    peer.learn(5_000)
    peer.set_logger(Logger(None, []))

    def on(count: int, job: Job) -> Job:
        return threads(count)(job)

    def ours() -> None:
        for done in range(UPDATES):
            update(done)

    def theirs() -> None:
        peer.train(UPDATES, BATCH)

    seconds = best_seconds(
        *(on(count, job) for job in (ours, theirs) for count in (1, 2)), rounds=3
    )
    rates = [f"{UPDATES / time:,.0f}" for time in seconds]
    detail = f"{rates[0]} and {rates[1]}/s on 1 and 2 threads; theirs {rates[2]} and {rates[3]}"
    ratio = min(seconds[2:]) / min(seconds[:2])
    report("DQN updates against stable-baselines3", ratio, at_least=1.5, detail=detail)


def plain_batches(bars: fs.Bars, history: int, batches: int) -> None:
    high, low, close, open = bars.high, bars.low, bars.close, bars.open
    days = bars.time.astype("datetime64[D]")
    macd, signal, _ = talib.MACDEXT(close, 12, 1, 26, 1, 9, 0)
    body = close - open
    columns = [
        *(body, high - open, low - open, bars.volume / 1000),
        (bars.time - days) // np.timedelta64(1, "h"),
        (days.view(np.int64) + 4) % 7,
        days.astype("datetime64[M]").view(np.int64) % 12 + 1,
        *(talib.RSI(close, 14), talib.CCI(high, low, close, 14)),
        *(talib.SMA(talib.TRANGE(high, low, close), 14), macd, signal),
    ]
    values = np.empty((len(bars) - 33, 12), np.float32)
    for place, column in enumerate(columns):
        warm = column[33:]
        values[:, place] = (warm - warm.mean()) / (warm.std() or 1)
    windows = sliding_window_view(values.ravel(), 12 * history)[::12]
    label = body[33 + history :].astype(np.float32)
    rewards = np.stack(
        [np.minimum(label, 2 * label), np.minimum(-label, -2 * label), -abs(label)], 1
    )
    random = np.random.default_rng(0)
    for _ in range(batches):
        rows = random.integers(len(rewards), size=BATCH)
        _ = windows[rows], windows[rows + 1], rewards[rows]


def batches(count: int, history: int, drawn: int = 1_000) -> None:
    bars = fs.sample_bars(count, step="h")

    def ours() -> None:
        experience = experience_of(bars, history)
        for batch in range(drawn):
            experience.draw(BATCH, 0, batch)

    own, plain = best_seconds(ours, lambda: plain_batches(bars, history, drawn), rounds=3)
    label = f"{count:,} bars to {drawn:,} batches, history {history}, against NumPy"
    report(label, plain / own, at_least=3, detail=f"{own * 1e3:.1f} ms against {plain * 1e3:.1f}")


def steps(reward: str, accounts: int, count: int = 20_000) -> None:
    """Random actions, so that two steps in three trade. The peer shows 2 features a bar, not 12."""
    bars = fs.sample_bars(count + 100, step="h")
    peer: gym.Env = ForexEnv(pd.DataFrame({"Close": bars.close}), HISTORY, (HISTORY, len(bars)))
    random = np.random.default_rng(0)
    peer_actions = random.integers(2, size=count).tolist()
    if accounts == 1:
        env = TradingEnv(bars, reward=reward, commission=1e-5)
        own_actions = random.integers(3, size=count).tolist()
    else:
        env = VectorTradingEnv(bars, accounts, reward=reward, episode_bars=500, commission=1e-5)
        own_actions = random.integers(3, size=(550, accounts))

    def ours() -> None:
        env.reset(seed=0)
        for actions in own_actions:
            env.step(actions)

    def theirs() -> None:
        peer.reset(seed=0)
        for action in peer_actions:
            peer.step(action)

    own_seconds, peer_seconds = best_seconds(ours, theirs, rounds=3)
    own, other = np.size(own_actions) / own_seconds, count / peer_seconds
    label = f"Steps of {accounts:,} environment(s), {reward}, against gym-anytrading"
    target = 20 if accounts > 1 else 2
    report(label, own / other, at_least=target, detail=f"{own:,.0f}/s against {other:,.0f}")


def memory() -> None:
    code = (
        "import forestep as fs\nfrom forestep.trading.learning.training import train\n"
        "from forestep_plugins.dqn_trader.strategy import DqnTrader\n"
        "train(DqnTrader(history=200), fs.sample_bars(1_000_000, step='m'))"
    )
    report("Training on 1,000,000 bars with history 200", peak_megabytes(code), "MB", at_most=1_000)


def states() -> None:
    for count, history in ((45_000, 20), (1_000_000, 20), (45_000, 200), (1_000_000, 200)):
        batches(count, history)


def environments() -> None:
    for reward, accounts in (("net", 4_096), ("net", 256), ("net", 1)):
        steps(reward, accounts)


PARTS = {part.__name__: part for part in (updates, states, environments, memory)}
if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
