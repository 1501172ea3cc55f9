"""What a result shows beyond its figures: a benchmark, drawdowns, and where the profit came from."""
