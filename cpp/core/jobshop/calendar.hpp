#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace forestep::jobshop {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// Times this close are the same: 0.1 + 0.2 must not push work past a closing time of 0.3.
inline double tolerance(double time) { return 1e-9 + 1e-14 * time; }

struct Span {
  double start, end;
};

// When a machine or a worker is closed. Work pauses over a closed period and then goes on.
class Calendar {
 public:
  Calendar() : Calendar(std::vector<Span>{}) {}
  explicit Calendar(std::vector<Span> closed);

  // `work` begun at the first open moment from `time` on.
  Span run(double time, double work) const {
    const Span* next = first_ending_after(time);
    if (time >= next->start - tolerance(time)) time = (next++)->end;
    const double start = time;
    for (; time + work > next->start + tolerance(time + work); ++next) {
      work -= next->start - time;
      time = next->end;
    }
    return {start, time + work};
  }

  // The same for work that may not pause: it waits for an open stretch that is long enough.
  Span run_unbroken(double time, double work) const {
    const Span* next = first_ending_after(time);
    while (time >= next->start - tolerance(time) ||
           time + work > next->start + tolerance(time + work))
      time = (next++)->end;
    return {time, time + work};
  }

  // The latest time at which `work` can begin and still be done by `deadline`.
  double latest_start(double deadline, double work, bool pauses = true) const {
    if (deadline == kNever) return kNever;
    for (const Span* next = first_ending_after(deadline);; --next) {
      deadline = std::min(deadline, next->start);
      if (next == closed_.data() || deadline - work >= next[-1].end - tolerance(deadline)) {
        return deadline - work;
      }
      if (pauses) work -= deadline - next[-1].end;
    }
  }

  double open_time(Span span) const {
    double open = span.end - span.start;
    for (const Span* next = first_ending_after(span.start); next->start < span.end; ++next) {
      open -= std::min(next->end, span.end) - std::max(next->start, span.start);
    }
    return open;
  }

 private:
  const Span* first_ending_after(double time) const {
    time += tolerance(time);
    const auto bucket = static_cast<std::size_t>(std::clamp(time * per_bucket_, 0.0, last_bucket_));
    const Span* first = closed_.data() + buckets_[bucket];
    const Span* last = closed_.data() + buckets_[bucket + 1];
    if (last - first <= 1) return first + ((first < last) & (first->end <= time));
    return std::partition_point(first, last, [=](const Span& span) { return span.end <= time; });
  }

  std::vector<Span> closed_;           // Sorted and apart; the last one begins never.
  std::vector<std::int32_t> buckets_;  // How many periods end before each slice of time.
  double per_bucket_ = 1, last_bucket_ = 0;
};

}  // namespace forestep::jobshop
