"""Dispatchers trained by deep Q-learning."""

from forestep import Plugin, hookimpl


@hookimpl
def forestep_plugins() -> list[Plugin]:
    return [
        Plugin(
            "scheduler",
            "dqn",
            f"{__name__}.scheduler:DqnScheduler",
            "A trained network picks each (operation, machine) pair; weights included.",
        ),
        Plugin(
            "scheduler",
            "luo-dqn",
            f"{__name__}.luo:LuoDqn",
            "The method of Luo (2020): a trained network picks among six rules; weights included.",
        ),
    ]
