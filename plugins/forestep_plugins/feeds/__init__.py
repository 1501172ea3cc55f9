"""The built-in feeds."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin("feed", "files", "forestep.trading.feeds.file_feed:FileFeed"),
        Plugin(
            "feed",
            "ccxt",
            f"{__name__}.exchange:ExchangeFeed",
            "The public candles of any exchange that ccxt knows.",
            extra="ccxt",
        ),
    ]
