"""Trading bar by bar, on the broker of the backtests."""
