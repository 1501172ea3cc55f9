#pragma once

#include <array>

#include "core/jobshop/goals.hpp"

namespace forestep::jobshop {

// What one unit of each goal costs in a run of the annealer. Goals that are far dearer than its
// temperature act as walls, and that is how it keeps their order.
struct Prices {
  double broken = 0;     // Time past a pin or a deadline.
  double tardiness = 0;  // Weighted time.
  double rush = 0, move = 0, changeover = 0, makespan = 0, flow = 0;
  // By order, in place of its due time, if given.
  std::vector<double> due;
};

// What it costs that a node ends when it does: a sum of terms that each grow from a knee on.
struct Charge {
  enum Term { kHurry, kDue, kTarget, kDeadline, kTerms };

  std::array<double, kTerms> knee{kNever, kNever, kNever, kNever}, slope{};
  double pin = kNever;    // A start after this costs as much as an end after the deadline.
  double miss = 0;        // The time that is added once the deadline is missed at all.
  bool is_order = false;  // Whether the node is the end of an order.

  void set(Term term, double from, double per_time) { knee[term] = from, slope[term] = per_time; }

  double past(Term term, double end) const { return std::max(0.0, end - knee[term]); }

  double broken(Span span) const {
    const double over = span.end - knee[kDeadline];
    return std::max(0.0, span.start - pin) + (over > 0 ? over + miss : 0);
  }

  double cost(Span span) const {
    return slope[kHurry] * past(kHurry, span.end) + slope[kDue] * past(kDue, span.end) +
           slope[kTarget] * past(kTarget, span.end) + slope[kDeadline] * broken(span);
  }

  // What the next unit of delay costs.
  double marginal(Span span) const {
    double total = span.start > pin ? slope[kDeadline] : 0;
    for (int term = 0; term < kTerms; ++term) total += span.end > knee[term] ? slope[term] : 0;
    return total;
  }

  // How late the node can end and keep its pin and its deadline.
  double promised_end(Span span) const {
    return std::min(knee[kDeadline], pin + span.end - span.start);
  }

  // How late it can end before any term other than the hurry grows.
  double latest_end(Span span) const {
    return std::min({knee[kDue], knee[kTarget], promised_end(span)});
  }
};

}  // namespace forestep::jobshop
