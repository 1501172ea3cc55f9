"""The flags that the research commands share."""

from typing import Annotated

from cyclopts import Parameter

GuardFlag = Annotated[
    bool,
    Parameter(negative="--no-guard", help="Rerun the strategy to see that it reads no later bar."),
]
