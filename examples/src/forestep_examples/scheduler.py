import numpy as np

from forestep.jobshop import Plan, Run, Scheduler, Shop, decode


class LeastSlack(Scheduler):
    """Books whole orders, the one with the least slack first, on the least loaded machines."""

    def plan(self, shop: Shop, run: Run) -> Plan:
        fastest = np.minimum.reduceat(shop.option_duration, shop.first_option[:-1])
        work = np.bincount(shop.order_of, fastest, shop.orders)
        # Where no order has a due time, every slack is infinite and the longest goes first.
        orders = np.lexsort((-work, shop.due - work))
        load, machine = shop.ready.copy(), np.zeros(shop.operations, int)
        for order in orders:
            for operation in range(*shop.first_operation[order : order + 2]):
                options = slice(*shop.first_option[operation : operation + 2])
                eligible = shop.option_machine[options]
                loaded = load[eligible] + shop.option_duration[options]
                machine[operation] = eligible[loaded.argmin()]
                load[machine[operation]] = loaded.min()
        return decode(shop, orders.repeat(np.diff(shop.first_operation)[orders]), machine)
