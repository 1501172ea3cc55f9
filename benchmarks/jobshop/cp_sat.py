"""The peer of the scheduling benchmarks: OR-Tools' CP-SAT through PyJobShop, on whole times."""

import itertools

import numpy as np
import pyjobshop

from forestep.jobshop import Plan, Run, Shop, require_valid


def solve(
    shop: Shop,
    seconds: float,
    running: Plan | None = None,
    now: int = 0,
    hint: bool = False,
    **settings: int,
) -> tuple[float, bool]:
    """The value of CP-SAT's checked plan (infinite if it has none), and whether it is proven.

    What `running` starts before `now` is fixed, and all else starts from `now` on. With `hint`,
    CP-SAT begins from `running`. Building the model is not counted in `seconds`. `settings` are
    CP-SAT's own; by default it has a worker on every core.
    """
    model = pyjobshop.Model()
    machines = [model.add_machine() for _ in range(shop.machines)]
    tardy = shop.objective == "tardiness"
    jobs = [
        model.add_job(int(weight), int(release), due_date=int(due) if tardy else None)
        for weight, release, due in zip(shop.weight, shop.release, shop.due, strict=True)
    ]
    tasks, modes, users = [], {}, [[] for _ in machines]
    for operation, order in enumerate(shop.order_of):
        options, window = shop.options(operation), {"earliest_start": now}
        if running and running.start[operation] < now:
            machine, start = int(running.machine[operation]), int(running.start[operation])
            options, window = (
                {machine: options[machine]},
                {"earliest_start": start, "latest_start": start},
            )
        tasks.append(model.add_task(jobs[order], **window))
        for machine, duration in options.items():
            model.add_mode(tasks[-1], machines[machine], int(duration))
            modes[operation, machine] = len(modes)
            users[machine].append(operation)
        if operation > shop.first_operation[order]:
            model.add_end_before_start(tasks[-2], tasks[-1])
    for machine, operations in enumerate(users if len(shop.changeovers) else ()):
        table = shop.changeover_table(machine)
        for one, other in itertools.permutations(operations, 2):
            if time := int(table[shop.family[one], shop.family[other]]):
                model.add_setup_time(machines[machine], tasks[one], tasks[other], time)
    model.set_objective(weight_makespan=int(not tardy), weight_total_tardiness=int(tardy))
    first = None
    if running and hint:
        rows = enumerate(zip(running.machine.tolist(), running.start, running.end, strict=True))
        placed = [
            pyjobshop.ScheduledTask(modes[op, m], [m], int(start), int(end))
            for op, (m, start, end) in rows
        ]
        first = pyjobshop.Solution(model.data(), placed)
    result = model.solve(
        time_limit=seconds,
        display=False,
        initial_solution=first,
        **{"num_workers": Run().threads} | settings,
    )
    if not np.isfinite(result.objective) or not result.best.tasks:
        return np.inf, False
    plan = Plan(
        shop,
        *zip(
            *((task.resources[0], task.start, task.end) for task in result.best.tasks), strict=True
        ),
    )
    return require_valid(plan).value, result.status == pyjobshop.SolveStatus.OPTIMAL
