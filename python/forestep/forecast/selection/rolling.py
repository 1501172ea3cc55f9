"""Trains on a panel: candidates are scored on rolling origins, blended, and refitted on all rows."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from forestep import registry
from forestep.errors import ForestepError, blame
from forestep.forecast.arrays import Floats
from forestep.forecast.data.future import HOLIDAY, source_columns
from forestep.forecast.data.histories import Stack
from forestep.forecast.data.panel import Panel
from forestep.forecast.data.schema import Schema
from forestep.forecast.data.seasons import find_seasons
from forestep.forecast.data.seen import Seen
from forestep.forecast.evaluation.outlook import Parts
from forestep.forecast.evaluation.scores import Hindcast
from forestep.forecast.evaluation.spread import Spread
from forestep.forecast.models.blend import STAND_IN, Blend, mix
from forestep.forecast.models.forecaster import Forecaster
from forestep.forecast.models.model import Model
from forestep.forecast.models.panel_forecaster import Chooser, PanelForecaster, PanelTask
from forestep.forecast.models.storage import plugin_name
from forestep.forecast.models.windowed import as_member
from forestep.forecast.selection.origins import (
    Origins,
    known_to_all,
    rows_before_origins,
    shared_phase,
)
from forestep.forecast.selection.request import Request
from forestep.forecast.selection.tryouts import Tryout, try_out
from forestep.forecast.selection.weighing import Weighed, weigh
from forestep.training.driver import part_of
from forestep.training.fit import best_seed, over_seeds
from forestep.workers import worker_count

USUAL_WORK = 60.0
"""The seconds of one core that `auto` plans for, unless it is given a limit."""
BASELINE, FALLBACK = "seasonal-naive", "decomposition"
_RESERVE = {FALLBACK: 0.45, BASELINE: 0.2}
_LONG_SEASON = 12
_FEWEST_ORIGINS = 8
_MOST_DECIDED_SERIES, _MOST_DECIDED = 200, 3_000_000


def _members(forecasters: Mapping[str, Forecaster], request: Request) -> dict[str, PanelForecaster]:
    return {
        plugin_name(type(one)): as_member(one, request.window, request.reward)
        for one in forecasters.values()
    }


def _unread(members: Collection[PanelForecaster], schema: Schema) -> str:
    """The columns that were named, and that none of these forecasters reads."""
    unread: list[str] = []
    if schema.known and not any(one.uses_known for one in members):
        unread += schema.given_ahead or [HOLIDAY]
    if schema.covariates and not any(one.uses_covariates for one in members):
        unread += schema.covariates
    return ", ".join(source_columns(unread))


def _stacks(panel: Panel, schema: Schema, request: Request) -> tuple[Stack, Stack]:
    """A gapless panel laid out for scoring, by seasons from before the origins, and for the refit."""
    final = Stack.checked(panel, schema, bridge=True)
    if request.finds_seasons:
        seasons = find_seasons(panel.series, rows=rows_before_origins(panel, schema.horizon))
        if seasons != schema.seasons:
            return Stack.checked(panel, replace(schema, seasons=seasons), bridge=True), final
    return final, final


class _Selection:
    """One seed's way from the candidates to a model."""

    def __init__(
        self, stacks: tuple[Stack, Stack], request: Request, seed: int, aligned: bool
    ) -> None:
        self.stack, self.final = stacks
        self.request, self.began = request, time.time()
        self.task, self.refit = (
            PanelTask(
                one, one.lengths, seed, request.device, shared_phase(one) if aligned else None
            )
            for one in stacks
        )
        self.origins = Origins.of(self.stack, self.task.phase)
        self.notes: list[str] = []
        self.skipped: list[str] = []

    def _seconds(self, name: str, member: PanelForecaster) -> float | None:
        """The planned work of a tryout and a refit. The rows before the origins may be too few."""
        with blame(name):
            refit = member.work(self.task, len(self.stack.lengths))
            first = member.work(
                replace(self.task, lengths=self.origins.learnt), len(self.origins.histories)
            )
        return None if first is None or refit is None else first + refit

    def suits(self, name: str, member: PanelForecaster) -> bool:
        """Whether a candidate has anything to offer on this panel."""
        return self._seconds(name, member) is not None

    def run(
        self, needed: Mapping[str, PanelForecaster], offered: Mapping[str, PanelForecaster]
    ) -> dict[str, Tryout]:
        """Try the needed candidates, and those on offer that fit the time."""
        limit, driver = self.request.seconds, self.request.driver
        members = dict(needed)
        seconds = {name: self._seconds(name, member) or 0.0 for name, member in needed.items()}
        cores = worker_count(driver.workers)
        budget = USUAL_WORK if limit is None else 0.8 * limit * cores
        each = len(self.origins.histories) / len(self.stack.lengths)
        if (needs := sum(seconds.values())) > budget and each > _FEWEST_ORIGINS:
            # What was asked for is slow, so it is tried from fewer origins.
            fewer = max(int(each * budget / needs / 2), _FEWEST_ORIGINS)
            self.origins = Origins.of(self.stack, self.task.phase, fewer)
            seconds = {name: self._seconds(name, member) or 0.0 for name, member in needed.items()}
        for name, member in offered.items():
            if name not in members:
                own = self._seconds(name, member) or 0.0
                # Python code runs on one core unless processes start, which takes seconds.
                locked = sum(seconds[one] for one in members if members[one].holds_lock)
                serial = own + locked * member.holds_lock
                alone = serial > budget / 3 if limit is None else not member.local and own > limit
                if alone or sum(seconds.values()) + own > budget:
                    self.skipped.append(name)
                else:
                    members[name], seconds[name] = member, own
        deadline = math.inf if limit is None else self.began + 0.9 * limit
        trial = replace(self.task, lengths=self.origins.learnt)
        tryouts = try_out(
            members, seconds, trial, self.refit, self.origins, driver, list(needed), deadline
        )
        self.skipped += [name for name in members if name not in tryouts]
        if self.skipped:
            self.notes.append(
                f"For lack of time, {', '.join(self.skipped)} had no try. Give more with --seconds."
            )
        return tryouts

    def _hindcast(self, forecast: Floats) -> Hindcast:
        origins = self.origins
        return Hindcast(
            forecast, origins.actual, origins.latest, origins.naive_error, origins.deviation
        )

    def _by_series(self, forecast: Floats) -> list[float]:
        """Each series' MASE."""
        origins, count = self.origins, len(self.stack.lengths)
        sizes = np.abs(forecast - origins.actual) / origins.naive_error[:, None]
        parts = np.nansum(sizes, 1), np.count_nonzero(~np.isnan(sizes), axis=1)
        total, values = (np.bincount(origins.histories.series, part, count) for part in parts)
        scores: list[float] = (
            np.divide(total, values, out=np.full(count, np.nan), where=values > 0).round(4).tolist()
        )
        return scores

    def _reserve(self, names: list[str]) -> Floats:
        """The shares that the plain forecasters keep where a long season was seen few times.

        They would dilute the effect of other columns. Seasonal naive is also wild on rare sales,
        and would repeat a recent outlier or the level before a recent shift.
        """
        stack, schema = self.stack, self.stack.schema
        suits = schema.season >= _LONG_SEASON and not (
            schema.known
            or schema.covariates
            or self.origins.histories.intermittent.any()
            or stack.jump_kinds[
                (stack.latest()._rows[:, None] - np.arange(schema.season)).clip(min=0)
            ].any()
        )
        return np.array([suits * _RESERVE.get(one, 0.0) for one in names])

    def model(self, name: str, tryouts: Mapping[str, Tryout], blended: list[str]) -> Model:
        """Weigh the `blended` candidates, calibrate the result, and sum up how all of them did."""
        stack, final, origins, names = self.stack, self.final, self.origins, list(tryouts)
        rolled = np.stack([tryouts[one].rolled for one in names])
        chosen = np.isin(names, blended) & (~np.isnan(rolled[:, :, 0]).all(1) | (len(blended) == 1))
        weights = np.zeros((len(stack.lengths) + 1, len(names)))
        stand_ins = STAND_IN * np.array(
            [(one == FALLBACK) + 1e-4 * (one == BASELINE) for one in names]
        )
        if chosen.sum() > 1:
            prior = np.array([tryouts[one].member.prior for one in names])[chosen]
            weighed = weigh(origins, rolled[chosen], prior, self._reserve(names)[chosen])
        else:
            weighed = Weighed(
                np.ones((1, 1)), mix(rolled, np.tile(chosen + stand_ins, (rolled.shape[1], 1)))
            )
        weights[:, chosen] = weighed.weights
        forecast = np.where(np.isnan(weighed.forecast), tryouts[FALLBACK].rolled, weighed.forecast)
        shares, weights = weights[:-1].mean(0), np.maximum(weights, stand_ins)
        latest = np.stack([tryouts[one].latest for one in names])
        if lacking := np.count_nonzero(np.isnan(latest[shares > 0, :, 0]).all(0)):
            self.notes.append(
                f"{name} gave no forecast for {lacking:,} of {len(stack.lengths):,} series, as "
                f"happens when they are too short. There, {FALLBACK} stands in."
            )
        if lacking == len(stack.lengths):
            shares = 1.0 * (np.array(names) == FALLBACK)
        if unread := _unread(
            [tryouts[one].member for one in np.array(names)[shares > 0]], stack.schema
        ):
            self.notes.append(
                f"The forecast does not depend on {unread}: the forecasters that can use it had too "
                "few rows or too little time, or did no better."
            )
        if final is not stack:
            early, late = (
                " and ".join(f"{season:,}" for season in one.schema.seasons) or "none"
                for one in (stack, final)
            )
            self.notes.append(
                f"The scores and the weights rest on the season found before the first origin "
                f"({early}), and the forecast on that of all rows ({late}). If you know the "
                "season, set it with --season."
            )
        kept = weights.any(0)
        members = {one: tryouts[one].member for one in np.array(names)[kept].tolist()}
        blend = Blend(members, weights[:, kept], stack.panel.ids, self.refit.phase)
        spread = Spread.fit(origins.histories, forecast)
        coverage = spread.outlook(origins.histories, forecast).coverage()
        if final is not stack:
            # The intervals scale by the season, so the same errors are measured by the model's.
            spread = Spread.fit(
                final.at(origins.histories.series, origins.histories.origins), forecast
            )
        evaluation = self._evaluation(name, tryouts, blended, forecast)
        evaluation["test"]["coverage"] = coverage
        evaluation["weights"] = {one: float(w) for one, w in zip(names, shares, strict=True) if w}
        seen = {series.id: Seen.of(series) for series in final.panel}
        fresh = final.panel, final.latest(), mix(latest, weights[:-1])
        return Model(name, final.schema, blend, spread, seen, None, None, evaluation, fresh)

    def _evaluation(
        self, name: str, tryouts: Mapping[str, Tryout], blended: list[str], forecast: Floats
    ) -> dict[str, Any]:
        stack, origins = self.stack, self.origins
        scores = {
            one: self._hindcast(tryouts[one].rolled).scores()
            for one in tryouts
            if not np.isnan(tryouts[one].rolled[:, 0]).all() or one == BASELINE
        }
        return {
            "forecaster": name,
            "column": stack.schema.column,
            "horizon": stack.schema.horizon,
            "seasons": list(self.final.schema.seasons),
            "covariates": list(stack.schema.covariates),
            "future": list(stack.schema.known),
            "series": len(stack.lengths),
            "seed": self.task.seed,
            "refitted": True,
            "origins": origins.summary(),
            "test": self._hindcast(forecast).scores(),
            "candidates": {one: own for one, own in scores.items() if one in blended},
            "baselines": {
                one: own
                for one, own in scores.items()
                if one == BASELINE or (one not in blended and one != FALLBACK)
            },
            "skipped": self.skipped,
            "by_series": {
                "id": stack.panel.ids,
                "mase": self._by_series(forecast),
                "naive_mase": self._by_series(tryouts[BASELINE].rolled),
            },
            "diagnostics": {},
            "notes": [*stack.panel.notes, *self.notes],
        }


