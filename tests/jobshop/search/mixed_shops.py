"""Small random shops of whole times that mix all that the core can plan."""

import numpy as np

from forestep.jobshop import Shop


def _periods(random, owners):
    start = random.integers(2, 40, 2 * owners)
    return np.column_stack(
        [random.integers(owners, size=len(start)), start, start + random.integers(1, 6, len(start))]
    )


def mixed_shop(seed, orders=5, steps=3, machines=3, closed_changeovers=True):
    """Each feature is in about half of the shops.

    Without `closed_changeovers`, machines have either changeovers or closed periods.
    """
    random = np.random.default_rng(seed)
    names = "workers graph needs waits outside unbroken pins deadlines closed changeovers due"
    has = {name: random.random() < 0.5 for name in names.split()}
    size, workers = orders * steps, 2
    options, after = [], []
    for operation in range(size):
        step = operation % steps
        earlier = [back for back in range(1, step + 1) if random.random() < 0.55]
        after += [
            (operation, operation - back) for back in (earlier if has["graph"] else [1][:step])
        ]
        if has["outside"] and random.random() < 0.15:
            options.append([(machines, -1, random.integers(2, 12))])
            continue
        manned = has["workers"] and random.random() < 0.6
        crew = random.permutation(workers)[: random.integers(1, 3)] if manned else [-1]
        eligible = random.permutation(machines)[: random.integers(1, 3)]
        options.append([(m, worker, random.integers(1, 9)) for m in eligible for worker in crew])
    machine, worker, duration = zip(*(option for own in options for option in own), strict=True)
    release = random.integers(0, 8, orders)
    fields = {
        "due": {
            "due": release + random.integers(5, 25, orders),
            "weight": random.integers(1, 5, orders),
        },
        "needs": {"needs": [sorted(random.permutation(orders)[:2])[::-1]]},
        "waits": {
            "wait": random.integers(0, 6, size) * (random.random(size) < 0.4),
            "earliest": random.integers(0, 15, size) * (random.random(size) < 0.2),
        },
        "unbroken": {"may_pause": random.random(size) < 0.5},
        "pins": {
            "pinned_start": np.where(
                np.arange(size) == random.integers(size), random.integers(12, 30), np.nan
            )
        },
        "deadlines": {
            "deadline": np.where(
                random.random(orders) < 0.3, release + random.integers(18, 40, orders), np.inf
            )
        },
        "workers": {"worker_ready": np.zeros(workers), "worker_closed": _periods(random, workers)},
        "closed": {"closed": _periods(random, machines)},
        "changeovers": {
            "family": random.integers(3, size=size),
            "changeovers": random.integers(1, 5, (3, 3)) * (1 - np.eye(3)),
        },
    }
    has["closed"] &= closed_changeovers or not has["changeovers"]
    return Shop(
        machines=machines + 1,
        outside=np.arange(machines + 1) == machines,
        first_operation=np.arange(0, size + 1, steps),
        first_option=np.cumsum([0, *map(len, options)]),
        option_machine=machine,
        option_worker=worker,
        option_duration=duration,
        release=release,
        after=np.reshape(after, (-1, 2)),
        name=f"mixed-{seed}",
        **{key: value for name in fields if has[name] for key, value in fields[name].items()},
    )
