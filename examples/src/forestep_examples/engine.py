from collections.abc import Callable

import forestep as fs


class TypicalPrice(fs.Engine):
    """Fills market orders at the bar's (high + low + close) / 3, as if worked through the bar."""

    def trade(self, session: fs.Session, progress: Callable[[int, int], None] | None) -> fs.Records:
        market, settings = session.market, session.market.settings
        if set(settings.changed_terms()) - {"commission"} or settings.instruments:
            raise fs.ForestepError("typical-price charges a commission, and knows no other term.")
        typical = market.universe.matrix(lambda bars: (bars.high + bars.low + bars.close) / 3)
        broker = fs.ExternalBroker(session)
        for done, prices in enumerate(typical[market.first_step :], start=1):
            for ticket in broker.open():
                if ticket.limit is not None or ticket.stop is not None or ticket.on_close:
                    raise fs.ForestepError("typical-price takes market orders alone.")
                price = prices[ticket.symbol]
                if ticket.has_bar and (qty := broker.size(ticket, price)):
                    fee = settings.commission * abs(qty * price)
                    broker.fill(ticket, qty, price, quoted=price, fee=fee)
            broker.close()
            if progress:
                progress(done, len(market.time))
        return broker.finish()
