"""The reports of backtests and research."""
