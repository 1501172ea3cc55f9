"""Running parameter sets one by one, and keeping only a row of figures from each."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from forestep.errors import ForestepError
from forestep.indicators import IndicatorCache
from forestep.trading.analysis.benchmark import Benchmark
from forestep.trading.execution.market import Market
from forestep.trading.guard.lookahead import check
from forestep.trading.guard.status import LookAheadError, Status, UnrepeatableError, weakest
from forestep.trading.results.result import Result
from forestep.trading.results.statistics import risk_free_step
from forestep.trading.sweeps.grid import Choices
from forestep.trading.sweeps.overfitting import block_moments
from forestep.trading.sweeps.recipe import Recipe
from forestep.trading.sweeps.tally import Batch, Row


def error_text(error: ForestepError) -> str:
    """What a trial's row says of its failure. A look-ahead is the whole sweep's failure."""
    if isinstance(error, LookAheadError | UnrepeatableError):
        raise error
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def row_of(trial: int, result: Result, guard: Status = "off") -> Row:
    market = result.market
    floor = risk_free_step(market.periods_per_year, market.settings.risk_free)
    return Row(trial, result.measure(), block_moments(result.growth, floor), guard)


@dataclass
class TrialRunner:
    """The job that goes to each worker once. Its items are the numbers of trials."""

    recipe: Recipe
    choices: Choices
    market: Market
    guard: bool
    cache: IndicatorCache = field(default_factory=IndicatorCache)
    benchmark: Benchmark | None = None
    _at_best: Status = "proven"
    """A whole check of one trial can find what keeps all of them from being vouched for."""

    def screen(self, trials: Iterable[int]) -> None:
        """Give a few trials a whole check first. Any other fault is left for the trial's own row."""
        for trial in trials if self.guard else ():
            try:
                if self._run(trial, light=False).guard == "unchecked":
                    self._at_best = "unchecked"
            except ForestepError as error:
                error_text(error)

    def _run(self, trial: int, light: bool = True) -> Row:
        blueprint, runner = self.recipe.make(self.choices[trial]), self.recipe.runner()
        try:
            with self.cache.active():
                own = blueprint.clone() if self.guard else blueprint
                result = runner.run(own, self.market, guarded=self.guard)
            result.benchmark = self.benchmark
            if not self.guard:
                return row_of(trial, result)
            result.engine = self.recipe.engine
            status = check(blueprint, result, light=light).status
        except LookAheadError as error:
            error.add_note(f"The trial was {blueprint!r}.")
            raise
        return row_of(trial, result, weakest(status, self._at_best))

    def __call__(self, trials: Iterable[int]) -> Batch:
        rows, errors = [], {}
        for trial in map(int, trials):
            try:
                rows.append(self._run(trial))
            except ForestepError as error:
                errors[trial] = error_text(error)
        return Batch.of(rows, errors)
