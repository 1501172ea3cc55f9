"""The one training driver of traders, schedulers and forecasters."""
