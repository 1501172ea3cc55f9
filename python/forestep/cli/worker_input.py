"""The flags that say where work runs."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cyclopts import Parameter

from forestep.workers import pool


@Parameter(name="*", group="Workers")
@dataclass(frozen=True, kw_only=True)
class WorkerFlags:
    workers: int | None = None
    """How many jobs run at once."""
    cluster: str | None = None
    """Run on the Dask scheduler at this address, such as tcp://10.0.0.5:8786."""

    def pool(self) -> AbstractContextManager[Executor | None]:
        """The cluster, or so many processes, or None where neither flag asks for any."""
        return pool(1 if self.workers is None else self.workers, self.cluster)

    def remote(self) -> AbstractContextManager[Executor | None]:
        """The cluster or None, for work that finds its own use for local `workers`."""
        return pool(1, self.cluster)
