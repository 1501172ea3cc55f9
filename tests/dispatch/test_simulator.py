import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from forestep import ForestepError
from forestep.jobshop import Shop, check_plan
from forestep.jobshop.dispatch import FEATURES, Policy, Simulator
from forestep.jobshop.dispatch.env import DispatchEnv
from forestep.jobshop.generate import general_shop, loaded_shop
from tests.dispatch.shops import varied_shop


def finish(simulator, choose=lambda seen: 0):
    total = 0
    while not simulator.observation.done.all():
        total += simulator.step(choose(simulator.observation))
    return total


def unit(shop):
    return np.minimum.reduceat(shop.option_duration, shop.first_option[:-1]).mean()


def random_layers(*sizes):
    random = np.random.default_rng(0)
    shapes = zip((*sizes, 1), (len(FEATURES), *sizes), strict=True)
    return [(random.normal(size=shape) / 4, random.normal(size=shape[0])) for shape in shapes]


@pytest.mark.parametrize("width", [1, 8, 21])
@pytest.mark.parametrize("online", [False, True])
def test_any_allowed_actions_give_valid_plans(online, width):
    simulator = Simulator([varied_shop(seed) for seed in range(60)], online=online, width=width)
    random, taken = np.random.default_rng(0), []

    def choose(seen):
        assert (np.abs(seen.features) <= 4).all()
        assert not seen.features[~seen.mask].any()
        actions = (random.random(seen.mask.shape) * seen.mask).argmax(1)
        taken.append([side[np.arange(60), actions] for side in (seen.operation, seen.machine)])
        return actions

    assert np.isfinite(finish(simulator, choose)).all()
    for place, (operations, machines) in enumerate(np.transpose(taken, (2, 1, 0))):
        plan = simulator.plan(place)
        assert not check_plan(plan)
        assert np.array_equal(plan.machine[operations[operations >= 0]], machines[machines >= 0])


def test_a_wide_shortlist_holds_every_pair():
    shop = general_shop()
    seen = Simulator([shop], width=100).observation
    pairs = set(zip(seen.operation[seen.mask], seen.machine[seen.mask], strict=True))
    assert pairs == {(op, m) for op in shop.first_operation[:-1] for m in shop.options(op)}


def test_features_ignore_the_unit_of_time():
    shop = loaded_shop(orders=30)
    scaled = {name: 64 * getattr(shop, name) for name in ("option_duration", "release", "due")}

    def choose(seen):
        assert np.array_equal(*seen.features)
        return 0

    finish(Simulator([shop, shop.replace(**scaled)]), choose)


def test_the_makespan_ignores_due_times_and_weights():
    shop = general_shop(due_factor=1, weights=5, rush=0.5).replace(objective="makespan")
    plain = shop.replace(due=np.inf, weight=1, rush=False)
    assert np.array_equal(*Simulator([shop, plain]).observation.features)


def test_rewards_add_up_to_the_objective():
    shops = [general_shop(1), general_shop(2, due_factor=2.5)]
    sparse = Simulator(shops, reward="sparse")
    totals = finish(sparse)
    for place, shop in enumerate(shops):
        value = sparse.plan(place).value / unit(shop) * shop.machines / shop.operations
        assert totals[place] == pytest.approx(-value)
        twins = Simulator([shop, shop], reward="dense")
        first, last = finish(twins, lambda seen: [0, max(seen.mask[1].sum() - 1, 0)])
        assert first - last == pytest.approx(
            (twins.plan(1).value - twins.plan(0).value) / unit(shop)
        )


def test_the_rush_term_charges_for_waiting_alone():
    shop = Shop.from_orders([[{0: 4}], [{0: 4}]], rush=[True, False], due=100)

    def total(first):
        simulator = Simulator([shop], reward="mixed")
        return finish(simulator, lambda seen: (seen.operation == first).argmax(1))[0]

    assert (total(first=0), total(first=1)) == (0, pytest.approx(-0.1))


def test_more_orders_than_can_be_open_at_once():
    shop = general_shop(orders=700, operations=2, due_factor=50, utilisation=20)
    for online in (False, True):
        assert not check_plan(Policy(random_layers()).plan(shop, online=online))


@pytest.mark.parametrize("scale", [0, 1e-12, 1e11])
def test_extreme_times_give_finite_features(scale):
    shop = general_shop(due_factor=1)
    simulator = Simulator([shop.replace(option_duration=scale * shop.option_duration)])
    assert np.isfinite(simulator.observation.features).all()
    assert np.isfinite(finish(simulator)).all()


@pytest.mark.parametrize("sizes", [(), (5,), (37, 16)])
def test_the_network_in_the_simulator_agrees_with_numpy(sizes):
    layers, shop = random_layers(*sizes), loaded_shop(orders=25)

    def choose(seen):
        values = seen.features
        for weights, bias in layers[:-1]:
            values = np.maximum(values @ weights.T + bias, 0)
        return np.where(seen.mask, values @ layers[-1][0][0], -np.inf).argmax(1)

    simulator = Simulator([shop], online=True)
    finish(simulator, choose)
    assert np.array_equal(Policy(layers).plan(shop, online=True).start, simulator.plan().start)


@pytest.mark.parametrize(
    "layers",
    [
        [],
        [(np.ones(len(FEATURES)), [0])],
        [(np.ones((1, 3)), [0])],
        [(np.ones((2, len(FEATURES))), [0, 0])],
        [(np.ones((1, len(FEATURES))), [])],
        [(np.ones((0, len(FEATURES))), []), (np.ones((1, 0)), [0])],
        [(np.full((1, len(FEATURES)), np.nan), [0])],
    ],
)
def test_misshapen_networks_are_refused(layers):
    with pytest.raises(ForestepError):
        Policy(layers)


def test_a_bad_action_is_refused_and_no_shop_moves():
    simulator = Simulator([general_shop(), Shop.from_orders([[{0: 1}]])])
    before = simulator.observation.features
    for actions in ([0, 1], [-1, 0], [0], [0.5, 0], [0, 2**40]):
        with pytest.raises(ForestepError):
            simulator.step(actions)
    with pytest.raises(ForestepError, match="not complete"):
        simulator.plan()
    simulator.replace(1, Shop.from_orders([[{0: 1}]]))
    assert np.array_equal(simulator.observation.features, before)
    for settings in ({"width": 0}, {"width": 2**40}, {"reward": "none"}):
        with pytest.raises(ForestepError):
            Simulator([], **settings)


def test_the_environment_passes_gymnasiums_checks():
    check_env(DispatchEnv(general_shop, online=True), skip_render_check=True)


def test_an_episode_gives_a_plan_and_masked_actions_are_flagged():
    env = DispatchEnv(general_shop())
    _, info = env.reset(seed=0)
    flagged = []
    for _ in range(60):
        assert np.array_equal(info["action_mask"], env.action_masks())
        allowed = info["action_mask"][7]
        _, _, ended, _, info = env.step(7)
        assert info["masked"] != allowed
        flagged.append(info["masked"])
    assert ended
    assert set(flagged) == {False, True}
    assert not check_plan(env.plan())
    with pytest.raises(ForestepError, match="reset"):
        env.step(0)
