#include "core/tasks.hpp"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

namespace forestep {
namespace {

// Outlives the call where a thread starts late. `task` does not, but is then never reached.
struct Queue {
  std::size_t count = 0, started = 0, finished = 0;
  const std::function<bool(std::size_t)>* task = nullptr;
  bool all = true;
  std::exception_ptr error;
  std::mutex mutex;
  std::condition_variable done;

  void work() {
    std::unique_lock lock(mutex);
    while (started < count) {
      const std::size_t mine = started++;
      lock.unlock();
      try {
        const bool result = (*task)(mine);
        lock.lock();
        all &= result;
      } catch (...) {
        lock.lock();
        error = std::current_exception();
        count = started;
      }
      if (++finished == count) done.notify_one();
    }
  }
};

}  // namespace

std::size_t usable_threads(std::size_t threads) {
  static const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1u);
  return std::min(threads, cores);
}

bool all_tasks(std::size_t count, std::size_t threads,
               const std::function<bool(std::size_t)>& task) {
  const auto queue = std::make_shared<Queue>();
  queue->count = count;
  queue->task = &task;
  try {
    for (std::size_t k = 1; k < std::min(usable_threads(threads), count); ++k) {
      std::thread([queue] { queue->work(); }).detach();
    }
  } catch (const std::system_error&) {
    // The system allows no more threads, so those there are do the work.
  }
  queue->work();
  std::unique_lock lock(queue->mutex);
  queue->done.wait(lock, [&] { return queue->finished == queue->count; });
  if (queue->error) std::rethrow_exception(queue->error);
  return queue->all;
}

}  // namespace forestep
