import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from forestep import ForestepError, registry
from forestep.checkpoint import Checkpoint
from forestep.jobshop import Shop, schedule
from forestep.jobshop.dispatch import RULES
from forestep.jobshop.generate import general_shop, loaded_shop
from forestep.jobshop.training import train
from tests.dispatch.shops import varied_shop

FIXTURES = Path(__file__).with_name("fixtures")
TINY = {"shops": 5, "generations": 1, "warm_updates": 3, "updates": 3, "hidden": "8", "batch": 4}
SMALL_SHOPS = [general_shop(seed, orders=6, machines=3, operations=3) for seed in range(10)]


def agent(name="dqn", **params):
    return registry.create("scheduler", name, **params)


def flags(params):
    return [token for name, value in params.items() for token in ("-p", f"{name}={value}")]


def mean_value(shops, name, online=False):
    return np.mean([schedule(shop, name, online=online).value for shop in shops])


@pytest.mark.parametrize(
    ("make", "online", "ratio"),
    [
        (lambda seed: general_shop(seed, orders=15, machines=8), False, 0.93),
        (lambda seed: general_shop(seed, orders=15, due_factor=1.5, weights=3), False, 0.85),
        (lambda seed: loaded_shop(seed, orders=80), True, 0.85),
    ],
)
def test_the_included_weights_beat_every_rule(make, online, ratio):
    shops = [make(seed) for seed in range(500, 506)]
    best = min(mean_value(shops, rule, online) for rule in RULES)
    assert mean_value(shops, "dqn", online) < ratio * best


def test_sampling_improves_on_greedy_and_does_not_depend_on_threads():
    shops = [general_shop(seed) for seed in range(4)]
    greedy = np.array([schedule(shop, "dqn").value for shop in shops])
    sampled = np.array([schedule(shop, agent(samples=20), workers=1).value for shop in shops])
    assert (sampled <= greedy).all()
    assert (sampled < greedy).any()
    assert [schedule(shop, agent(samples=20), workers=3).value for shop in shops] == list(sampled)


def test_sampling_stops_at_the_time_limit():
    shop = varied_shop(1)
    assert schedule(shop, agent(samples=10**6), seconds=0).value == schedule(shop, "dqn").value


