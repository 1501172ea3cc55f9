"""Parameter sweeps, their store, and how much of the best result is luck."""
