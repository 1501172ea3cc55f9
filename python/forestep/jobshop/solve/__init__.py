"""Running schedulers: planning, replanning and comparing."""
