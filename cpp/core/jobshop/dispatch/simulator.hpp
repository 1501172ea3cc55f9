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
using network::Network;

inline constexpr int kFeatures = 60;
inline constexpr int kMaxWidth = 1024;
extern const std::array<std::string_view, kFeatures> kFeatureNames;

// Plans one shop step by step. Each step shortlists up to `width` (operation, machine) pairs, and
// the chosen one is planned after the last operation on its machine. The clock is the first moment
// at which unplanned work could start. Online, an order has no effect until the clock reaches it.
class Simulator {
 public:
  struct Candidate {
    int slot, option;  // The slot is the order's place among the open orders.
    Span span;
    double rank;  // The least comes first on the shortlist.
  };

  // What the plan so far is bound to cost; each is exact once the plan is complete.
  struct Costs {
    double makespan, tardiness, rush_waiting;
  };

  Simulator(const Shop& shop, bool online, int width = kLanes);
  Simulator(const Simulator&) = delete;

  Floor& floor() { return floor_; }
  const Floor& floor() const { return floor_; }
  std::span<const Candidate> candidates() const { return shortlist_; }
  int operation(const Candidate& candidate) const { return heads_[candidate.slot].operation; }

  // The mean shortest duration of the operations seen so far. Features measure time in it.
  double unit() const { return unit_; }
  Costs costs() const;

  // Writes kFeatures rows for the kLanes candidates from `first` on. Spare lanes repeat the first.
  void describe(std::size_t first, Lanes* features) const;
  void step(std::size_t action);

 private:
  // An open order's next operation.
  struct Head {
    int operation;
    double tail;    // The work after it.
    double finish;  // When the order would end if it never waited.
    double least_cost, best_end, second_end, best_rank;
    float urgency;
  };

  // The heads that one machine could run.
  struct Demand {
    double work = 0, pressure = 0;
    std::array<Candidate, 2> best{{{-1, 0, {}, kNever}, {-1, 0, {}, kNever}}};
  };

  // The whole shop at this step.
  struct Summary {
    double longest_work = 0, order_bound = 0, total_weight = 0, weight = 0, late = 0;
    int most_operations = 0;
  };

  // The makespan does not depend on these, so under it they read as if the shop had none.
  double due(int order) const { return for_makespan_ ? kNever : shop_.due[order]; }
  double weight(int order) const { return for_makespan_ ? 1 : shop_.weight[order]; }
  bool rush(int order) const { return !for_makespan_ && shop_.rush[order]; }

  void look();
  void advance_clock();
  void open(int order);
  void survey(int first_slot, int last_slot);
  void shortlist(int first_slot, int last_slot);
  void set_aside();
  float urgency(int order, double start, double duration, double tail) const;
  double bound() const;
  template <class Put>
  void describe_pair(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_route(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_order(const Candidate& candidate, Put put) const;
  template <class Put>
  void describe_shop(Put put) const;

  const Shop& shop_;
  const std::size_t width_;
  const bool for_makespan_;
  Floor floor_;
  Outlook outlook_;
  std::vector<int> open_;  // The orders that compete for the shortlist.
  std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>, std::greater<>>
      backlog_;  // Released orders that wait for room among them.
  std::vector<Head> heads_;
  std::vector<Demand> demands_;
  std::vector<Candidate> shortlist_;
  std::vector<double> shortest_;  // By operation.
  Summary summary_;
  // The first `aside_` open orders sit out the next steps, and count as they were last seen.
  int aside_ = 0, steps_aside_ = 0;
  Summary aside_summary_;
  std::vector<Demand> aside_demands_;
  std::vector<int> demanded_;  // The machines that other orders have asked for since then.
  double unit_ = 1, per_unit_ = 1, known_work_ = 0, planned_work_ = 0;
  int known_orders_ = 0, known_operations_ = 0, known_rush_ = 0;
  Costs settled_{};
};

struct PlaySettings {
  bool online = false;
  double temperature = 0;  // 0 takes the best score; more draws from softmax(score / temperature).
  std::uint64_t seed = 0;
  double seconds = kNever;     // When these run out, a rule plans the rest.
  std::function<void()> poll;  // Called now and then; it may throw.
};

// Plans a whole shop with the candidates that `network` scores highest.
// `by_rule` gets the number of operations that were left to a rule for lack of time.
Plan play(const Shop& shop, const Network& network, const PlaySettings& settings, int& by_rule);

}  // namespace forestep::jobshop
