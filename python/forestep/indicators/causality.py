"""Marks the functions that read no later bar, so that the look-ahead guard can see through them."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StandIn:
    """A value that takes the place of an array or a parameter while a strategy is traced."""

    __slots__ = ()

    def pass_to(self, function: Callable[..., Any], args: tuple[Any, ...], named: Any) -> Any:
        """What a `causal` function gives, when this is among its arguments."""
        raise NotImplementedError


def causal(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Vouch that row `i` of each result depends only on the rows up to `i` of the arrays given.

    The function itself only ever sees plain arrays. It may mix the columns of a row.
    """

    @functools.wraps(function)
    def call(*args: Arguments.args, **named: Arguments.kwargs) -> Result:
        for value in (*args, *named.values()) if named else args:
            if isinstance(value, StandIn):
                return value.pass_to(function, args, named)  # type: ignore[no-any-return]
        return function(*args, **named)

    return call
