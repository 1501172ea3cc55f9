"""What the look-ahead guard can say of a run."""

from dataclasses import dataclass, field
from typing import Literal

from forestep.errors import ForestepError

Status = Literal["proven", "sampled", "unchecked", "off"]
EXPLANATIONS: dict[str, str] = {
    "proven": "The strategy's code was shown to read no later bar.",
    "sampled": "Reruns with other futures showed no look-ahead, which does not prove its absence.",
    "unchecked": "The guard could not rule out look-ahead.",
    "off": "The look-ahead guard was switched off.",
}
"""From the strongest status to the weakest."""
SWITCH = "guard=False (--no-guard)"


def weakest(*statuses: Status) -> Status:
    """The status of a whole whose parts have these."""
    return max(statuses, key=list(EXPLANATIONS).index)


class LookAheadError(ForestepError):
    """A strategy's decision at some bar depends on later bars."""


class UnrepeatableError(ForestepError):
    """A strategy decides differently each time that it runs on the same bars."""


@dataclass
class Coverage:
    """What a check that found nothing has looked at."""

    proven: bool = False
    """Whether the code was shown to read no later bar, so that no rerun was needed."""
    arrays: set[str] = field(default_factory=set)
    cuts: set[int] = field(default_factory=set)
    """The numbers of time steps after which another future was tried."""
    missed_cuts: set[int] = field(default_factory=set)
    """The cuts at which the strategy raised on a future, whatever its length."""
    reruns: int = 0
    failed_reruns: int = 0
    """Reruns in which the strategy raised, and which therefore show nothing."""
    notes: list[str] = field(default_factory=list)
    """Why the run is unchecked, if it is."""

    @property
    def status(self) -> Status:
        return "unchecked" if self.notes else "proven" if self.proven else "sampled"
