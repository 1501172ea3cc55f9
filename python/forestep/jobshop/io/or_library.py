"""Job shops as the OR-Library writes them: `jobs machines`, then `machine duration` pairs."""

import re

import numpy as np

from forestep._core import jobshop as core
from forestep.errors import ForestepError
from forestep.jobshop.model.arrays import offsets
from forestep.jobshop.model.shop import Shop

_HEADER = re.compile(r"(\d{1,9})\s+(\d{1,9})")


def _lines(text: str) -> list[tuple[int, str]]:
    """The lines with their numbers, less comments and the library's own rules of plus signs."""
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip("+")]


def has_title(text: str) -> bool:
    """Whether a text begins as one instance cut from the library's own file does."""
    return bool(re.match(r"[\s+]*instance \S+\s+\+{5}", text[:1_000]))


def resembles(text: str) -> bool:
    """Whether a text has that title, or a header of two numbers and a first job of pairs."""
    header, job, *_ = [line for _, line in _lines(text[:1_000_000])] + ["", ""]
    return has_title(text) or bool(_HEADER.fullmatch(header) and job and len(job.split()) % 2 == 0)


def parse_or_library(text: str, name: str = "shop") -> Shop:
    """The shop of an OR-Library text. Its machines count from 0, and the shop names them from 1."""
    lines = _lines(text)[2 if has_title(text) else 0 :]
    if not lines or not (header := _HEADER.fullmatch(lines[0][1])):
        raise ForestepError(f"{name}: an OR-Library file begins with `jobs machines`.")
    jobs, machines = map(int, header.groups())
    if len(lines) - 1 != jobs:
        raise ForestepError(
            f"{name}: the header declares {jobs} jobs, but {len(lines) - 1} follow."
        )
    chains = []
    for number, line in lines[1:]:
        try:
            pairs = np.array(line.split(), float).reshape(-1, 2)
        except ValueError:
            pairs = np.zeros((0, 2))
        pairs = pairs[:-1] if (pairs[-1:] == -1).all() else pairs
        if (
            not (len(pairs) and (pairs >= 0).all() and np.isfinite(pairs).all())
            or (pairs[:, 0] % 1).any()
        ):
            raise ForestepError(f"{name}, line {number}: a job is pairs of machine and duration.")
        if pairs[:, 0].max() > machines:
            raise ForestepError(
                f"{name}, line {number}: the header declares only {machines} machines."
            )
        if pairs[:, 1].max() > core.MAX_TIME:
            raise ForestepError(f"{name}, line {number}: a duration is over {core.MAX_TIME:g}.")
        chains.append(pairs)
    machine, duration = np.concatenate(chains or [np.zeros((0, 2))]).T
    counts_from_one = machine.max(initial=0) == machines
    if counts_from_one and not machine.all():
        raise ForestepError(
            f"{name}: machines 0 and {machines} are used, but it declares {machines}."
        )
    return Shop(
        machines=machines,
        first_operation=offsets([len(chain) for chain in chains]),
        first_option=np.arange(len(machine) + 1),
        option_machine=machine - counts_from_one,
        option_duration=duration,
        name=name,
    )
