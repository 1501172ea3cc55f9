"""Walk-forward tests."""
