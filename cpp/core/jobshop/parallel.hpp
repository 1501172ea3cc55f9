#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace forestep::jobshop {

// Calls `task(index, thread)` for every index below `count`, and rethrows what a task throws.
template <class Task>
void parallel_for(int count, int threads, const Task& task) {
  std::atomic<int> next = 0;
  const auto work = [&](int thread) {
    for (int index; (index = next++) < count;) task(index, thread);
  };
  std::vector<std::future<void>> others;
  for (int thread = 1; thread < std::min(threads, count); ++thread) {
    others.push_back(std::async(std::launch::async, work, thread));
  }
  work(0);
  for (auto& other : others) other.get();
}

}  // namespace forestep::jobshop
