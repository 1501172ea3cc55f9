"""Feeds of closed bars, and saving their history."""
