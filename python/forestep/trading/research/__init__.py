"""Research that is hard to fool: the look-ahead guard, sweeps and walk-forward tests."""
