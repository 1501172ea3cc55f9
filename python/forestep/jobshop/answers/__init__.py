"""What planners ask of a plan: when, why, where the work piles up, and what a change does."""
