"""Dense layers on NumPy arrays, in C++ that skips ReLU's zeros. They need no torch."""

from forestep._core.dense import IS_WIDE, Dense

__all__ = ["IS_WIDE", "Dense"]
