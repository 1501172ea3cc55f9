"""What a symbol is beyond its bars: its currency, financing, splits, contracts and finer bars."""
