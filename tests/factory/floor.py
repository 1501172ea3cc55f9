"""A simulated shop floor, which follows a plan's queues at its own pace and reports on it."""

import numpy as np
import polars as pl


def work_until(plan, now, until, random, silent=0.15):
    """The progress table after a day: noisy times, some rows missing, some with little in them."""
    shop, history, rows = plan.shop, plan.history, []
    done = history.done if history else np.zeros(shop.operations, bool)
    end, free = np.where(done, plan.end, np.inf), {}
    for operation in np.lexsort((plan.end, plan.start)):
        if done[operation] or plan.start[operation] >= until:
            continue
        machine, worker = int(plan.machine[operation]), int(plan.worker[operation])
        holders = [("machine", machine)] * (not shop.outside[machine]) + [("worker", worker)] * (
            worker >= 0
        )
        closed, running = shop.open_time.closed(machine, worker), plan.started[operation]
        before = shop.arcs[shop.arcs[:, 0] == operation, 1]
        begin = (
            now
            if running
            else max(
                plan.start[operation],
                *(end[before] + shop.wait[before]),
                *(free.get(own, 0) for own in holders),
                now,
            )
        )
        row = {
            "order": shop.order_names[shop.order_of[operation]],
            "operation": shop.operation_names[operation],
        }
        begin = (
            closed.finish(np.array([begin]), 1e-3)[0] - 1e-3
            if begin < until and not running
            else begin
        )
        if begin < until - 1:
            planned = shop.open_time.between(
                machine, worker, max(plan.start[operation], now), plan.end[operation]
            )[0]
            end[operation] = closed.finish(
                np.array([begin]), 1 + planned * random.lognormal(0, 0.3)
            )[0]
            row["machine"] = None if shop.outside[machine] else shop.machine_names[machine]
            row["start"] = shop.clock.moment(plan.start[operation] if running else begin)
            if end[operation] <= until:
                row["end"] = shop.clock.moment(end[operation])
            elif random.random() < 0.7 or shop.outside[machine]:
                row["remaining (min)"] = max(
                    shop.open_time.between(machine, worker, until, end[operation])[0], 1
                )
            else:
                row["quantity done"] = shop.quantity[operation] // 2
        free |= dict.fromkeys(holders, end[operation])
        if random.random() > silent:
            rows.append(row)
    schema = dict.fromkeys(("order", "operation", "machine"), pl.String) | dict.fromkeys(
        ("start", "end"), pl.Datetime
    )
    return pl.DataFrame(
        rows, schema | dict.fromkeys(("remaining (min)", "quantity done"), pl.Float64)
    )
