"""A small exchange on the loopback interface. It speaks Binance's public API to the real client."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import forestep as fs

HOUR = 3_600_000


def market(base):
    return {
        "symbol": f"{base}USDT",
        "status": "TRADING",
        "baseAsset": base,
        "quoteAsset": "USDT",
        "isSpotTradingAllowed": True,
        "filters": [],
    }


class Exchange(ThreadingHTTPServer):
    """It has `count` closed hourly candles of BTC and ETH, and after them an unfinished one.

    Its clock runs `behind` hours behind ours, and a test moves it on by lowering that.
    """

    def __init__(self, count, page=120, behind=48):
        super().__init__(("127.0.0.1", 0), Handler)
        self.page, self.behind = page, behind
        self.troubles, self.asked, self.outage = [], [], range(0)
        self.windows_only = False
        """Whether a page covers a span of time, and so may be empty, as on some exchanges."""
        self._hour = int(time.time()) // 3_600 * HOUR
        self.first = self._hour - (behind + count) * HOUR
        self.bars = {
            f"{base}USDT": fs.sample_bars(count + behind + 1, seed=seed)
            for seed, base in enumerate(("BTC", "ETH"))
        }
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def now(self):
        return self._hour - self.behind * HOUR + HOUR // 2

    def __exit__(self, *raised):
        self.shutdown()
        super().__exit__(*raised)

    def candles(self, symbol, since, limit):
        bars, forming = self.bars[symbol], (self.now - self.first) // HOUR
        first = -((self.first - since) // HOUR)
        places = range(first, min(first + limit, forming + 1) if self.windows_only else forming + 1)
        rows = []
        for place in [n for n in places if n >= 0 and n not in self.outage][
            : min(limit, self.page)
        ]:
            values = [
                one[place] for one in (bars.open, bars.high, bars.low, bars.close, bars.volume)
            ]
            if place == forming:
                values[1:] = [values[0] * 2] * 3 + [1]
            start = self.first + place * HOUR
            rows.append([start, *(repr(float(value)) for value in values), start + HOUR - 1])
        return rows


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.now / 1_000)

    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(address.query))
        if not address.path.endswith("/klines"):
            spot = address.path.startswith("/api/")
            return self.answer(200, {"symbols": [market("BTC"), market("ETH")] * spot})
        server.asked.append(int(query["startTime"]))
        trouble = server.troubles.pop(0) if server.troubles else None
        if trouble == "drop":
            return self.connection.close()
        if trouble in (429, 500):
            return self.answer(trouble, {})
        rows = server.candles(query["symbol"], server.asked[-1], int(query["limit"]))
        return self.answer(200, rows, cut=trouble == "cut")

    def answer(self, status, content, cut=False):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
