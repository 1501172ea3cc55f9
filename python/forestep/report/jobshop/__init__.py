"""The reports of plans and dispatchers."""
