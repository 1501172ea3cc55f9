#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <queue>
#include <span>
#include <string_view>
#include <vector>

#include "core/jobshop/dispatch/floor.hpp"
#include "core/jobshop/dispatch/outlook.hpp"
#include "core/network/network.hpp"

namespace forestep::jobshop {

using network::kLanes;
using network::Lanes;

inline constexpr int kFeatures = 73;
inline constexpr int kMaxWidth = 1024;
extern const std::array<std::string_view, kFeatures> kFeatureNames;

// Where a plan is heading, for comparing two ways to go on from one state.
struct Estimate {
  double objective = 0;
  double capacity = 0;  // The machines' time that is used, lost or still needed.
  double rush_waiting = 0;
};

// Plans one shop step by step. Each step shortlists up to `width` (operation, machine) pairs, and
// the chosen one is planned after the last operation on its machine. The clock is the first moment
// at which unplanned work could start. Online, an order has no effect until the clock reaches it.
class Simulator {
 public:
  struct Candidate {
    int slot, option;  // The slot is the route's place among the open routes.
    Span span;
    double rank;  // The least comes first on the shortlist.
  };

  Simulator(const Shop& shop, bool online, int width = kLanes);

  Floor& floor() { return floor_; }
  const Floor& floor() const { return floor_; }
  std::span<const Candidate> candidates() const { return shortlist_; }
  int operation(const Candidate& candidate) const { return heads_[candidate.slot].operation; }

  // The mean shortest duration of the operations seen so far. Features measure time in it.
  double unit() const { return unit_; }
  // What the plan so far is bound to cost; each is exact once the plan is complete.
  Costs costs() const;
  // A smoother figure, in which orders that are nearly late count in part.
  Estimate estimate() const;
  // The weight of the orders that are likely to be late, per machine: what a delay costs now.
  double pressure() const;

  // Writes kFeatures rows for the kLanes candidates from `first` on. Spare lanes repeat the first.
  void describe(std::size_t first, Lanes* features) const;
  void step(std::size_t action);

 private:
  using LeastFirst = std::priority_queue<std::pair<double, int>,
                                         std::vector<std::pair<double, int>>, std::greater<>>;

  // An open route's next operation.
  struct Head {
    int operation;
    double tail;    // The work after it.
    double finish;  // When the order would end if it never waited.
    double least_cost, best_end, second_end, best_rank;
    float urgency;
    double delay_cost;  // The order's weight, times its chance of being late.
  };

  // The heads that one machine could run.
  struct Demand {
    double work = 0, pressure = 0, delay_cost = 0;
    std::array<Candidate, 2> best{{{-1, 0, {}, kNever}, {-1, 0, {}, kNever}}};
  };

  // When an option would run, and all that this was worked out from.
  struct Timing {
    int option = -1, family = 0;
    double free = 0, arrival = 0;
    Span span{};
  };

  // The whole shop at this step.
  struct Summary {
    double longest_work = 0, order_bound = 0, total_weight = 0, weight = 0, late = 0;
    int most_operations = 0;
  };

  // The makespan does not depend on these, so under it they read as if the shop had none.
  double due(int route) const {
    return for_makespan_ ? kNever : floor_.due[floor_.order_of(route)];
  }
  double weight(int route) const {
    return for_makespan_ ? 1 : floor_.weight[floor_.order_of(route)];
  }
  bool rush(int route) const { return !for_makespan_ && shop_.rush[floor_.order_of(route)]; }
  // From a route's next operation to the end of its order.
  double work_left(int route) const {
    return outlook_.work[route] + floor_.routes->time_after[route];
  }

  void look();
  void advance_clock();
  void queue_startable();
  void open(int route);
  void survey(int first_slot, int last_slot);
  void shortlist(int first_slot, int last_slot);
  Span time_next(int op, int option);
  void set_aside();
  void exchange_routes();
  void count_aside(int slot, double sign);
  int active_routes() const;
  // A route's rank as a time, which compares with those of earlier steps.
  double turn_of(int slot) const { return floor_.now + heads_[slot].best_rank * unit_; }
  float urgency(int route, double start, double duration, double tail) const;
  double delay_cost(int route, double start) const;
  double bound() const;
  double smooth_makespan() const;
  double rush_waiting() const;
  double delay_by(const Candidate& first, const Candidate& second) const;
  double late_weight(std::size_t slot) const;
  template <class Put>
  void describe_pair(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_route(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_order(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_stakes(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_shop(Put put) const;

  const Shop& shop_;
  const std::size_t width_;
  const bool for_makespan_;
  Floor floor_;
  Outlook outlook_;
  std::vector<int> open_;  // The routes that compete for the shortlist.
  LeastFirst backlog_;     // Startable routes that wait for room among them.
  std::vector<Head> heads_;
  std::vector<Demand> demands_;
  std::vector<Candidate> shortlist_;
  std::vector<double> shortest_;           // By operation.
  std::vector<std::int32_t> open_routes_;  // By order; -1 until the first one is opened.
  std::vector<Timing> timings_;            // By the low bits of the option.
  Summary summary_;
  // The first `aside_` open routes sit out the next steps, and count as they were last seen.
  int aside_ = 0, steps_aside_ = 0;
  LeastFirst waiting_aside_;  // Their slots, by `turn_of`.
  std::vector<Demand> aside_demands_;
  std::vector<int> demanded_;  // The machines that other routes have asked for since then.
  double unit_ = 1, per_unit_ = 1, known_work_ = 0, planned_work_ = 0;
  int known_orders_ = 0, known_operations_ = 0, known_rush_ = 0;
};

}  // namespace forestep::jobshop
