"""The flags that every `forestep train` takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cyclopts import Parameter

from forestep.cli.common import flags
from forestep.cli.common.console import progress_bar


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TrainFlags:
    seed: flags.Seed = 0
    seeds: flags.Seeds = 1
    resume: flags.Resume = None
    device: flags.Device = "cpu"
    workers: flags.Workers = None
    cluster: flags.Cluster = None

    @contextmanager
    def keywords(self) -> Iterator[dict[str, Any]]:
        """The keywords of a domain's `train`, with a progress bar while it runs."""
        with progress_bar("Training") as progress:
            yield vars(self) | {"progress": progress}
