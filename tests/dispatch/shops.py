"""Small shops with every feature, and a change to their future."""

import numpy as np

from forestep.jobshop.generate import general_shop


def varied_shop(seed):
    random = np.random.default_rng(seed)
    shop = general_shop(
        seed,
        orders=int(random.integers(1, 14)),
        machines=int(random.integers(1, 6)),
        operations=4,
        min_operations=1,
        fractional=bool(seed % 2),
        utilisation=random.choice([0.3, 1.0, 3.0]),
        due_factor=2 if seed % 3 else None,
        weights=3,
        rush=0.2,
        families=int(random.integers(1, 4)),
        shifts=seed % 5 == 0,
        breakdowns=int(random.integers(3)),
    )
    if seed % 4:
        return shop
    return shop.replace(
        option_duration=shop.option_duration * (random.random(len(shop.option_duration)) < 0.7),
        weight=shop.weight * (random.random(shop.orders) < 0.7),
        due=np.where(random.random(shop.orders) < 0.3, np.inf, shop.due),
        ready=random.integers(20, size=shop.machines),
    )


def futures(shop, now):
    """Shops that agree with `shop` on all that is released by `now`: one changed, one cut short."""
    later = shop.release > now
    known = int((~later).sum())
    operations = shop.first_operation[known]
    options = shop.first_option[operations]
    yield shop.replace(
        option_duration=np.append(
            shop.option_duration[:options], 7 * shop.option_duration[options:] + 1
        ),
        release=np.where(later, now + (shop.release - now) / 3, shop.release),
        due=np.where(later, now, shop.due),
        weight=np.where(later, 50, shop.weight),
        rush=later | shop.rush,
    )
    yield shop.replace(
        first_operation=shop.first_operation[: known + 1],
        first_option=shop.first_option[: operations + 1],
        option_machine=shop.option_machine[:options],
        option_duration=shop.option_duration[:options],
        family=shop.family[:operations],
        **{name: getattr(shop, name)[:known] for name in ("release", "due", "weight", "rush")},
        order_names=None,
        operation_names=None,
    )


def started(plan, now):
    begun = np.flatnonzero(plan.start <= now)
    return [(op, plan.machine[op], plan.start[op], plan.end[op]) for op in begun]
