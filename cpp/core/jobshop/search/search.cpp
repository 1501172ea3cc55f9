#include "core/jobshop/search/search.hpp"

#include <cmath>
#include <memory>

#include "core/jobshop/dispatch/rules.hpp"
#include "core/jobshop/parallel.hpp"
#include "core/jobshop/search/annealer.hpp"
#include "core/jobshop/search/bounds.hpp"
#include "core/jobshop/search/builder.hpp"
#include "core/jobshop/search/elite.hpp"
#include "core/jobshop/search/knob.hpp"
#include "core/jobshop/search/tabu.hpp"

namespace forestep::jobshop {
namespace {

// A counted budget is split the same way on every computer, however many threads share the lanes.
constexpr int kCountedLanes = 4;

// An engine per lane, made by the lane's own thread when it is first needed.
template <class Engine>
class PerLane {
 public:
  explicit PerLane(int lanes) : engines_(lanes) {}

  template <class... Arguments>
  Engine& operator()(int lane, const Arguments&... arguments) {
    if (!engines_[lane]) engines_[lane] = std::make_unique<Engine>(arguments...);
    return *engines_[lane];
  }

 private:
  std::vector<std::unique_ptr<Engine>> engines_;
};

class Search {
 public:
  Search(const Shop& shop, const Previous& previous, const Bounds& bounds, int lanes, int threads,
         std::uint64_t seed)
      : shop_(shop),
        previous_(previous),
        bound_(bounds.value),
        prices_(bounds.prices),
        lanes_(lanes),
        threads_(threads),
        random_(seed),
        builders_(lanes),
        annealers_(lanes) {
    // Machines that are free at the bound's prices are still not to be wasted.
    for (double& price : prices_) price += KNOB(FLAT, 0.2) * (1 - price);
  }

  Solution best;

  void offer(Solution solution) {
    if (best.sequence.empty() || solution < best) best = std::move(solution);
  }

  // With one attempt only, new operations go first.
  Solution extend_previous(int attempt, int lane, Random& random) {
    const double urgency = attempt == 0 ? 0 : attempt == 1 ? 1 : random.uniform();
    return builders_(lane, shop_, prices_).extend(previous_, urgency, random);
  }

  // Offers the previous plan with the new work added in a few ways, each scored with its changes.
  void start_from_previous(const Budget& budget) {
    for (int attempt = 0; attempt < 2; ++attempt)
      offer(scored(extend_previous(attempt, 0, random_), budget));
  }

  // The most promising rules come first, since a large shop may leave no time for the others.
  void start_from_rules(const Budget& budget) {
    using Start = std::pair<Rule, RuleSettings>;
    std::vector<Start> starts{
        {Rule::atc, {}}, {Rule::mwkr, {}}, {Rule::edd, {}}, {Rule::spt, {}}, {Rule::fifo, {}}};
    if (shop_.objective == Objective::makespan) {
      std::swap(starts[0], starts[1]);
    } else {
      starts.insert(starts.begin() + 1,
                    {{Rule::atc, {.lookahead = 4, .lead = 2.5}}, {Rule::atc, {.lookahead = 16}}});
    }
    std::vector<Plan> plans(starts.size());
    const Budget part = budget.part(0, 0.5);
    parallel_for(static_cast<int>(starts.size()), shop_.operations() < 1000 ? 1 : threads_,
                 [&](int at, int) {
                   if (at == 0 || !part.expired())
                     plans[at] = dispatch_by_rule(shop_, starts[at].first, starts[at].second);
                 });
    const auto value = [&](const Plan& plan) {
      return plan.end.empty() ? kNever : shop_.value(plan.end);
    };
    const auto better = [&](const Plan& one, const Plan& other) {
      return value(one) < value(other);
    };
    offer(
        scored(to_solution(shop_, *std::min_element(plans.begin(), plans.end(), better)), budget));
  }

  Solution scored(const Solution& solution, const Budget& budget) {
    return annealers_(0, shop_, previous_).improve(solution, {0, 1, kNever}, budget, Random(0));
  }

  void shorten_makespan(const Budget& budget);
  void anneal(const Budget& budget, double unrest);
  void calm(const Budget& budget);

 private:
  // How many iterations the budget holds for all lanes together.
  double effort(const Budget& budget) const {
    return budget.counted() ? budget.iterations()
                            : std::max(0.0, budget.seconds_left()) * lanes_ /
                                  (1e-6 + 1.2e-8 * shop_.operations());
  }

  EliteSearch plan_elite(double runs, int least_rounds);

