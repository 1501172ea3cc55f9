"""Hands the journal's events to the notifiers, each from where it left off."""

import collections
import time
from collections.abc import Sequence

from forestep.errors import ForestepError, blame
from forestep.trading.paper.events import Notifier
from forestep.trading.paper.journal import Journal

_RETRY_SECONDS = 30.0


class Delivery:
    """A notifier that is new to a journal is told of what happens from then on."""

    def __init__(self, notifiers: Sequence[Notifier]) -> None:
        counts: collections.Counter[str] = collections.Counter()
        self._notifiers = {}
        for notifier in notifiers:
            # Its parameters may hold a secret, so the journal knows it by class and place alone.
            counts[kind := type(notifier).__name__] += 1
            self._notifiers[f"notified {kind} {counts[kind]}"] = notifier
        self._retry_at: dict[str, float] = {}
        self.failures: dict[str, str] = {}

    def join(self, journal: Journal) -> None:
        """Enter the notifiers that the journal does not know yet."""
        if new := self._notifiers.keys() - journal.state.keys():
            journal.write(dict.fromkeys(new, journal.event_count()))

    def send(self, journal: Journal) -> None:
        """Offer each notifier the events that it has not taken, until one fails."""
        for key, notifier in self._notifiers.items():
            if time.monotonic() < self._retry_at.get(key, 0):
                continue
            self.failures.pop(key, None)
            for event in journal.events(after=journal.state[key]):
                try:
                    with blame(f"The notifier {type(notifier).__name__}"):
                        notifier.notify(event)
                except ForestepError as error:
                    self.failures[key] = f"{error}\nIt will be offered its events again."
                    self._retry_at[key] = time.monotonic() + _RETRY_SECONDS
                    break
                journal.write({key: event.number})