def test_planning_does_not_import_torch():
    code = (
        "import sys; from forestep.jobshop import generate, schedule\n"
        "for name in ('dqn', 'luo-dqn'): schedule(generate.general_shop(), name)\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_q_learning_alone_learns_a_choice_that_pays_later():
    """Which order must go first depends on the due times, and only the last reward tells."""
    orders = [[{0: 3}, {1: 4}], [{0: 4}, {1: 3}]]
    shops = [Shop.from_orders(orders, due=due) for due in ([100, 7], [7, 100])]
    params = {**TINY, "generations": 0, "warm_updates": 0, "imitation": 0, "hidden": "32"}
    params |= {"updates": 80, "learning_rate": 0.01, "epsilon": 1, "batch": 16, "start": "evolved"}
    fits = train(agent(**params, reward="sparse"), shops * 5, seeds=3).fits.values()
    first, *_, last = np.transpose([fit.stages[-1].costs for fit in fits])
    assert first.max() > last.max() == last.min()
    assert {
        schedule(shop, agent().with_model(fit.checkpoint)).value for shop in shops for fit in fits
    } == {0}


def test_the_warm_start_learns_the_rule():
    params = {**TINY, "warm_updates": 150, "updates": 0, "hidden": "32", "start": "evolved"}
    rule, warm, _ = train(agent(**params), SMALL_SHOPS * 5).fit.stages
    untrained = -train(agent(**params | {"warm_updates": 0}), SMALL_SHOPS * 5).fit.score
    assert min(warm.costs) < min(rule.costs) + 0.03 < untrained


@pytest.mark.parametrize("rule", ["spt", "mwkr"])
def test_a_warm_start_from_a_named_rule_plans_as_that_rule(rule):
    shops = [
        general_shop(seed, orders=5, machines=1, operations=1, longest=99) for seed in range(60)
    ]
    params = {"start": rule, "warm_updates": 150, "updates": 0, "hidden": "16"}
    # All plans of one machine have the same makespan, so validation keeps the earliest weights.
    learned = train(agent(**params), shops).scheduler
    firsts = [[schedule(shop, one).start.argmin() for shop in shops] for one in (learned, rule)]
    assert np.mean(np.equal(*firsts)) > 0.8


def test_training_on_given_shops_starts_from_the_included_weights():
    training = train(agent(updates=0), SMALL_SHOPS)
    assert [stage.name for stage in training.fit.stages] == ["DQN"]
    assert mean_value(SMALL_SHOPS, training.scheduler) == mean_value(SMALL_SHOPS, "dqn")


def test_the_rush_penalty_teaches_to_hurry_a_rush_order_that_is_not_late():
    orders = [[{0: 4}], [{0: 6}]]
    shops = [Shop.from_orders(orders, due=[4, 100], rush=[False, True])] * 5

    def rush_start(penalty):
        params = {"updates": 60, "batch": 8, "learning_rate": 0.01, "imitation": 0, "epsilon": 3}
        learned = train(agent(**params, rush_penalty=penalty), shops).scheduler
        return schedule(shops[0], learned).start[1]

    assert (rush_start(0), rush_start(10)) == (4, 0)


def test_a_model_plans_with_the_width_that_it_was_trained_with(tmp_path):
    train(agent(updates=0, width=1), SMALL_SHOPS).save(tmp_path / "m.safetensors")
    shops = [general_shop(seed) for seed in range(5)]
    narrow = mean_value(shops, agent(model=tmp_path / "m.safetensors"))
    assert narrow == mean_value(shops, agent(width=1)) != mean_value(shops, agent(width=20))


def test_a_model_of_format_1_can_be_trained_on():
    training = train(agent(**TINY), SMALL_SHOPS, resume=FIXTURES / "dqn-1.safetensors")
    assert [stage.name for stage in training.fit.stages] == ["warm start", "DQN"]


def test_training_repeats_exactly_on_any_number_of_threads():
    first, second = (
        train(agent(**TINY), SMALL_SHOPS, workers=workers).fit.checkpoint for workers in (1, 2)
    )
    assert all(np.array_equal(array, second.tensors[name]) for name, array in first.tensors.items())


@pytest.mark.parametrize(("name", "params"), [("dqn", TINY), ("luo-dqn", {"updates": 10})])
def test_a_resumed_training_starts_from_the_saved_model(name, params, tmp_path):
    first = train(agent(name, **params), SMALL_SHOPS)
    first.save(tmp_path / "m.safetensors")
    again = train(agent(name, **params), SMALL_SHOPS, seed=1, resume=tmp_path / "m.safetensors")
    assert again.fit.stages[-1].costs[0] == -first.fit.score


def test_the_command_trains_tests_and_saves_a_model_that_plans(cli):
    params = flags(TINY | {"objective": "makespan"})
    outputs = ("--out", "m.safetensors", "--report", "r.html")
    answer = cli("train", "dqn-scheduler", *params, "--seeds", 2, *outputs, "--json").json
    (test,) = answer["test"]
    assert set(test["rules"]) == set(RULES)
    assert test["agent"] == test["by_seed"][str(answer["seed"])]
    assert [stage["name"] for stage in answer["stages"]] == ["rule", "warm start", "DQN"]
    assert "Validation cost: makespan" in Path("r.html").read_text()
    trained = agent(model="m.safetensors")
    assert mean_value(agent(objective="makespan").trials()[0].shops, trained) == test["agent"]
    with pytest.raises(ForestepError, match="not trained for"):
        schedule(loaded_shop(), trained)


def test_luo_trains_on_given_files(cli):
    for place in range(3):
        Path(f"{place}.fjs").write_text(f"2 2\n2 1 1 3 2 1 2 2 {place + 1}\n1 2 1 4 2 5\n")
    files = ("0.fjs", "1.fjs", "2.fjs")
    outcome = cli("train", "luo-dqn", *files, "-p", "updates=20", "--out", "m.safetensors")
    assert outcome.status == 0, outcome.err
    assert "1 of your shops: makespan" in outcome.out
    assert schedule(general_shop(), agent("luo-dqn", model="m.safetensors")).value > 0
    assert "at least 3 shops" in cli("train", "luo-dqn", "0.fjs").err
    assert "also an input" in cli("train", "luo-dqn", *files, "--out", "0.fjs").err


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        (("spt",), "does not learn"),
        (("dqn-scheduler", "-p", "batch=0"), "batch must be"),
        (("dqn-scheduler", "-p", "reward=best"), "sparse, dense, mixed"),
        (("dqn-scheduler", "-p", "start=ect", "-p", "shops=1"), "Unknown scheduler"),
        (("dqn-scheduler", "-p", "objective=makespan", "-p", "rush_penalty=1"), "needs shops"),
        (("dqn-scheduler", "--seeds", 0), "seeds must be"),
        (("luo-dqn", "--device", "abacus"), "no device"),
    ],
)
def test_training_mistakes_are_named(cli, tokens, message):
    outcome = cli("train", *tokens)
    assert outcome.status == 2
    assert message in outcome.err


@pytest.mark.parametrize("name", ["dqn", "luo-dqn"])
def test_models_of_format_1_still_plan(name):
    shop = Shop.from_orders([[{0: 3, 1: 5}, {1: 2}], [{0: 2}, {0: 4, 1: 3}], [{1: 4}, {0: 1}]])
    assert schedule(shop, agent(name, model=FIXTURES / f"{name}-1.safetensors")).value == 10


@pytest.mark.parametrize(("name", "other"), [("dqn", "luo-dqn"), ("luo-dqn", "dqn")])
def test_foreign_and_damaged_models_are_refused(name, other, tmp_path):
    with pytest.raises(ForestepError, match=f"holds a {other}"):
        agent(name, model=FIXTURES / f"{other}-1.safetensors")
    for damage in (lambda array: array[:-1], lambda array: array * np.nan):
        checkpoint = Checkpoint.load(FIXTURES / f"{name}-1.safetensors")
        key = next(key for key in checkpoint.tensors if key.endswith("0.weight"))
        checkpoint.tensors[key] = damage(checkpoint.tensors[key])
        checkpoint.save(tmp_path / "m.safetensors")
        with pytest.raises(ForestepError, match="is damaged"):
            agent(name, model=tmp_path / "m.safetensors")
