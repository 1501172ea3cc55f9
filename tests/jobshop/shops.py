"""Awkward random shops: durations of zero, fractions, per-machine changeovers, anything closed."""

import numpy as np

from forestep.jobshop import Shop


def awkward_shop(seed):
    random = np.random.default_rng(seed)
    orders, machines, families = (int(count) for count in random.integers(1, (9, 5, 4)))
    scale = random.choice([1, 0.1, 1 / 7, 1e4])
    least = random.choice([0, 1])

    def operation():
        eligible = random.permutation(machines)[: random.integers(1, machines + 1)]
        return {int(machine): random.integers(least, 7) * scale for machine in eligible}

    chains = [[operation() for _ in range(random.integers(1, 6))] for _ in range(orders)]
    release = random.integers(0, 12, orders) * scale * random.integers(2)
    starts = random.integers(0, 40, 6)
    choices = [
        {
            "due": np.where(
                random.random(orders) < 0.8,
                release + random.integers(0, 20, orders) * scale,
                np.inf,
            )
        },
        {"weight": random.integers(0, 4, orders), "rush": random.random(orders) < 0.3},
        {
            "closed": np.column_stack(
                [
                    random.integers(machines, size=6),
                    starts * scale,
                    (starts + random.integers(0, 6, 6)) * scale,
                ]
            )
        },
        {
            "family": random.integers(families, size=sum(map(len, chains))),
            "changeovers": random.integers(0, 5, (random.choice([1, machines]), families, families))
            * scale,
            "initial_family": random.integers(-1, families, machines),
        },
        {"ready": random.integers(0, 9, machines) * scale},
    ]
    fields = {
        name: value for choice in choices if random.random() < 0.5 for name, value in choice.items()
    }
    return Shop.from_orders(chains, machines=machines, release=release, **fields)
