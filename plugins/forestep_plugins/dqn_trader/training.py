"""Training the DQN trader. Every action's reward is known at every bar, so it needs no episodes."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from forestep import Bars, ForestepError
from forestep.checkpoint import Checkpoint, nest, unnest
from forestep.errors import require_within
from forestep.rl import loop
from forestep.rl.dqn import DQN, Bootstrap, DQNSettings, Transitions, best_value
from forestep.rl.networks import DuelingMlp, Mlp, load_weights, weights_of
from forestep.rl.replay import Priorities
from forestep.rl.runtime import choose_device, seeded, threads
from forestep.trading.execution.market import Market
from forestep.trading.learning.accounts import all_rewards
from forestep.trading.learning.learner import Task
from forestep.trading.learning.state import WARM_UP, Experience, Rows, Singles, States
from forestep.trading.rewards import FLAT, Reward
from forestep.training.fit import Fit
from forestep_plugins.dqn_trader.policy import Policy
from forestep_plugins.dqn_trader.settings import TraderSettings

_VALIDATIONS = 10
_MOST_VALIDATION_BARS = 20_000
_MOST_UPDATES, _LARGEST_BATCH = 100_000_000, 100_000


def same_action(values: Tensor, choosing: Tensor) -> Tensor:
    """The method's bootstrap: buy and sell take their own next value, and flat takes the best."""
    return torch.cat([values[:, :FLAT], best_value(values, choosing)[:, None]], dim=1)


def from_new_position(values: Tensor, choosing: Tensor) -> Tensor:
    """With 3 values for each position: an action leads to the best value of its own position."""
    return best_value(values.view(-1, 3, 3), choosing.view(-1, 3, 3)).repeat(1, 3)


def build(trader: TraderSettings, inputs: int, reward: Reward, task: Task) -> DQN:
    """The untrained learner. It starts out flat on every bar."""
    outputs = 9 if reward.uses_account else 3
    with seeded(task.seed):
        network = (DuelingMlp if trader.dueling else Mlp)([inputs, *trader.hidden, outputs])
    *_, last_weight, last_bias = (weight.data for weight in network.parameters())
    last_weight.zero_()
    last_bias.zero_()[trader.dueling + FLAT :: 3] = 1e-3
    bootstrap: Bootstrap = same_action if trader.target == "same-action" else best_value
    settings = DQNSettings(
        discount=trader.discount,
        learning_rate=trader.learning_rate,
        sync_every=trader.sync_every,
        tau=trader.tau,
        double=trader.double,
        huber=trader.huber,
        wait_for_sync=True,
    )
    network.to(choose_device(task.device))
    return DQN(network, settings, from_new_position if reward.uses_account else bootstrap)


def updater(
    trader: TraderSettings, dqn: DQN, experience: Experience, seed: int
) -> Callable[[int], float]:
    """One update on a batch of the trader's sampler."""
    device = dqn.optimizer.weights[0].device
    priorities = None
    if trader.sampler == "prioritised":
        priorities = Priorities(len(experience))
        priorities.admit(np.arange(len(experience)))
    random = np.random.default_rng([seed, dqn.optimizer.steps])

    def update(_: int) -> float:
        weight = None
        if priorities:
            places, weights = priorities.draw(trader.batch, random)
            arrays, weight = experience.take(places), torch.from_numpy(weights).to(device)
        else:
            arrays = experience.draw(
                trader.batch, seed, dqn.optimizer.steps, trader.sampler == "recent"
            )
        state, next_state, reward = (torch.from_numpy(array).to(device) for array in arrays)
        loss, errors = dqn.update(Transitions(state, reward, next_state, weight=weight))
        if priorities:
            priorities.update(places, errors)
        return loss

    return update


def _rows(states: States, reward: Reward, start: int, end: int, part: str) -> Rows:
    """The bars of a part whose next state and reward lie inside it too."""
    rows = states.rows(start, max(end - reward.reach + 1, 0), with_next=True)
    if not len(rows):
        raise ForestepError(
            f"The {end - start:,} {part} bars are too few: the indicators need {WARM_UP} or more to "
            f"warm up, a state {states.history:,} and its reward {reward.reach:,}."
        )
    return rows


