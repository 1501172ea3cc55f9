"""The accuracy of `auto` with its defaults, on public series. Name parts to run only those."""

import sys
import time

import numpy as np

from benchmarks.forecast import sources
from benchmarks.forecast.sources import SERIES, inside
from benchmarks.harness import SHARED, report
from forestep import registry
from forestep.forecast import Panel, forecast, read_panel, read_series, train
from forestep.forecast.data.histories import Stack
from forestep.forecast.data.schema import Schema

DNN_ENSEMBLE = {"NP": 1.683, "PJM": 2.862, "DE": 3.413}  # Lago et al. (2021)
TEST_DAYS, REFIT_DAYS = 728, 104
OWN = "decomposition,pooled-ridge,autoregression,kernel-ridge,seasonal-regression,seasonal-naive"


def weights(evaluation):
    ranked = sorted(evaluation["weights"].items(), key=lambda pair: -pair[1])
    return ", ".join(f"{name} {weight:.0%}" for name, weight in ranked)


def contest(label, data, most=None):
    start = time.process_time()
    found = forecast(data.history, data.actual.shape[1], workers=1)
    detail = f"{time.process_time() - start:.0f} s of CPU; {weights(found.evaluation)}"
    report(f"{label}: MASE", data.mase(found.table["forecast"]), "", at_most=most, detail=detail)
    report("  inside the 90% interval", inside(found.table, data.actual), "%")
    report("  sums inside their 90% interval", inside(found.totals, data.actual.sum(1)), "%")


def m3():
    for kind, most in (("monthly", 0.833), ("quarterly", 1.088), ("yearly", 2.60)):
        contest(f"M3 {kind}", sources.m3(kind), most)


def m4():
    contest("M4 hourly", sources.m4_hourly(), 0.85)


def plain():
    """The candidates that need no extra."""
    own = registry.create("forecaster", "auto", candidates=OWN)
    for label, data in (
        *((f"M3 {k}", sources.m3(k)) for k in sources.M3),
        ("M4 hourly", sources.m4_hourly()),
    ):
        found = forecast(data.history, data.actual.shape[1], forecaster=own, workers=1)
        report(f"{label}, with no extra: MASE", data.mase(found.table["forecast"]), "")


def day_by_day(series, steps, ends, forecaster="auto"):
    """The errors of a forecast from each of `ends`, and its coverage, by one model from before."""
    model = train(forecaster, series[: ends[0]], horizon=steps, workers=1)
    stack = model.stack(series[: ends[-1]])
    outlook = model.outlook_at(stack.at(0 * ends, ends - 1))
    actual = series.values[ends[:, None] + np.arange(steps)]
    lower, upper = np.moveaxis(outlook.quantiles([0.05, 0.95]), 2, 0)
    return outlook.forecast - actual, (lower <= actual) & (actual <= upper), model


def prices():
    errors = []
    for market, published in DNN_ENSEMBLE.items():
        series = sources.prices(market)
        ends = len(series) - 24 * np.arange(TEST_DAYS, 0, -1)
        runs = [day_by_day(series, 24, block) for block in ends.reshape(-1, REFIT_DAYS)]
        errors.append(np.mean([np.abs(run[0]) for run in runs]))
        report(
            f"{market}: MAE",
            errors[-1],
            "",
            detail=f"DNN ensemble {published}; {weights(runs[-1][2].evaluation)}",
        )
        report("  inside the 90% interval", 100 * np.mean([run[1] for run in runs]), "%")
        report(
            "  MAE on every 28th day",
            np.abs(np.concatenate([run[0] for run in runs])[::28]).mean(),
            "",
        )
    report("Mean MAE", np.mean(errors), "", at_most=round(np.mean([*DNN_ENSEMBLE.values()]), 3))


def chronos():
    """Chronos-2 alone on every 28th test day. It may have seen these series in its training."""
    for market in DNN_ENSEMBLE:
        series = sources.prices(market)
        ends = len(series) - 24 * np.arange(TEST_DAYS, 0, -28)
        panel = Panel.of(series[: ends[-1]])
        histories = Stack.checked(panel, Schema.of(panel, 24), bridge=True).at(0 * ends, ends - 1)
        found = registry.create("forecaster", "chronos").forecast(histories)
        errors = found - series.values[ends[:, None] + np.arange(24)]
        report(f"{market}: Chronos-2's MAE on every 28th day", np.abs(errors).mean(), "")


