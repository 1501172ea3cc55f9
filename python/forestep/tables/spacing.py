from forestep.time import Spacing, spacing, usual_step  # noqa: F401
