"""Tunes the rules, trains an agent, and scores them all on the same forecasts."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame, missing_extra
from forestep.forecast.arrays import Floats
from forestep.forecast.decisions.agent import (
    DecidingForecaster,
    DecisionAgent,
    Layers,
    Lesson,
    Network,
    Practice,
)
from forestep.forecast.decisions.cost import Cost
from forestep.forecast.decisions.decisions import Decisions, installed_name
from forestep.forecast.decisions.policies import (
    AGENT,
    FORESIGHT,
    NOTHING,
    PLANNER,
    UNTRAINED,
    planner_of,
    simple_rules,
)
from forestep.forecast.decisions.problem import Facts, Problem, Rule, Scales, rows_of
from forestep.forecast.decisions.simulation import History
from forestep.forecast.evaluation.outlook import Outlook, Parts
from forestep.forecast.models.forecaster import clearly_better
from forestep.training.driver import Progress

AgentLike = DecisionAgent | type[DecisionAgent] | str
_MOST_TRAINED, _MOST_TUNED, _MOST_TESTED = 60_000, 10_000, 100_000
_MOST_SERIES = 200
_PIECE = 256
_LEAST_BLOCK = 14


def agent_for(problem: Problem, agent: AgentLike, forecaster: object) -> DecisionAgent | None:
    """The agent that is asked for. "auto" is the forecaster's own, or else what suits the problem."""
    if agent == "auto":
        if isinstance(forecaster, DecidingForecaster):
            return forecaster.agent()
        if isinstance(problem, Cost) or missing_extra("rl"):
            return None
        agent = "gradient" if problem.smooth else "td3"
    return None if agent == "none" else registry.instance("agent", agent)


def require_horizon(problem: Problem, horizon: int) -> None:
    """Refuse a forecast that is too short for the problem."""
    if horizon < problem.horizon:
        raise ForestepError(
            f"{type(problem).__name__} needs a horizon of at least {problem.horizon} steps, "
            f"not {horizon}."
        )


