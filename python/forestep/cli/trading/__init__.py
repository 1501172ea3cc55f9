"""The trading commands."""
