"""Time for every domain: units and periods, steps, stamps as text, zones and calendars."""

from forestep.time.calendar import Calendar, Hours, Periods
from forestep.time.frequency import Frequency
from forestep.time.stamps import Times, When, moment, stamp_text, stamp_texts, ticks, utc_and_local
from forestep.time.steps import Spacing, spacing, usual_step
from forestep.time.timescale import Timescale
from forestep.time.units import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    WEEK,
    YEAR,
    Period,
    length_text,
    parse_length,
    parse_period,
)
from forestep.time.zones import to_local, to_utc, zone_named

__all__ = [
    "DAY",
    "HOUR",
    "MINUTE",
    "SECOND",
    "WEEK",
    "YEAR",
    "Calendar",
    "Frequency",
    "Hours",
    "Period",
    "Periods",
    "Spacing",
    "Times",
    "Timescale",
    "When",
    "length_text",
    "moment",
    "parse_length",
    "parse_period",
    "spacing",
    "stamp_text",
    "stamp_texts",
    "ticks",
    "to_local",
    "to_utc",
    "usual_step",
    "utc_and_local",
    "zone_named",
]
