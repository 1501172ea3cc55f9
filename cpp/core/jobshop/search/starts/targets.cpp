#include "core/jobshop/search/starts/targets.hpp"

#include "core/jobshop/bounds/tardiness.hpp"
#include "core/jobshop/dispatch/rules.hpp"
#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

constexpr int kRelaxationRounds = 40, kMeetings = 8;
// What a plan by the rule and a relaxation cost, in iterations of the budget.
constexpr double kPlanCost = 20, kRelaxationCost = 200;
// The first part of the budget, which tries relaxations, is as long as this many of the others.
constexpr double kExplore = 2;
// If that leaves the rule so far behind the known plan, the rule does not suit the shop.
constexpr double kHopeless = 1.05;

struct Steering {
  std::vector<double> due, weight;  // By order: what the rule is told.
  RuleSettings settings;
  Congestion congestion;
  Plan plan;
  Goals goals = Goals::worst();
};

class TargetSearch {
 public:
  TargetSearch(const Shop& shop, const Plan& known) : shop_(shop), known_(known), told_(shop) {}

  // Changes the whole shop's targets and settings, or with `singly` those of a few orders.
  void improve(Steering& best, bool singly, const Budget& budget, Random random) {
    for (double spent = 0; budget.spent(spent) < 1;) {
      Steering next{best.due, best.weight, best.settings, best.congestion, Plan()};
      if (singly && !best.plan.end.empty()) {
        for (int count = 1 + random.below(3); count > 0; --count)
          change_order(next, best.plan, random);
        spent += attempt(next, best);
        continue;
      }
      const auto near = [&](double value, double reach) {
        return value + reach * (2 * random.uniform() - 1);
      };
      next.congestion = {std::max(1.0, near(best.congestion.load, 0.1)),
                         std::max(1.0, near(best.congestion.lead, 0.6))};
      next.due =
          tardiness_bound(
              shop_, known_, kRelaxationRounds, [&] { return budget.expired(); }, next.congestion)
              .ends;
      spent += kRelaxationCost;
      for (int tries = 0; tries < 6 && !budget.expired(); ++tries) {
        next.settings.lookahead = std::clamp(best.settings.lookahead * near(1.3, 0.9), 0.5, 100.0);
        next.settings.lead = std::clamp(near(best.settings.lead, 0.7), 0.0, 10.0);
        spent += attempt(next, best);
      }
    }
  }

 private:
  double attempt(Steering& next, Steering& best) {
    told_.due = next.due;
    told_.weight = next.weight;
    next.plan = dispatch_by_rule(told_, Rule::atc, next.settings);
    next.goals = timing_goals(shop_, next.plan);
    if (!(best.goals < next.goals)) best = next;
    return kPlanCost;
  }

  // A late order is hurried or given up on, and an early one makes room.
  void change_order(Steering& steering, const Plan& plan, Random& random) const {
    const int order = random.below(shop_.orders());
    const double late = std::min(shop_.order_end(order, plan.end) - shop_.due[order], kMaxTime);
    const double span = shop_.order_end(order, plan.end) - shop_.release[order];
    const double step = std::clamp(-late, -span, span) * random.uniform();
    steering.due[order] += random.chance(0.7) ? step : span * (random.uniform() - 0.4) / 2;
    if (random.chance(0.3)) steering.weight[order] *= late > 0 ? 1.5 : 0.7;
  }

  const Shop& shop_;
  const Plan& known_;
  Shop told_;
};

}  // namespace

Solution plan_to_targets(const Judge& judge, const Plan& known, const Budget& budget, int lanes,
                         int threads, Random& random) {
  const Shop& shop = judge.shop;
  std::vector<TargetSearch> searches(lanes, TargetSearch(shop, known));
  Steering best{shop.due, shop.weight, {.lookahead = 8, .lead = 2}, {1.05, 1.5}, Plan()};
  for (int meeting = 0; meeting < kMeetings && !budget.expired(); ++meeting) {
    std::vector<Steering> found(lanes, best);
    const std::uint64_t seed = random.next();
    const double from = meeting == 0 ? 0 : (meeting + kExplore - 1) / (kMeetings + kExplore - 1),
                 until = (meeting + kExplore) / (kMeetings + kExplore - 1);
    each_task(lanes, threads, [&](int lane) {
      searches[lane].improve(found[lane], meeting > 0, budget.part(from, until, lanes),
                             Random(seed + lane));
    });
    best = *std::ranges::min_element(found, std::less{}, &Steering::goals);
    if (best.goals.value > kHopeless * shop.tardiness(known.end)) break;
  }
  return best.plan.end.empty() ? Solution{} : to_solution(judge, best.plan);
}

}  // namespace forestep::jobshop
