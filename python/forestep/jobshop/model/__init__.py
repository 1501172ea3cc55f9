"""Shops and plans."""
