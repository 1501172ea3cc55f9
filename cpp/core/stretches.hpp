#pragma once

#include <algorithm>
#include <cstdint>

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
  all_tasks(stretches, std::min<std::int64_t>(count / per_thread, 4), std::cref(stretch));
}

}  // namespace forestep
