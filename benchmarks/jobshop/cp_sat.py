"""The peer of the scheduling benchmarks: OR-Tools' CP-SAT through PyJobShop, on whole times.

PyJobShop lets a changeover run while its machine is closed. In a shop with both, CP-SAT therefore
solves an easier problem, and its plan is taken at its own value without the checker.
"""

import itertools

import numpy as np
import pyjobshop
from pyjobshop.constants import MAX_VALUE

from forestep.jobshop import Plan, Run, Shop, require_valid


def _breaks(periods: np.ndarray, owner: int, ready: float) -> list[tuple[int, int]]:
    merged = [(0, int(ready))] if ready else []
    for start, end in sorted(periods[periods[:, 0] == owner, 1:].astype(int).tolist()):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _model(shop: Shop, fixed: Plan | None, now: int) -> pyjobshop.Model:
    """Its modes are the shop's options, but for those that `fixed` rules out."""
    model, tardy = pyjobshop.Model(), shop.objective == "tardiness"
    machines, workers = (
        [model.add_machine(_breaks(closed, *owner)) for owner in enumerate(ready)]
        for closed, ready in ((shop.closed, shop.ready), (shop.worker_closed, shop.worker_ready))
    )
    jobs = [
        model.add_job(
            int(weight), int(release), int(min(deadline, MAX_VALUE)), int(due) if tardy else None
        )
        for weight, release, deadline, due in zip(
            shop.weight, shop.release, shop.deadline, shop.due, strict=True
        )
    ]
    has_breaks = bool(len(shop.closed) or len(shop.worker_closed))
    tasks, users = [], [set() for _ in machines]
    for operation, order in enumerate(shop.order_of):
        options, pin = (
            range(*shop.first_option[operation : operation + 2]),
            shop.pinned_start[operation],
        )
        if fixed and fixed.start[operation] < now:
            options, pin = [_option(fixed, operation)], fixed.start[operation]
        window = (
            (max(now, shop.earliest[operation]), MAX_VALUE)
            if np.isnan(pin)
            else (max(pin, shop.earliest[operation]), pin)
        )
        pauses = has_breaks and bool(shop.may_pause[operation])
        tasks.append(model.add_task(jobs[order], *map(int, window), allow_breaks=pauses))
        for option in options:
            machine, worker = shop.option_machine[option], shop.option_worker[option]
            held = [] if shop.outside[machine] else [machines[machine]]
            held += [workers[worker]] if worker >= 0 else []
            model.add_mode(tasks[-1], held, int(shop.option_duration[option]), name=str(option))
            if held:
                users[machine].add(operation)
    for later, earlier in shop.arcs.tolist():
        model.add_end_before_start(tasks[earlier], tasks[later], int(shop.wait[earlier]))
    for machine, operations in enumerate(users if len(shop.changeovers) else ()):
        table = shop.changeover_table(machine)
        for one, other in itertools.permutations(operations, 2):
            if time := int(table[shop.family[one], shop.family[other]]):
                model.add_setup_time(machines[machine], tasks[one], tasks[other], time)
    model.set_objective(weight_makespan=int(not tardy), weight_total_tardiness=int(tardy))
    return model


def _option(plan: Plan, operation: int) -> int:
    shop, chosen = plan.shop, (plan.machine[operation], plan.worker[operation])
    options = range(*shop.first_option[operation : operation + 2])
    return next(at for at in options if (shop.option_machine[at], shop.option_worker[at]) == chosen)


def _hint(model: pyjobshop.Model, plan: Plan) -> pyjobshop.Solution:
    modes = {int(mode.name): number for number, mode in enumerate(model.modes)}
    placed = []
    for operation, (start, end) in enumerate(
        zip(map(int, plan.start), map(int, plan.end), strict=True)
    ):
        number = modes[_option(plan, operation)]
        mode = model.modes[number]
        placed.append(
            pyjobshop.ScheduledTask(
                number, mode.resources, start, end, 0, end - start - mode.duration
            )
        )
    return pyjobshop.Solution(model.data(), placed)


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
    model = _model(shop, running, now)
    result = model.solve(
        time_limit=seconds,
        display=False,
        initial_solution=_hint(model, running) if running and hint else None,
        **{"num_workers": Run().threads} | settings,
    )
    if not np.isfinite(result.objective) or not result.best.tasks:
        return np.inf, False
    rows = [(int(model.modes[task.mode].name), task.start, task.end) for task in result.best.tasks]
    option, start, end = np.transpose(rows)
    plan = Plan(shop, shop.option_machine[option], start, end, shop.option_worker[option])
    if not (len(shop.closed) and len(shop.changeovers)):
        require_valid(plan)
    return plan.value, result.status == pyjobshop.SolveStatus.OPTIMAL
