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
    : shop_(shop), floor_(shop, online), random_(seed), due_(floor_.routes->count()) {
  advance_clock();
  measure();
}

int LuoSimulator::step(int rule) {
  if (rule < 0 || rule >= kRules) fail("A rule is from 0 to ", kRules - 1, ", not ", rule, ".");
  if (floor_.done()) fail("The plan is complete; there is no further step.");
  const int route = choose_route(rule);
  floor_.place_next(route, choose_option(rule, route));
  ++steps_;
  if (!floor_.operations_left(route)) std::erase(open_, route);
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
  for (const int route : open_) clock = floor_.available(route, clock);
  while (true) {
    for (const int route : floor_.startable) {
      const int whole = floor_.order_of(route);
      const double due = floor_.due[whole];
      due_[route] = due == kNever ? shop_.release[whole] + floor_.routes->length[whole] : due;
      open_.push_back(route);
      ++known_routes_;
      known_operations_ += floor_.operations_left(route);
      clock = floor_.available(route, clock);
    }
    floor_.startable.clear();
    if (!floor_.more_arrivals() || floor_.next_arrival() > clock || open_.size() >= kMaxOpenOrders)
      break;
    floor_.take_arrival();
  }
  if (!open_.empty()) floor_.now = clock;
}

double LuoSimulator::share_done(int route) const {
  const double steps = floor_.routes->operations(route);
  return 1 - floor_.operations_left(route) / steps;
}

double LuoSimulator::utilisation(int machine) const {
  return floor_.free[machine] > 0 ? floor_.busy[machine] / floor_.free[machine] : 0;
}

void LuoSimulator::measure() {
  const double machines = shop_.machines(), orders = std::max(known_routes_, 1);
  double used = 0, used_squares = 0;
  for (int machine = 0; machine < shop_.machines(); ++machine) {
    used += utilisation(machine);
    used_squares += utilisation(machine) * utilisation(machine);
  }
  mean_end_ = std::accumulate(floor_.free.begin(), floor_.free.end(), 0.0) / machines;

  double done = orders - static_cast<double>(open_.size()), done_squares = done;
  double expected_late = 0, late = 0;
  for (const int route : open_) {
    done += share_done(route);
    done_squares += share_done(route) * share_done(route);
    const double* first = &floor_.routes->work_from[floor_.next_operation[route]];
    const double* last = first + floor_.operations_left(route);
    // An operation is expected late when less work than this follows it.
    const double excess = mean_end_ + *first - due_[route];
    if (excess > 0) {
      const auto in_time = [&](double following) { return following >= excess; };
      expected_late +=
          static_cast<double>(last - std::partition_point(first + 1, last, in_time) + 1);
    }
    if (floor_.ready(route) > due_[route]) late += floor_.operations_left(route);
  }
  const double left = std::max(known_operations_ - steps_, 1);
  features_ = {used / machines,
               deviation(used / machines, used_squares / machines),
               static_cast<double>(steps_) / std::max(known_operations_, 1),
               done / orders,
               deviation(done / orders, done_squares / orders),
               expected_late / left,
               late / left};
}

int LuoSimulator::choose_route(int rule) {
  if (rule == 3) return open_[random_() % open_.size()];
  // The least key wins, and late orders come before all others.
  const auto key = [&](int route) {
    const double work = floor_.routes->work_from[floor_.next_operation[route]];
    const double time_left = due_[route] - mean_end_, excess = work - time_left;
    const bool late = time_left < 0;
    if (rule == 2 || rule == 5) return std::pair(0, -excess);
    if (rule == 4) {
      const double done = share_done(route);
      return late ? std::pair(0, done > 0 ? -excess / done : -kNever)
                  : std::pair(1, done * time_left);
    }
    if (late) return std::pair(0, -excess);
    const double per = rule == 0 ? floor_.operations_left(route) : work;
    return std::pair(1, per > 0 ? time_left / per : kNever);
  };
  return *std::min_element(open_.begin(), open_.end(),
                           [&](int a, int b) { return key(a) < key(b); });
}

int LuoSimulator::choose_option(int rule, int route) {
  const bool least_used = rule == 2 && random_() >> 63;
  return floor_.best_option(route, [&](int option) {
    const int machine = shop_.option_machine[option];
    if (rule != 2) return floor_.time_next(route, option).start;
    return least_used ? utilisation(machine) : floor_.busy[machine];
  });
}

}  // namespace forestep::jobshop
