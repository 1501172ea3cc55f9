"""Forecasting's speed against tuned NumPy and scikit-learn: windows, ridge training, prediction."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge as PeerRidge

from benchmarks.harness import best_seconds, report
from forestep.forecast import Layout, Split, Task, sample_series, train
from forestep_plugins.forecasters.simple import Ridge

SIZES = {
    "small": (3_000, 48, 12),
    "large": (40_000, 48, 12),
    "10x the rows": (400_000, 48, 12),
    "10x the window": (40_000, 480, 12),
    "10x the horizon": (40_000, 48, 120),
}
PENALTIES = 10.0 ** np.arange(4, -7.1, -0.25)
ROWS_AT_ONCE = 2_048


def plain_windows(values, window, horizon):
    cut = sliding_window_view((values - values.mean()) / values.std(), window + horizon)
    return cut[:, :window].copy(), cut[:, window:].copy()


def plain_moments(scaled, window, horizon):
    cut, sums = sliding_window_view(scaled, window + horizon), 0
    for first in range(0, len(cut), ROWS_AT_ONCE):
        part = cut[first : first + ROWS_AT_ONCE]
        part = part - part[:, window - 1 : window]
        part[:, window - 1] = 1
        sums = sums + part.T @ part
    return sums[:window, :window], sums[:window, window:]


def plain_fit(values, window, horizon):
    """The same model, its penalty chosen on validation from one eigendecomposition."""
    end, stop = 7 * len(values) // 10, 8 * len(values) // 10
    scaled = (values[:stop] - values[:end].mean()) / values[:end].std()
    gram, cross = plain_moments(scaled[:end], window, horizon)
    held_gram, held_cross = plain_moments(scaled[end - window :], window, horizon)
    strengths, axes = np.linalg.eigh(gram)
    projected = axes.T @ cross
    shrinkage = 1 / (strengths[:, None] + strengths.mean() * PENALTIES)
    squares = (axes.T @ held_gram @ axes * (projected @ projected.T)) @ shrinkage
    errors = (squares - 2 * np.vecdot(axes.T @ held_cross, projected)[:, None]) * shrinkage
    return axes @ (projected * shrinkage[:, errors.sum(0).argmin(), None])


def peer_fit(values, window, horizon):
    """One given penalty: less work than the other two do."""
    past, future = plain_windows(values[: 7 * len(values) // 10], window, horizon)
    last = past[:, -1:].copy()
    past -= last
    future -= last
    return PeerRidge(solver="cholesky", copy_X=False).fit(past, future)


def plain_predict(values, weights, deviation):
    """Scaling and centring are folded into the weights, and nothing is checked."""
    folded = np.vstack([weights[:-1], 1 - weights[:-1].sum(0)])
    cut = sliding_window_view(values, len(folded))
    forecasts = np.empty((len(cut), folded.shape[1]))
    for first in range(0, len(cut), ROWS_AT_ONCE):
        part = forecasts[first : first + ROWS_AT_ONCE]
        np.matmul(cut[first : first + ROWS_AT_ONCE].copy(), folded, out=part)
        part += deviation * weights[-1]
        np.maximum(part, 0, out=part)
    return forecasts


def compare(label, rows, window, horizon):
    series = sample_series(rows)
    values, sizes = series.values, {"window": window, "horizon": horizon}
    model = train("ridge", series, **sizes, baselines=(), refit=False)
    saved = model.forecaster.weights, model.layout.deviations[0]

    def windows():
        span = Layout.fit(series, window, horizon).span(series)
        return span.values(), span.targets()

    def fit():
        split = Split.of(series, window, horizon, seasons=())
        Ridge().fit(Task(split.train, split.validation))

    def predict():
        return model.predict(model.layout.span(series, with_targets=False))

    assert np.allclose(predict(), plain_predict(values, *saved))
    print(f"{label}: {rows:,} rows, window {window}, horizon {horizon}")
    for job, ours, peers in (
        ("Windows", windows, {"NumPy": lambda: plain_windows(values, **sizes)}),
        (
            "Ridge training",
            fit,
            {
                "NumPy": lambda: plain_fit(values, **sizes),
                "scikit-learn": lambda: peer_fit(values, **sizes),
            },
        ),
        ("Prediction", predict, {"NumPy": lambda: plain_predict(values, *saved)}),
    ):
        own, *others = best_seconds(ours, *peers.values(), rounds=30 if rows < 10_000 else 3)
        for peer, seconds in zip(peers, others, strict=True):
            detail = f"{own * 1e3:.2f} ms against {seconds * 1e3:.2f}"
            report(f"  {job} against {peer}", seconds / own, at_least=1, detail=detail)
    (whole,) = best_seconds(lambda: train("ridge", series, **sizes), rounds=1)
    report("  train(), with intervals, diagnostics and baselines", whole * 1e3, "ms")


if __name__ == "__main__":
    for name, size in SIZES.items():
        compare(name, *size)
