"""A learner whose model remembers the parameters that it was trained with."""

from typing import Any, ClassVar

from forestep.errors import ForestepError
from forestep.params import parameters
from forestep.trading.learning.learner import Learner


class RecallingLearner(Learner):
    """With `model`, the parameters that are not given are those that it was trained with."""

    _fixed: ClassVar[tuple[str, ...]] = ()
    """The parameters that give the weights their meaning. The others may differ from the model's."""

    def __init__(self, **params: Any) -> None:
        super().__init__(**params)
        self._given = set(params)
        if not self.has_model:
            return
        declared, checkpoint = parameters(type(self)), self.checkpoint
        for name in (checkpoint.settings.keys() & declared.keys()) - {"model"}:
            trained = declared[name].convert(checkpoint.settings[name])
            if name not in self._given:
                setattr(self, name, trained)
            elif name in self._fixed and getattr(self, name) != trained:
                raise ForestepError(
                    f"{checkpoint.source} has another feature schema or network: it was trained "
                    f"with {name}={trained!r}, not {getattr(self, name)!r}."
                )

    def settings(self) -> dict[str, Any]:
        """Every parameter but `model`, as the checkpoint keeps them."""
        return {name: getattr(self, name) for name in parameters(type(self)) if name != "model"}

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that were given; the defaults and the model settle the rest."""
        return {name: value for name, value in super().params.items() if name in self._given}
