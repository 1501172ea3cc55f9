#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>

#include "core/tasks.hpp"

namespace forestep {

// Calls `work(first, stop)` on stretches of `length` among `count` items.
// Each `per_thread` items are worth a thread.
template <class Work>
void in_stretches(std::int64_t count, std::int64_t length, std::int64_t per_thread, Work work) {
  const auto stretch = [&](std::int64_t number) {
    work(number * length, std::min((number + 1) * length, count));
    return true;
  };
  const std::int64_t stretches = (count + length - 1) / length;
  if (count < 2 * per_thread) {
    for (std::int64_t number = 0; number < stretches; ++number) stretch(number);
    return;
  }
  // The caller works from the front and its helpers from the back. From call to call, a stretch's
  // memory then stays in one core's cache.
  const auto caller = std::this_thread::get_id();
  std::int64_t front = 0;
  std::atomic<std::int64_t> back = stretches;
  const auto next = [&](std::size_t) {
    return stretch(std::this_thread::get_id() == caller ? front++ : --back);
  };
  all_tasks(stretches, std::min<std::int64_t>(count / per_thread, 4), std::cref(next));
}

}  // namespace forestep