  const Shop& shop_;
  const Previous& previous_;
  double bound_;
  std::vector<double> prices_;
  int lanes_, threads_;
  Random random_;
  PerLane<Builder> builders_;
  PerLane<Annealer> annealers_;
};

// The first founder is the best solution so far, unless a built one beats it.
EliteSearch Search::plan_elite(double runs, int least_rounds) {
  EliteSearch elite;
  elite.rounds = static_cast<int>(std::clamp<double>(runs / lanes_, least_rounds, 1e9));
  elite.size = runs < KNOB(MINRUNS, 16)
                   ? 1
                   : static_cast<int>(std::min(KNOB(POP, 0.7) * std::sqrt(runs), 30.0));
  elite.lanes = lanes_;
  elite.threads = threads_;
  elite.bound = bound_;
  elite.found = [this](int founder, int lane, const Budget& budget, Random& random) {
    Solution chosen = founder == 0 || !previous_.empty() ? best : Solution{};
    for (int built = 0; built < 200 && chosen.value > bound_ && budget.spent(10.0 * built) < 1;
         ++built) {
      Solution next = previous_.empty() ? builders_(lane, shop_, prices_).build(random)
                                        : extend_previous(2, lane, random);
      if (next.value < chosen.value) chosen = std::move(next);
    }
    return chosen.sequence.empty() ? best : chosen;
  };
  return elite;
}

void Search::shorten_makespan(const Budget& budget) {
  const TickShop ticks(shop_, prices_);
  PerLane<Tabu> tabus(lanes_);
  const double iterations = effort(budget);
  const double run_length =
      KNOB(RUN, 0.5) * std::sqrt(std::min(iterations, 1e9) * shop_.operations()) + 1;
  EliteSearch elite =
      plan_elite(iterations / std::max(run_length, KNOB(RUNMIN, 10) * shop_.operations()), 8);
  elite.improve = [&](const Solution& start, bool, int lane, const Budget& part, Random& random) {
    const double thrift =
        KNOB(THRIFT, 0.5) * (KNOB(THRAND, 0) ? 1.0 / (1 << random.below(KNOB(THRAND, 0))) : 1);
    return tabus(lane, ticks).improve(start, thrift, bound_, part, random);
  };
  Solution result = elite.run(shop_, budget, random_);
  offer(scored(result, budget));
}

void Search::anneal(const Budget& budget, double unrest) {
  const double iterations = effort(budget);
  const double run_length =
      KNOB(ARUN, 2) * std::sqrt(std::min(iterations, 1e9) * shop_.operations()) + 1;
  EliteSearch elite =
      plan_elite(iterations / std::max(run_length, KNOB(ARUNMIN, 100) * shop_.operations()), 1);
  if (elite.size == 1) elite.rounds = 1;
  elite.improve = [&](const Solution& start, bool relinked, int lane, const Budget& part,
                      Random& random) {
    const Annealer::Settings settings{relinked ? KNOB(REHEAT, 0.45) : KNOB(HEAT, 0.65), unrest,
                                      bound_};
    return annealers_(lane, shop_, previous_).improve(start, settings, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

void Search::calm(const Budget& budget) {
  EliteSearch elite = plan_elite(0, 2);
  elite.bound = -kNever;
  elite.found = [&](int, int, const Budget&, Random&) { return best; };
  elite.improve = [&](const Solution& start, bool, int lane, const Budget& part, Random& random) {
    const Annealer::Settings settings{KNOB(CALMHEAT, 0.3) * 1e-5, 1e-5, -kNever};
    return annealers_(lane, shop_, previous_).improve(start, settings, part, random);
  };
  offer(elite.run(shop_, budget, random_));
}

}  // namespace

SearchResult search(const Shop& shop, const Previous& previous, const Budget& budget,
                    std::uint64_t seed, int threads) {
  const Bounds bounds = lower_bounds(shop);
  Search search(shop, previous, bounds, budget.counted() ? KNOB(LANES, kCountedLanes) : threads,
                threads, seed);
  if (!previous.empty()) search.start_from_previous(budget);
  search.start_from_rules(budget);

  bool restless = previous.matters;
  for (int order = 0; order < shop.orders(); ++order) restless |= shop.hurries(order);
  const double searched = restless ? 0.8 : 1;
  const double shortened =
      shop.objective == Objective::tardiness || previous.change_cost > 0 || KNOB(NOTABU, 0) ? 0
      : shop.calendars.empty() ? searched
                               : KNOB(CALSHARE, 0.4);
  const auto open = [&] {
    return search.best.value > bounds.value + tolerance(1e3 * bounds.value);
  };
  if (shortened > 0 && open()) search.shorten_makespan(budget.part(0, shortened));
  if (shortened < searched && open())
    search.anneal(budget.part(shortened, searched), restless ? KNOB(UNREST, 0.01) : 0);
  if (restless) search.calm(budget.part(searched, 1));

  return {previous.matters ? hold_starts(shop, previous, search.best)
                           : earliest_plan(shop, search.best),
          bounds.value};
}

}  // namespace forestep::jobshop