def _histories(problem: Problem, parts: Sequence[Parts]) -> tuple[History, History, History]:
    """Training, validation and test: of many series a fixed sample, and of long ones a stretch."""
    usable = [part for part in parts if all(map(len, part))]
    if not usable:
        raise ForestepError("No series is long enough to train, validate and test decisions on.")
    chosen = np.sort(np.random.default_rng(0).permutation(len(usable))[:_MOST_SERIES])
    train, validation, test = zip(*(usable[at] for at in chosen), strict=True)
    require_horizon(problem, train[0].forecast.shape[1])
    with blame(type(problem).__name__):
        return (
            History(problem, [one[-(_MOST_TRAINED // len(chosen)) :] for one in train]),
            History(
                problem, [one[-max(_MOST_TUNED // len(chosen), _PIECE) :] for one in validation]
            ),
            History(problem, [one[: _MOST_TESTED // len(chosen)] for one in test]),
        )


def _costs(history: History, rule: Rule, facts: Facts, settings: Floats) -> Floats:
    """The cost at each moment under each of some settings: [settings, moments]."""
    columns = list(settings.T[..., None])
    return history.play(
        lambda state, now: rule.decide(state, now, columns), facts, settings=len(settings)
    )


def clearly_cheaper(history: History, costs: Floats, usual: Floats) -> bool:
    """Whether `costs` at each moment are below the `usual` ones by more than chance explains.

    Of several series, the others must gain too when the one that gains most is left out, since one
    large series would otherwise choose the policy for all.
    """
    series = np.repeat(np.arange(len(history.lengths)), history.lengths)
    gains = np.bincount(series, (usual - costs) * history.scored)
    if len(gains) > 1 and gains.sum() <= gains.max():
        return False
    steps = np.arange(len(history)) - history.firsts[series]
    own, other = (-np.bincount(steps, one * history.scored).astype(float) for one in (costs, usual))
    # A decision's luck lasts until it has had its effect, and for a while after. Gains also
    # follow the season, which is no luck.
    season = history.outlooks[0].histories.schema.season
    return clearly_better(own, other, max(4 * history.problem.horizon, _LEAST_BLOCK, season))


class _Contest:
    """The mean costs of the policies so far, and the settings that won on validation."""

    def __init__(self, validation: History, test: History) -> None:
        self._validation, self._test = validation, test
        self.costs: dict[str, dict[str, float]] = {}
        self.tuned: dict[str, list[float]] = {}
        self._moments: dict[str, Floats] = {}

    def enter(self, name: str, rule: Rule, facts: tuple[Facts, Facts] | None = None) -> None:
        validation, test = self._validation, self._test
        known, unseen = facts or (
            one.read(rule.read, name == FORESIGHT) for one in (validation, test)
        )
        settings = rule.settings(
            rows_of(known, np.flatnonzero(validation.scored)), validation.actual[validation.scored]
        )
        costs = _costs(validation, rule, known, settings)
        means = validation.mean(costs)
        best = means.argmin()
        self.tuned[name], self._moments[name] = settings[best].tolist(), costs[best].copy()
        tested = test.mean(_costs(test, rule, unseen, settings[best, None])).item()
        self.costs[name] = {"validation": float(means[best]), "test": tested}

    def clearly_beats(self, name: str, other: str) -> bool:
        return clearly_cheaper(self._validation, self._moments[name], self._moments[other])

    def best(self, names: Sequence[str]) -> str:
        """Of equals, the first."""
        return min(names, key=lambda name: self.costs[name]["validation"])


def _with_savings(costs: dict[str, dict[str, float]], usual: str) -> dict[str, dict[str, float]]:
    """Savings count from the usual rule or, where that is worse, from doing nothing."""
    idle = costs[NOTHING]["test"]
    base = min(costs[usual]["test"], idle)
    return {
        name: own
        | {
            "saving": (base - own["test"]) / abs(base) if base else math.nan,
            "gain_over_nothing": idle - own["test"],
        }
        for name, own in costs.items()
    }


def practice_on(problem: Problem, outlooks: Sequence[Outlook]) -> Practice:
    """Some forecasts as an agent practises on them, with the rules tuned on the same."""
    require_horizon(problem, outlooks[0].forecast.shape[1])
    outlooks = [one[one.origins + 1 < len(one.series)] for one in outlooks]
    history, scales = History(problem, outlooks), Scales.fit(outlooks)
    contest, rules = (
        _Contest(history, History(problem, [outlooks[0][:1]])),
        simple_rules(problem, scales),
    )
    for name, rule in rules.items():
        contest.enter(name, rule)
    best = contest.best(list(rules))
    return Practice(history, problem.view(scales, contest.tuned), rules[best], contest.tuned[best])


def learn(
    problem: Problem,
    parts: Sequence[Parts],
    *,
    agent: DecisionAgent | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: Progress | None = None,
    earlier: Decisions | None = None,
) -> Decisions:
    """Score every way to decide, and keep the simplest that nothing clearly beats on validation.

    The best rule gives way to the planner, and either to the agent, only on such a clear win.
    `parts` has the forecasts of each series. An `earlier` agent is trained on, with its scales.
    """
    train, validation, test = _histories(problem, parts)
    start = earlier.layers if earlier and agent else ()
    scales = earlier.scales if earlier and start else Scales.fit(train.outlooks)
    contest, plugin = _Contest(validation, test), installed_name(problem)
    with blame(type(problem).__name__):
        rules = simple_rules(problem, scales)
        for name, rule in rules.items():
            contest.enter(name, rule)
        usual, best, layers = list(rules)[1], contest.best(list(rules)), start
        challengers = []
        if planner := planner_of(problem, scales):
            contest.enter(PLANNER, planner)
            # A cost in a file of its own is not at hand when the model decides, as a planner needs.
            challengers += [PLANNER] * (bool(plugin) or not isinstance(problem, Cost))
        if agent:
            view = problem.view(scales, contest.tuned)
            facts = validation.read(view.read), test.read(view.read)
            pieces = validation.pieces(_PIECE)

            def validate(layers: Layers) -> float:
                costs = validation.play(Network(view, layers).decide, facts[0], pieces=pieces)
                return validation.mean(costs).item()

            practice = Practice(train, view, rules[best], contest.tuned[best])
            with blame(type(agent).__name__):
                layers = agent.learn(Lesson(practice, validate, start, seed, device, progress))
            contest.enter(UNTRAINED, Network(view, start), facts)
            contest.enter(AGENT, Network(view, layers), facts)
            challengers.append(AGENT)
        if foresight := planner_of(problem, scales, foresight=True):
            contest.enter(FORESIGHT, foresight)
    chosen = best
    for name in challengers:
        if contest.clearly_beats(name, chosen):
            chosen = name
    origin = {
        "plugin": plugin,
        "class": type(problem).__name__,
        "params": problem.params,
        "choices": asdict(problem.choices()) if isinstance(problem, Cost) else None,
        "state": list(problem.limits()),
    }
    evaluation: dict[str, Any] = {
        "cost": repr(problem),
        "problem": {"name": plugin or type(problem).__name__, "params": problem.params},
        "agent": agent and repr(agent),
        "needs": None if agent or isinstance(problem, Cost) else missing_extra("rl"),
        "series": len(test.outlooks),
        "steps": int(test.scored.sum()),
        "usual": usual,
        "chosen": chosen,
        "unproven": [name for name in challengers if contest.best([chosen, name]) != chosen],
        "policies": _with_savings(contest.costs, usual),
    }
    return Decisions(problem, origin, scales, contest.tuned, chosen, layers, evaluation)
