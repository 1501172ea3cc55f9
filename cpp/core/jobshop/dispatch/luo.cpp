#include "core/jobshop/dispatch/luo.hpp"

#include <cmath>
#include <utility>

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

// Every step looks at all open orders, so further ones wait their turn. The paper has 220 at most.
constexpr std::size_t kMaxOpenOrders = 512;

enum Feature { kMeanUtilisation = 0, kExpectedTardiness = 5, kActualTardiness = 6 };

double deviation(double mean, double mean_square) {
  return std::sqrt(std::max(mean_square - mean * mean, 0.0));
}

}  // namespace

LuoSimulator::LuoSimulator(const Shop& shop, bool online, std::uint64_t seed)
    : shop_(shop),
      floor_(shop, online),
      random_(seed),
      due_(shop.due),
      work_from_(shop.operations()) {
  advance_clock();
  measure();
}

int LuoSimulator::step(int rule) {
  if (rule < 0 || rule >= kRules) fail("A rule is from 0 to ", kRules - 1, ", not ", rule, ".");
  if (floor_.done()) fail("The plan is complete; there is no further step.");
  const int order = choose_order(rule);
  floor_.place(order, choose_option(rule, order));
  if (!floor_.operations_left(order)) std::erase(open_, order);
  advance_clock();
  const Features before = features_;
  measure();

  for (const Feature rate : {kActualTardiness, kExpectedTardiness}) {
    if (features_[rate] != before[rate]) return features_[rate] < before[rate] ? 1 : -1;
  }
  if (features_[kMeanUtilisation] > before[kMeanUtilisation]) return 1;
  return features_[kMeanUtilisation] >= 0.95 * before[kMeanUtilisation] ? 0 : -1;
}

void LuoSimulator::advance_clock() {
  double clock = kNever;
  for (const int order : open_) clock = std::min(clock, floor_.available(order));
  while (floor_.more_arrivals() && floor_.next_arrival() <= clock &&
         open_.size() < kMaxOpenOrders) {
    const int order = open_.emplace_back(floor_.take_arrival());
    const double work = sum_work(shop_, order, work_from_);
    if (due_[order] == kNever) due_[order] = shop_.release[order] + work;
    known_operations_ += floor_.operations_left(order);
    clock = std::min(clock, floor_.available(order));
  }
  if (!open_.empty()) floor_.now = clock;
}

double LuoSimulator::share_done(int order) const {
  const double steps = shop_.first_operation[order + 1] - shop_.first_operation[order];
  return 1 - floor_.operations_left(order) / steps;
}

double LuoSimulator::utilisation(int machine) const {
  return floor_.free[machine] > 0 ? floor_.busy[machine] / floor_.free[machine] : 0;
}

void LuoSimulator::measure() {
  const double machines = shop_.machines(), orders = floor_.arrived;
  double used = 0, used_squares = 0;
  for (int machine = 0; machine < shop_.machines(); ++machine) {
    used += utilisation(machine);
    used_squares += utilisation(machine) * utilisation(machine);
  }
  mean_end_ = std::accumulate(floor_.free.begin(), floor_.free.end(), 0.0) / machines;

  double done = orders - static_cast<double>(open_.size()), done_squares = done;
  double expected_late = 0, late = 0;
  for (const int order : open_) {
    done += share_done(order);
    done_squares += share_done(order) * share_done(order);
    const double* first = &work_from_[floor_.next_operation[order]];
    const double* last = first + floor_.operations_left(order);
    // An operation is expected late when less work than this follows it.
    const double excess = mean_end_ + *first - due_[order];
    if (excess > 0) {
      const auto in_time = [&](double following) { return following >= excess; };
      expected_late +=
          static_cast<double>(last - std::partition_point(first + 1, last, in_time) + 1);
    }
    if (floor_.ready[order] > due_[order]) late += floor_.operations_left(order);
  }
  const double left = std::max(known_operations_ - floor_.placed, 1);
  features_ = {used / machines,
               deviation(used / machines, used_squares / machines),
               static_cast<double>(floor_.placed) / known_operations_,
               done / orders,
               deviation(done / orders, done_squares / orders),
               expected_late / left,
               late / left};
}

int LuoSimulator::choose_order(int rule) {
  if (rule == 3) return open_[random_() % open_.size()];
  // The least key wins, and late orders come before all others.
  const auto key = [&](int order) {
    const double work = work_from_[floor_.next_operation[order]];
    const double time_left = due_[order] - mean_end_, excess = work - time_left;
    const bool late = time_left < 0;
    if (rule == 2 || rule == 5) return std::pair(0, -excess);
    if (rule == 4) {
      const double done = share_done(order);
      return late ? std::pair(0, done > 0 ? -excess / done : -kNever)
                  : std::pair(1, done * time_left);
    }
    if (late) return std::pair(0, -excess);
    const double per = rule == 0 ? floor_.operations_left(order) : work;
    return std::pair(1, per > 0 ? time_left / per : kNever);
  };
  return *std::min_element(open_.begin(), open_.end(),
                           [&](int a, int b) { return key(a) < key(b); });
}

int LuoSimulator::choose_option(int rule, int order) {
  const bool least_used = rule == 2 && random_() >> 63;
  return floor_.best_option(order, [&](int option) {
    const int machine = shop_.option_machine[option];
    if (rule != 2) return floor_.time(order, option).start;
    return least_used ? utilisation(machine) : floor_.busy[machine];
  });
}

}  // namespace forestep::jobshop
