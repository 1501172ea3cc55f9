"""The look-ahead guard."""
