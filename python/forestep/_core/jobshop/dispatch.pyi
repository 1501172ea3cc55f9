from typing import TypeAlias

from . import Shop, _Floats, _Ints

_Plan: TypeAlias = tuple[_Ints, _Floats, _Floats]

def by_rule(
    shop: Shop, rule: str, online: bool, seed: int, lookahead: float, lead: float, /
) -> _Plan: ...
