import numpy as np
from numpy.typing import NDArray

from ..network import Dense
from . import Plan, Shop, _Floats, _Ints

FEATURES: tuple[str, ...]
RULES: tuple[str, ...]
ATC_LOOKAHEAD: float
ATC_LEAD: float
WIDTH: int
MAX_WIDTH: int

def by_rule(
    shop: Shop, rule: str, online: bool, seed: int, lookahead: float, lead: float, /
) -> Plan: ...
def play(
    network: Dense,
    shop: Shop,
    online: bool,
    width: int,
    temperature: float,
    seed: int,
    seconds: float,
    /,
) -> tuple[Plan, int]: ...

class Comparisons:
    features: NDArray[np.float32]
    objective: NDArray[np.float32]
    capacity: NDArray[np.float32]
    rush_waiting: NDArray[np.float32]
    pressure: NDArray[np.float32]

def compare_actions(
    network: Dense,
    shop: Shop,
    online: bool,
    width: int,
    seed: int,
    noise: float,
    lookahead: float,
    /,
) -> Comparisons: ...

class Observation:
    features: NDArray[np.float32]
    operation: _Ints
    machine: _Ints
    makespan: _Floats
    tardiness: _Floats
    rush_waiting: _Floats
    unit: _Floats
    now: _Floats

class Batch:
    def __init__(self, width: int, /) -> None: ...
    def load(self, at: int, shop: Shop, online: bool, /) -> None: ...
    def step(self, actions: _Ints, /) -> None: ...
    def observe(self) -> Observation: ...
    def plan(self, at: int, /) -> Plan: ...

class LuoSimulator:
    def __init__(self, shop: Shop, online: bool, seed: int, /) -> None: ...
    def step(self, rule: int, /) -> int: ...
    def finish(self) -> None: ...
    def done(self) -> bool: ...
    def features(self) -> _Floats: ...
    def plan(self) -> Plan: ...
