"""The flags that name a decision problem, its agent, and today's state."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from forestep import registry
from forestep.cli.common import flags
from forestep.errors import ForestepError
from forestep.forecast.decisions.decisions import problem_of
from forestep.params import parse_assignments


@Parameter(name="*", group="Decisions")
@dataclass(frozen=True, kw_only=True)
class DecisionFlags:
    problem: Annotated[str | None, Parameter(name=("--problem", "--cost"))] = None
    """The decision problem: inventory, battery, servers or file.py:Class. A saved model needs it
    again only if it is in a file."""
    problem_param: Annotated[
        flags.Repeated, Parameter(name=("--problem-param", "--cost-param"))
    ] = ()
    """A parameter of the problem as name=value. Repeat it for more."""
    agent: str = "auto"
    """What learns the decisions: auto, none, gradient, td3, ddpg, sac, or file.py:Class."""
    agent_param: flags.Repeated = ()
    """A parameter of the agent as name=value."""

    def inputs(self) -> list[str | None]:
        """Whatever may name a file, which no output may replace."""
        return [self.problem, self.agent, *self.problem_param, *self.agent_param]

    def keywords(self) -> dict[str, Any]:
        """`problem` and `agent` for `train`."""
        if not self.problem:
            if self.problem_param or self.agent_param or self.agent != "auto":
                raise ForestepError(
                    "A problem's parameters and its agent need a --problem or --cost."
                )
            return {}
        agent: Any = self.agent
        if agent not in ("auto", "none"):
            agent = registry.create("agent", agent, **parse_assignments(self.agent_param))
        elif self.agent_param:
            raise ForestepError("--agent-param needs an agent by name, such as --agent gradient.")
        problem = problem_of(self.problem, **parse_assignments(self.problem_param))
        return {"problem": problem, "agent": agent}


@Parameter(name="*", group="Decisions")
@dataclass(frozen=True, kw_only=True)
class StateFlags:
    state: flags.Repeated = ()
    """Today's state: name=value such as stock=12, repeated, or a table with a row for each series."""
    held: float | None = None
    """For a model that was trained with a cost: the decision now in force."""
    problem: Annotated[str | None, Parameter(name=("--problem", "--cost"))] = None
    """The decision problem: inventory, battery, servers or file.py:Class. A saved model needs it
    again only if it is in a file."""

    def inputs(self) -> list[str | None]:
        """Whatever may name a file, which no output may replace."""
        return [self.problem, *self.state]

    def given(self) -> Any:
        """The `state` for `Model.forecast`."""
        if len(self.state) == 1 and "=" not in self.state[0]:
            return self.state[0]
        return parse_assignments(self.state) or None
