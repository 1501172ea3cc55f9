"""Strategies that learn: what they see, and how they are trained and judged."""
