"""From a backtest to tomorrow: the orders for a real account, and paper trading."""
