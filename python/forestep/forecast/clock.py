from forestep.forecast.arrays import Flags, Floats, Rows  # noqa: F401
from forestep.time import DAY, HOUR, Times, ticks  # noqa: F401
from forestep.time import Frequency as Clock  # noqa: F401
from forestep.time.frequency import cycle_features as calendar  # noqa: F401
