"""Events as lines of JSON, for another program to follow."""

import dataclasses
import json
from pathlib import Path

import forestep as fs

_LINE_START = b'{"run": '


class JsonLines(fs.Notifier):
    """Adds a line of JSON for each event to the file `path`, or else prints it."""

    path: Path | None = None

    _written: dict[str, int] | None = None

    def notify(self, event: fs.Event) -> None:
        fields = {"run": event.run, "number": event.number} | dataclasses.asdict(event)
        line = json.dumps(fields, allow_nan=False)
        if self.path is None:
            print(line, flush=True)
            return
        # After a failed write the file is read again, as it may end in half a line.
        written, self._written = self._written or _written_to(self.path), None
        if event.number > written.get(event.run, 0):
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(f"{line}\n")
            written[event.run] = event.number
        self._written = written


def _written_to(path: Path) -> dict[str, int]:
    """The last event of each run that the file holds. A line cut short by a kill is removed."""
    if not path.is_file():
        return {}
    content = path.read_bytes()
    *lines, rest = content.split(b"\n")
    try:
        written = {event["run"]: event["number"] for event in map(json.loads, filter(None, lines))}
        if not _LINE_START.startswith(rest[: len(_LINE_START)]):
            raise ValueError(rest)
    except (ValueError, TypeError, KeyError):
        raise fs.ForestepError(f"Cannot add to {path}: it holds something else.") from None
    if rest:
        with path.open("rb+") as file:
            file.truncate(len(content) - len(rest))
    return written
