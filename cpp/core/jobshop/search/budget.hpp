#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "core/jobshop/calendar.hpp"

namespace forestep::jobshop {

// Shared between a running search and whoever watches it.
struct Monitor {
  std::atomic<bool> stop = false;
  std::atomic<double> done = 0;  // The share of the budget that is spent.
};

// What a search, or a part of one, may spend: seconds from its creation, and iterations. Where
// iterations are limited they alone steer the search, so that it repeats exactly.
class Budget {
 public:
  Budget(double seconds, double iterations, Monitor& monitor)
      : start_(now()), seconds_(seconds), iterations_(iterations), monitor_(&monitor) {}

  bool counted() const { return iterations_ != kNever; }
  double iterations() const { return iterations_; }
  double seconds_left() const { return start_ + seconds_ - now(); }
  bool expired() const {
    return monitor_->stop.load(std::memory_order_relaxed) || (solved_ && *solved_) ||
           seconds_left() <= 0;
  }
  void report(double spent) const { monitor_->done = first_share_ + spent * share_; }

  // The share that is spent after `iterations`: 1 or more when it is time to end.
  double spent(double iterations) const {
    if (expired() || iterations >= iterations_) return 1;
    return counted() ? iterations / iterations_ : (now() - start_) / seconds_;
  }

  // The part that begins now, with the share `from` spent, and ends when `until` is. It is the
  // budget of each of `lanes` searches that run side by side.
  Budget part(double from, double until, int lanes = 1) const {
    Budget part = *this;
    part.start_ = now();
    part.seconds_ = counted() ? seconds_left() : seconds_left() - (1 - until) * seconds_;
    if (counted()) part.iterations_ = (until - from) * iterations_ / lanes;
    part.first_share_ = first_share_ + from * share_;
    part.share_ = (until - from) * share_;
    return part;
  }

  // A piece of work of a fixed size, which also ends when this budget's time does.
  Budget counting(double iterations) const {
    Budget piece = *this;
    piece.iterations_ = iterations;
    return piece;
  }

  // This budget, which also ends when another lane sets `solved`. A counted one takes no notice,
  // since the moment would differ from run to run.
  Budget unless(const std::atomic<bool>& solved) const {
    Budget watchful = *this;
    if (!counted()) watchful.solved_ = &solved;
    return watchful;
  }

 private:
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  double start_, seconds_, iterations_;
  double first_share_ = 0, share_ = 1;  // Of the whole budget that this is a part of.
  Monitor* monitor_;
  const std::atomic<bool>* solved_ = nullptr;
};

}  // namespace forestep::jobshop