def _select(
    name: str,
    forecaster: Forecaster,
    rivals: Mapping[str, Forecaster],
    stacks: tuple[Stack, Stack],
    request: Request,
    seed: int,
) -> Model:
    selection = _Selection(stacks, request, seed, aligned=request.problem is None)
    plain = {one: registry.create("forecaster", one) for one in (BASELINE, FALLBACK)}
    asked = {name: forecaster}
    offered: dict[str, Forecaster] = {}
    if isinstance(forecaster, Chooser):
        asked, (offered, selection.notes) = forecaster.asked(), forecaster.offered()
    own, others = _members(asked, request), _members(offered, request)
    if unread := _unread((own | others).values(), selection.stack.schema):
        raise ForestepError(
            f"{' and '.join(own)} cannot use {unread}. Leave it out, or take a forecaster that "
            "can, such as pooled-ridge, lightgbm or auto with its usual candidates."
        )
    others = {one: member for one, member in others.items() if selection.suits(one, member)}
    tryouts = selection.run(_members({**plain, **rivals}, request) | own, others)
    return selection.model(name, tryouts, [one for one in tryouts if one in own | others])


def _parts(
    name: str, forecaster: Forecaster, panel: Panel, schema: Schema, request: Request, seed: int
) -> list[Parts]:
    """Forecasts from every row, by a model that has learnt from the first 70% of each series."""
    horizon = schema.horizon
    sample = panel.series[:: -(-len(panel) // _MOST_DECIDED_SERIES)]
    early = replace(panel, series=tuple(one[: max(7 * len(one) // 10, 1)] for one in sample))
    if request.finds_seasons:
        schema = replace(
            schema,
            seasons=find_seasons(
                early.series, rows=known_to_all(early, np.array([len(one) for one in early]))
            ),
        )
    model = _select(name, forecaster, {}, _stacks(early, schema, request), request, seed)
    whole, parts = model.stack(replace(panel, series=sample)), []
    most = min(_MOST_DECIDED // horizon, 60_000) // len(sample)
    for place, rows in enumerate(whole.lengths.tolist()):
        first, second = 7 * rows // 10 - 1, 8 * rows // 10 - 1
        start = max(min(3 * schema.season, first // 2), first - most // 2, 1)
        spans = (
            np.arange(start, first - horizon + 1),
            np.arange(first, second)[-most // 4 :],
            np.arange(second, rows - horizon)[:most],
        )
        if all(map(len, spans)):
            parts.append(
                Parts(
                    *(model.outlook_at(whole.at(np.full(len(span), place), span)) for span in spans)
                )
            )
    return parts


def train(
    name: str,
    forecaster: Forecaster,
    rivals: Mapping[str, Forecaster],
    panel: Panel,
    schema: Schema,
    request: Request,
) -> Model:
    """The model of the seed that does best on the rolling origins, or in its decisions."""
    driver, models = request.driver, {}
    panel = replace(panel, series=tuple(one.bridged(1) for one in panel))
    stacks = _stacks(panel, schema, request)
    for place, seed in enumerate(driver.numbers):
        progress = part_of(driver.progress, place / driver.seeds, (place + 1) / driver.seeds)
        seconds = request.seconds and request.seconds / driver.seeds / (2 if request.problem else 1)
        first, second = (
            replace(
                request, driver=replace(driver, progress=part_of(progress, *ends)), seconds=seconds
            )
            for ends in ((0, 0.2 if request.problem else 1), (0.2, 0.4))
        )
        models[seed] = model = _select(name, forecaster, rivals, stacks, first, seed)
        if request.problem:
            parts = _parts(name, forecaster, panel, schema, second, seed)
            model.decisions = request.decide(parts, forecaster, seed, part_of(progress, 0.4, 1))
            model.evaluation["decisions"] = model.decisions.evaluation
    errors = [one.evaluation["test"]["mase"] for one in models.values()]
    scores = [
        one.decisions.score if one.decisions else -error
        for one, error in zip(models.values(), errors, strict=True)
    ]
    best = models[best_seed(dict(zip(models, scores, strict=True)))]
    spread: dict[str, Any] = over_seeds(errors) | {"all": errors}
    best.evaluation["over_seeds"] = {"seeds": list(models), "mase": spread}
    return best
