#pragma once

#include <cstddef>
#include <functional>

namespace forestep {

// Calls `task(k)` for each k below `count`, on this thread and on up to `threads - 1` new ones, and
// returns whether every call did. A new thread that finds no free core in time is not waited for.
bool all_tasks(std::size_t count, std::size_t threads,
               const std::function<bool(std::size_t)>& task);

// The same for tasks that have no result.
template <class Task>
void each_task(int count, int threads, const Task& task) {
  all_tasks(count, threads, [&](std::size_t k) {
    task(static_cast<int>(k));
    return true;
  });
}

// How many of `threads` can really run side by side.
std::size_t usable_threads(std::size_t threads);

}  // namespace forestep
