"""A weighted mean of several forecasters, with weights for each series."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forestep.errors import blame
from forestep.forecast.arrays import Floats
from forestep.forecast.data.histories import Histories
from forestep.forecast.models.panel_forecaster import PanelForecaster, PanelTask, forecast_of

STAND_IN = 1e-12
"""The weight of a member that counts only where the others give no forecast."""


def mix(forecasts: Floats, weights: Floats) -> Floats:
    """The mean of [members, histories, horizon] under [histories, members], leaving NaN out."""
    weights = np.where(np.isnan(forecasts[:, :, 0].T), 0, weights)
    weights[weights < 1e3 * STAND_IN**0.5 * weights.max(1, keepdims=True)] = 0
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(1, keepdims=True)
    mixed: Floats = np.einsum("mnh,nm->nh", np.nan_to_num(forecasts), weights)
    return mixed


@dataclass
class Blend:
    """Members by name. `weights` has a row for each of `ids`, and a last one for any other."""

    members: Mapping[str, PanelForecaster]
    weights: Floats
    ids: Sequence[str | None] = ()
    phase: int | None = None
    """The step of the day for which the aligned members have learnt."""

    def misaligned(self, histories: Histories) -> bool:
        """Whether some forecasts start at another time of day than the members have learnt."""
        if self.phase is None or not any(member.aligned for member in self.members.values()):
            return False
        phase = histories._stack.phase
        return phase is None or bool((phase[histories._rows] != self.phase).any())

    def _member_for(self, name: str, histories: Histories) -> PanelForecaster | None:
        """A member, learnt again from the rows before these origins if it does not fit them."""
        member, stack = self.members[name], histories._stack
        if not (member.aligned and self.misaligned(histories)):
            return member
        lengths = stack.lengths.copy()
        np.minimum.at(lengths, histories.series, histories.lengths)
        phases = [] if stack.phase is None else np.unique(stack.phase[histories._rows]).tolist()
        task = PanelTask(stack, lengths, phase=phases[0] if len(phases) == 1 else None)
        if member.work(task, len(histories)) is None:
            return None
        with blame(name):
            (member := copy.deepcopy(member)).learn(task)
        return member

    def weights_of(self, histories: Histories) -> Floats:
        """[histories, members]"""
        places = {id: place for place, id in enumerate(self.ids)}
        rows = np.array([places.get(id, -1) for id in histories._stack.panel.ids])
        weights: Floats = self.weights[rows[histories.series]]
        return weights

    def forecast(self, histories: Histories) -> Floats:
        """[histories, horizon], in the user's units."""
        weights = self.weights_of(histories)
        forecasts = np.full((len(self.members), len(histories), histories.schema.horizon), np.nan)
        for stand_ins in (False, True):
            lacking = np.isnan(forecasts[:, :, 0]).all(0)
            for place, name in enumerate(self.members):
                own = weights[:, place]
                rows = lacking & (own > 0) & ((own <= STAND_IN) == stand_ins)
                if rows.any() and (member := self._member_for(name, histories[rows])):
                    forecasts[place, rows] = forecast_of(member, histories[rows], name)
        return mix(forecasts, weights)
