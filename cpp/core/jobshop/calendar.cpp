#include "core/jobshop/calendar.hpp"

#include <numeric>

namespace forestep::jobshop {

Calendar::Calendar(std::vector<Span> closed) {
  std::sort(closed.begin(), closed.end(), [](Span a, Span b) { return a.start < b.start; });
  for (const Span& span : closed) {
    if (span.end <= span.start) continue;
    if (!closed_.empty() && span.start <= closed_.back().end + tolerance(span.start)) {
      closed_.back().end = std::max(closed_.back().end, span.end);
    } else {
      closed_.push_back(span);
    }
  }
  const std::size_t count = 2 * closed_.size() + 1;
  last_bucket_ = static_cast<double>(count - 1);
  if (!closed_.empty()) per_bucket_ = last_bucket_ / std::max(closed_.back().end, 1e-9);
  buckets_.assign(count + 1, 0);
  for (const Span& span : closed_) {
    ++buckets_[static_cast<std::size_t>(std::clamp(span.end * per_bucket_, 0.0, last_bucket_)) + 1];
  }
  std::partial_sum(buckets_.begin(), buckets_.end(), buckets_.begin());
  closed_.push_back({kNever, kNever});
}

}  // namespace forestep::jobshop
