#pragma once

#include <cstddef>
#include <functional>

namespace forestep {

// Calls `task(k)` for each k below `count`, on this thread and on up to `threads - 1` new ones, and
// returns whether every call did. A new thread that finds no free core in time is not waited for.
bool all_tasks(std::size_t count, std::size_t threads,
               const std::function<bool(std::size_t)>& task);

}  // namespace forestep
