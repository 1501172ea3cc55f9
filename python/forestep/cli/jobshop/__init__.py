"""The scheduling commands."""
