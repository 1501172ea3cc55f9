"""What a strategy is made of, and what it sees."""
