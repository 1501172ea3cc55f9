#include "core/windows/linear.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>
#include <vector>

#include "core/windows/vectors.hpp"

namespace forestep::windows {
namespace {

using Index = std::int64_t;

// sums[j] += factors[t] x values[t + j], over `terms` values of t.
FORESTEP_KERNEL void correlate(const double* factors, Index terms, const double* values,
                               Index count, double* __restrict sums) {
  Index t = 0;
  for (; t + 4 <= terms; t += 4) {
    const double *f = factors + t, *v = values + t;
    for (Index j = 0; j < count; ++j)
      sums[j] += (f[0] * v[j] + f[1] * v[j + 1]) + (f[2] * v[j + 2] + f[3] * v[j + 3]);
  }
  for (; t < terms; ++t) {
    for (Index j = 0; j < count; ++j) sums[j] += factors[t] * values[t + j];
  }
}

constexpr Index kRows = 4, kStrip = 12;

// The same as `weigh_windows` for `width` columns, whose weights and then bias are rows of kStrip.
template <class Vector>
FORESTEP_INLINE void weigh_strip(const double* series, std::span<const Index> origins, Index window,
                                 const double* weights, Index width, double* out, Index stride) {
  constexpr Index kLanes = windows::kLanes<Vector>, kVectors = kStrip / kLanes;
  const Index count = std::ssize(origins);
  for (Index first = 0; first < count; first += kRows) {
    const double* values[kRows];
    Vector sums[kRows][kVectors];
#pragma GCC unroll 8
    for (Index row = 0; row < kRows; ++row) {
      values[row] = series + origins[std::min(first + row, count - 1)] + 1 - window;
#pragma GCC unroll 8
      for (Index k = 0; k < kVectors; ++k)
        sums[row][k] = load<Vector>(weights + window * kStrip + k * kLanes);
    }
    for (Index lag = 0; lag < window; ++lag) {
#pragma GCC unroll 8
      for (Index row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
        for (Index k = 0; k < kVectors; ++k) {
          const auto weight = load<Vector>(weights + lag * kStrip + k * kLanes);
          sums[row][k] = add_product(sums[row][k], values[row][lag], weight);
        }
      }
    }
    double narrow[kRows][kStrip];
    const bool whole = width == kStrip && first + kRows <= count;
#pragma GCC unroll 8
    for (Index row = 0; row < kRows; ++row) {
      double* to = whole ? out + (first + row) * stride : narrow[row];
#pragma GCC unroll 8
      for (Index k = 0; k < kVectors; ++k) store(to + k * kLanes, sums[row][k]);
    }
    for (Index row = 0; !whole && row < std::min(kRows, count - first); ++row)
      std::copy_n(narrow[row], width, out + (first + row) * stride);
  }
}

}  // namespace

void lagged_products(std::span<const Lags> parts, std::span<const Index> rows, double* out,
                     const std::function<void()>& poll) {
  if (rows.empty()) fail("There is no window to sum over.");
  const auto [start, last] = std::ranges::minmax(rows);
  std::vector<Index> heads;
  std::vector<const double*> columns;
  Index width = 0;
  for (const auto& [column, first, count] : parts) {
    const Index size = std::ssize(column);
    if (count < 1 || start < 0 || last >= size || first < -start || first > size - last - count)
      fail("A window reaches outside the ", size, " rows.");
    heads.push_back(std::exchange(width, width + count));
    columns.push_back(column.data() + start + first);
  }
  const Index length = last + 1 - start;
  std::vector<double> weights(length + 1);
  for (const Index row : rows) ++weights[row - start];
  std::fill_n(out, width * width, 0.0);

  constexpr Index kChunk = 2'048;
  double factors[kChunk];
  std::vector<double> lagged(width);
  for (Index at = 0; at <= length; at += kChunk) {
    poll();
    const Index terms = std::min(kChunk, length - at);
    for (std::size_t one = 0; one < parts.size(); ++one) {
      for (Index t = 0; t < terms; ++t) factors[t] = weights[at + t] * columns[one][at + t];
      for (std::size_t other = 0; other < parts.size(); ++other)
        correlate(factors, terms, columns[other] + at, parts[other].count,
                  out + heads[one] * width + heads[other]);
    }
    for (Index t = at; t < std::min(at + kChunk, length + 1); ++t) {
      const double jump = (t ? weights[t - 1] : 0) - weights[t];
      if (jump == 0) continue;
      for (std::size_t one = 0; one < parts.size(); ++one)
        std::copy_n(columns[one] + t, parts[one].count - 1, lagged.data() + heads[one] + 1);
      for (Index place = 0; place < width; ++place) {
        const double factor = jump * lagged[place];
        correlate(&factor, 1, lagged.data(), width, out + place * width);
      }
    }
  }

  for (std::size_t one = 0; one < parts.size(); ++one) {
    for (Index place = heads[one] + 1; place < heads[one] + parts[one].count; ++place) {
      double* line = out + place * width;
      for (Index other = 1; other < width; ++other) line[other] += line[other - width - 1];
      for (const Index head : heads) line[head] = out[head * width + place];
    }
  }
}

void weigh_windows(std::span<const double> series, std::span<const Index> origins,
                   Matrix<double> weights, const double* bias, double* out) {
  const Index window = weights.rows, horizon = weights.columns, each = window + 1;
  check_windows(origins, {window, 0}, std::ssize(series));
  // Vectors that straddle cache lines are read more slowly.
  struct alignas(32) Row {
    double weights[kStrip];
  };
  std::vector<Row> strips((horizon + kStrip - 1) / kStrip * each);
  for (Index lag = 0; lag <= window; ++lag) {
    const double* row = lag < window ? weights.row(lag) : bias;
    for (Index step = 0; step < horizon; ++step)
      strips[step / kStrip * each + lag].weights[step % kStrip] = row[step];
  }
  const auto weigh = [&](Index first, Index stop) {
    with_widest<double>([&]<class Chosen>(Chosen) FORESTEP_LAMBDA {
      for (Index step = 0; step < horizon; step += kStrip) {
        weigh_strip<typename Chosen::Vector>(
            series.data(), origins.subspan(first, stop - first), window,
            reinterpret_cast<const double*>(&strips[step / kStrip * each]),
            std::min(kStrip, horizon - step), out + first * horizon + step, horizon);
      }
    });
  };
  constexpr Index kStretch = 16 * kRows, kTermsPerThread = 2'000'000;
  in_stretches(std::ssize(origins), kStretch, 1 + kTermsPerThread / (window * horizon), weigh);
}

bool Unscaler::operator()(Matrix<double> scaled, std::span<const Index> origins,
                          const double* latest, double* out) const {
  check_windows(origins, {window, 0}, std::ssize(series));
  const auto write = [&](Index first, Index stop) FORESTEP_LAMBDA {
    const Index horizon = scaled.columns;
    std::uint64_t faults = 0;
    for (Index row = first; row < stop; ++row) {
      const double last = series[origins[row]], level = latest[row], factor = deviation;
      const double* __restrict given = scaled.row(row);
      double* __restrict forecast = out + row * horizon;
      std::uint64_t signs = 0;
      for (Index step = 0; step < horizon; ++step) {
        forecast[step] = level + (given[step] - last) * factor;
        signs |= std::bit_cast<std::uint64_t>(forecast[step]);
        faults |= std::bit_cast<std::uint64_t>(given[step] - given[step]);
      }
      const auto above_zero = [&](double value) { return value > scaled_zero; };
      if (signs >> 63 &&
          std::ranges::all_of(series.subspan(origins[row] + 1 - window, window), above_zero)) {
        for (double& value : std::span(forecast, horizon)) value = std::max(value, 0.0);
      }
    }
    return !faults;
  };
  std::atomic<bool> finite = true;
  const Index stretch = 1 + 16'384 / scaled.columns;
  in_stretches(scaled.rows, stretch, 8 * stretch, [&](Index first, Index stop) {
    if (!dispatched([&]() FORESTEP_LAMBDA { return write(first, stop); })) finite = false;
  });
  return finite;
}

}  // namespace forestep::windows
