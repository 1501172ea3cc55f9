import numpy as np
from numpy.typing import NDArray

from forestep.forecast import Choices, Cost

Floats = NDArray[np.float64]


class Newsvendor(Cost):
    """Perishable stock, bought in whole packs, with a price for each unit wasted or lacking."""

    pack: float = 50.0
    waste: float = 1.0
    shortage: float = 4.0

    def choices(self) -> Choices:
        return Choices(unit=self.pack, whole=True)

    def cost(self, decision: Floats, previous: Floats, actual: Floats) -> Floats:
        left = decision * self.pack - actual
        return np.where(left > 0, self.waste * left, -self.shortage * left)