def _validator(
    dqn: DQN, states: States, rows: Rows, rewards: Singles, caution: float
) -> Callable[[], float]:
    """The mean reward per bar of the greedy policy, which starts flat.

    Where the reward is the account's, `caution` standard errors are taken off. Staying flat has
    none, so a profit that could well be luck does not beat it.
    """
    places = np.arange(len(rows))

    def validate() -> float:
        policy = Policy(weights_of(dqn.network), states.size)
        table = policy.table(states, rows[0], rows[-1] + 1)[rows - rows[0]]
        if rewards.ndim == 2:
            return float(rewards[places, table[:, FLAT]].mean())
        actions = [FLAT]
        for choices in table.tolist():
            actions.append(choices[actions[-1]])
        earned = rewards[places, actions[:-1], actions[1:]]
        return float(earned.mean() - caution * earned.std() / len(earned) ** 0.5)

    return validate


def fit(trader: TraderSettings, task: Task) -> Fit:
    """Train, from scratch or on from the trader's model, and keep what validates best."""
    require_within(0, _MOST_UPDATES, updates=trader.updates)
    require_within(1, _LARGEST_BATCH, batch=trader.batch)
    if not 0 <= trader.caution < np.inf:
        raise ForestepError(f"caution must be 0 or more standard errors, not {trader.caution}.")
    if not isinstance(task.bars, Bars):
        raise ForestepError("dqn-trader trades one symbol. For several, train td3-portfolio.")
    train_end = task.training.stop
    bars, reward, sizing = task.bars, trader.reward_plugin(), trader.sizing()
    resumed = trader.checkpoint if trader.has_model else None
    states = (
        trader.states(bars) if resumed else States(bars, train_end, trader.history, trader.features)
    )
    train_rows = _rows(states, reward, 0, train_end, "training")
    validation_rows = _rows(states, reward, task.train_end, len(bars), "validation")[
        -_MOST_VALIDATION_BARS:
    ]
    rewards = all_rewards(reward, Market(bars[:train_end], task.settings), train_rows, sizing)
    validation_rewards = all_rewards(reward, Market(bars, task.settings), validation_rows, sizing)
    unit = float(np.abs(rewards).mean()) or 1.0

    with threads(1):
        dqn = build(trader, states.size, reward, task)
        validate = _validator(dqn, states, validation_rows, validation_rewards, trader.caution)
        earlier = None
        if resumed:
            with resumed.reading():
                unit = float(resumed.info["reward_unit"])
                earlier = unnest(resumed.tensors, "best")
                load_weights(dqn.network, earlier)
                earlier_score = validate()
                dqn.restore(unnest(resumed.tensors, "last"))
        done = dqn.optimizer.steps
        experience = Experience(states, train_rows, rewards.reshape(len(rewards), -1) / unit)
        history = loop.train(
            dqn.network,
            updater(trader, dqn, experience, task.seed),
            trader.updates,
            validate=validate,
            every=min(max(-(-trader.updates // _VALIDATIONS), 1), 1_000),
            # The policy changes fastest around the first syncs, when the future term sets in.
            also_at=() if done else (trader.sync_every, 2 * trader.sync_every),
            score_start=True,
            restore_best=False,
            progress=task.progress,
        )

    best, score = history.best_weights, history.best_score
    market = {"symbol": bars.symbol, "bar_microseconds": int(bars.interval.astype(int))}
    note = f"Kept the weights of update {done + history.best_update:,}, which validated best."
    if trader.keep == "last":
        best, score = weights_of(dqn.network), history.curve[-1]["score"]
        note = "Kept the last weights, as asked."
    elif earlier and earlier_score >= score:
        best, score = earlier, earlier_score
        market = {key: trader.checkpoint.info.get(key) for key in market}
        note = "Kept the earlier model's weights: no later ones validated better."
    elif not done + history.best_update:
        note = "Nothing that it learned clearly beat staying flat in validation, so it stays flat."
    checkpoint = Checkpoint(
        trader.kind,
        nest(best=best, last=dqn.state()),
        trader.settings(),
        states.schema,
        vars(states.scaler),
        {"reward_unit": unit, "seed": task.seed, **market},
    )
    curve = [point | {"update": done + point["update"]} for point in history.curve]
    return Fit(checkpoint, score, curve, [note])
