"""Where learners run: device, random seed and threads, with the caller's settings left alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from forestep.errors import ForestepError

_GENERATOR_LOCK = threading.RLock()


def choose_device(name: str = "cpu") -> torch.device:
    """The device called `name`, such as "cpu" or "cuda:1". "auto" is a GPU where there is one."""
    if name == "cpu":
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    usable = ["cpu", "auto"]
    if accelerator is not None:
        count = torch.accelerator.device_count()
        usable += [accelerator.type, *(f"{accelerator.type}:{index}" for index in range(count))]
    if name not in usable:
        raise ForestepError(f"There is no device {name!r} here. Choose from: {', '.join(usable)}.")
    return torch.device(name)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's generators inside the block, and put them back after it.

    They belong to the whole process, so threads take turns in such blocks.
    """
    if not 0 <= seed < 2**63:
        raise ForestepError(f"A seed must be between 0 and 2^63 - 1, not {seed}.")
    if device is None or device.type == "cpu":
        with _GENERATOR_LOCK, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        every = range(torch.accelerator.device_count())
        with _GENERATOR_LOCK, torch.random.fork_rng(every, device_type=device.type):
            torch.manual_seed(seed)
            yield


@contextmanager
def threads(count: int = 1) -> Iterator[None]:
    """Run torch on `count` threads inside the block. Sums, and so results, depend on the count."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