def victoria():
    import lightgbm

    series = sources.victoria()
    ends = len(series) - 48 * np.arange(len(series) // 48 // 5, 0, -1)
    values, minutes = series.values, series.time.astype("datetime64[m]").astype(int) + 660

    def inputs(rows):
        lags = [values[rows - lag] for lag in (48, 96, 336)]
        known = [column[rows] for column in series.known.values()]
        days, within = np.divmod(minutes[rows], 1_440)
        return np.column_stack(
            [*lags, values[rows // 48 * 48 - 1], *known, within, days % 7, days % 365.25]
        )

    learnt, tested = np.arange(336, ends[0]), np.arange(ends[0], len(series))
    peer = lightgbm.LGBMRegressor(verbose=-1).fit(inputs(learnt), values[learnt])
    theirs = np.sqrt(np.mean((peer.predict(inputs(tested)) - values[tested]) ** 2))
    errors, within, model = day_by_day(series, 48, ends)
    detail = f"untuned LightGBM {theirs:.1f}; {weights(model.evaluation)}"
    report(
        "Victoria: RMSE",
        np.sqrt(np.mean(errors**2)),
        "",
        at_most=round(0.95 * theirs, 1),
        detail=detail,
    )
    report("  inside the 90% interval", 100 * within.mean(), "%")


def ett():
    series = read_series(SERIES / "ETTh1.csv", "OT")
    test = train("ridge", series, window=336, horizon=96, split=(8640, 2880, 2880)).evaluation[
        "test"
    ]
    report("ETTh1, 96 steps: ridge's scaled MSE", test["mse_scaled"], "", at_most=0.054)
    report("  inside the 90% interval", 100 * test["coverage"], "%")
    errors, within, model = day_by_day(series, 96, np.arange(11_520, 14_400 - 95, 24))
    scaled = np.mean(errors**2) / series.values[:8640].var()
    report("  auto, from each midnight", scaled, "", detail=weights(model.evaluation))
    report("  inside the 90% interval", 100 * within.mean(), "%")


def m5():
    events = [f"event_type_{kind}" for kind in ("Cultural", "National", "Religious", "Sporting")]
    panel = read_panel(SERIES / "m5_sales.csv", future=["sell_price", *events])
    for held in (56, 28):
        found = forecast(panel.without_last(held), 28, workers=1)
        actual = np.array([series.values[-held:][:28] for series in panel])
        label = f"M5 without its last {held} days: inside the 90% interval"
        report(
            label, inside(found.table, actual), "%", at_least=87, detail=weights(found.evaluation)
        )
        report("  sums inside their 90% interval", inside(found.totals, actual.sum(1)), "%")


def single():
    """Single series as a user has them: the mean error of the last three horizons."""
    cars = read_series(SERIES / "car_sales.csv")
    cases = {
        "Car sales from 36 months": (cars[:72], 12),
        "Car sales": (cars, 12),
        "Retail sales": (read_series(SERIES / "retail_sales.csv"), 12),
        "Page views": (read_series(SERIES / "page_views.csv"), 30),
        "Bike rentals": (
            read_series(SERIES / "bike_days.csv", "cnt", future="tempC,hum,windspd,workday"),
            14,
        ),
        "Solar power": (read_series(SERIES / "serf_east_15min_ac_power.csv"), 96),
        "Traffic": (
            read_series(SERIES / "Metro_Interstate_Traffic_Volume.csv", "traffic_volume"),
            24,
        ),
    }
    for label, (series, steps) in cases.items():
        ours, naive = [], []
        for end in len(series) - steps * np.arange(3, 0, -1):
            found = forecast(series[:end], steps, workers=1)
            season, actual = found.evaluation["seasons"][0], series.values[end : end + steps]
            ours.append(np.abs(found.table["forecast"].to_numpy() - actual).mean())
            naive.append(
                np.abs(np.resize(series.values[end - season : end], steps) - actual).mean()
            )
        report(
            f"{label}: MAE over seasonal naive's",
            np.mean(ours) / np.mean(naive),
            "",
            detail=weights(found.evaluation),
        )


PARTS = {
    part.__name__: part for part in (m3, m4, prices, victoria, ett, m5, single, plain, chronos)
}
if __name__ == "__main__":
    if not SHARED.is_dir():
        print("Skipped: the real data in ../shared is absent.")
    else:
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
