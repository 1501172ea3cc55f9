import itertools
import math

import numpy as np
import pytest
from pytest import approx

import forestep as fs
from forestep.trading.sweeps import overfitting
from tests.research.strategies import Cross, bars_of, trending

THOUSAND = {"fast": range(2, 27), "slow": range(30, 190, 4)}


def test_the_deflated_sharpe_ratio_equals_a_worked_value():
    # 100 trials with a yearly variance of 0.5, and five years of 250 days at a ratio of 2.5.
    # Threshold: sqrt(0.002) * (0.42278 * 2.32635 + 0.57722 * 2.68021) = 0.11317
    # z = (0.15811 - 0.11317) * sqrt(1249) / sqrt(1 + 3 * 0.15811 + 2.25 * 0.025) = 1.2838
    assert overfitting.expected_best_sharpe(100, 0.5 / 250) == approx(0.11317, abs=1e-5)
    found = fs.deflated_sharpe(2.5 / math.sqrt(250), 100, 0.5 / 250, 1_250, skew=-3, kurtosis=10)
    assert found == approx(0.9004, abs=1e-4)


def test_a_sweep_feeds_that_formula_with_its_own_trials():
    table = fs.sweep(Cross, fs.sample_bars(), {"fast": range(2, 22), "slow": [40, 80]})
    scale = math.sqrt(table["periods_per_year"][0])
    returns = np.diff(table.result.equity) / table.result.equity[:-1]
    z = (returns - returns.mean()) / returns.std()
    sharpes = table["sharpe"] / scale
    expected = fs.deflated_sharpe(
        sharpes.max(), 40, sharpes.var(), len(returns), np.mean(z**3), np.mean(z**4)
    )
    assert table.overfitting.trials == 40
    assert table.overfitting.deflated_sharpe == approx(expected)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_best_of_a_thousand_on_a_random_walk_is_not_significant(seed):
    figures = fs.sweep(Cross, fs.sample_bars(3_000, seed=seed), THOUSAND, workers=1).overfitting
    assert figures.trials == 1_000
    assert figures.sharpe > 0
    assert not figures.significant
    assert figures.verdict.startswith("Not significant")


def test_a_planted_edge_is_significant():
    grid = THOUSAND | {"short": True}
    figures = fs.sweep("sma-cross", trending(), grid, commission=0.0005, workers=1).overfitting
    assert figures.significant
    assert figures.verdict.startswith("Significant")
    assert 0 < figures.sharpe_low < figures.sharpe < figures.sharpe_high
    assert figures.pbo < 0.25


def test_a_rise_of_the_market_is_not_passed_off_as_skill():
    rising = bars_of(100 * np.exp(np.random.default_rng(0).normal(0.002, 0.01, 2_000).cumsum()))
    verdict = fs.sweep("sma-cross", rising, {"fast": [5, 10, 20]}).overfitting.verdict
    assert "not clearly better than buy and hold" in verdict


def test_cross_validation_equals_the_definition():
    returns = np.random.default_rng(0).normal(0, 0.01, (5, 16, 4))
    curves = np.cumprod(
        np.pad(1 + returns.reshape(5, -1), ((0, 0), (1, 0)), constant_values=1), axis=1
    )
    moments = np.array([overfitting.block_moments(curve, 0.0) for curve in curves])
    halves = np.array(list(itertools.combinations(range(16), 8)))
    inside = returns[:, halves].reshape(5, len(halves), -1)
    sharpes = inside.mean(axis=2) / inside.std(axis=2, ddof=1)
    outside = sharpes[:, ::-1]  # The combinations' order mirrors their complements'.
    chosen = outside[sharpes.argmax(axis=0), np.arange(len(halves))]
    found = overfitting.cross_validate(moments, 64)
    assert np.sort(found.outside) == approx(np.sort(chosen))
    assert np.sort(found.rank) == approx(np.sort((outside <= chosen).sum(axis=0) / 6))


def test_the_bootstrap_widens_with_autocorrelation():
    noise = np.random.default_rng(0).normal(0, 0.01, 8_003)
    assert overfitting.bootstrap_sharpes(noise).std() == approx(len(noise) ** -0.5, rel=0.15)
    smooth = np.convolve(noise, np.ones(4), "valid")
    assert overfitting.bootstrap_sharpes(smooth).std() == approx(2 * len(smooth) ** -0.5, rel=0.15)
