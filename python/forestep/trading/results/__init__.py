"""A finished run: its records, statistics and summary."""
