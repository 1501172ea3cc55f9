#include "core/jobshop/bounds/tardiness.hpp"

#include <array>

#include "core/dispatch.hpp"
#include "core/jobshop/bounds/bounds.hpp"

namespace forestep::jobshop {
namespace {

constexpr int kCells = kTardinessCells;
constexpr double kMomentum = 0.5;    // The share of its last direction that a step keeps.
constexpr double kFirstStep = 0.25;  // As a share of the gap to the known plan.
constexpr double kEndMemory = 0.1;   // The share of the rounds over which the ends are averaged.

// One value for each point of the time grid. Cell `i` ends at point `i`.
using Grid = std::array<double, kCells>;

class Relaxation {
 public:
  Relaxation(const Shop& shop, double horizon, Congestion congestion)
      : shop_(shop),
        origin_(std::ranges::min(shop.earliest)),
        width_(std::max(horizon - origin_, 1e-9) / kCells),
        lead_(shop.operations()),
        capacity_(shop.machines() + shop.workers()),
        multipliers_(capacity_.size()),
        prices_(capacity_.size()),
        excess_(capacity_.size()),
        direction_(capacity_.size()) {
    const Plan soonest = soonest_times(shop);
    const std::vector<double> tails = least_tails(shop, true);
    for (int order = 0; order < shop.orders(); ++order) {
      const double end = shop.order_end(order, soonest.end);
      soonest_.push_back(end + (congestion.lead - 1) * (end - shop.release[order]));
    }
    std::vector<double> first_start(capacity_.size(), kNever);
    for (int op = 0; op < shop.operations(); ++op) {
      lead_[op] = static_cast<int>(
          std::min<double>(congestion.lead * tails[op] / width_ * (1 - 1e-12), kCells));
      for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
        const double start = std::max(soonest.start[op], shop.ready[shop.option_machine[at]]);
        each_resource(shop, at, [&](int resource) {
          first_start[resource] = std::min(first_start[resource], start);
        });
      }
    }
    for (int resource = 0; resource < std::ssize(capacity_); ++resource) {
      const int worker = resource - shop.machines();
      const Calendar calendar(worker < 0 ? shop.closed[resource] : shop.worker_closed[worker]);
      double open = 0;
      for (int cell = 0; cell < kCells; ++cell) {
        const Span span{std::max(first_start[resource], point(cell - 1)), point(cell)};
        capacity_[resource][cell] = open +=
            span.start < span.end ? calendar.open_time(span) / congestion.load : 0;
      }
    }
  }

  // The bound at the present prices. `ends` gets each order's choice.
  double solve(std::vector<double>& ends) {
    double bound = 0;
    for (std::size_t resource = 0; resource < prices_.size(); ++resource) {
      double price = 0;
      for (int cell = kCells - 1; cell >= 0; --cell) {
        prices_[resource][cell] = price += multipliers_[resource][cell];
        bound -= multipliers_[resource][cell] * capacity_[resource][cell];
      }
      excess_[resource].fill(0);
    }
    dispatched([&]() FORESTEP_LAMBDA {
      for (int order = 0; order < shop_.orders(); ++order) bound += choose_end(order, ends[order]);
    });
    for (std::size_t resource = 0; resource < prices_.size(); ++resource) {
      double load = 0;
      for (int cell = 0; cell < kCells; ++cell) {
        load += excess_[resource][cell];
        excess_[resource][cell] = load - capacity_[resource][cell];
      }
    }
    return bound;
  }

  // Raises the prices where the last solution overloads, by a step that would gain about `gain`.
  void climb(double gain) {
    double length = 0;
    for (std::size_t resource = 0; resource < prices_.size(); ++resource) {
      for (int cell = 0; cell < kCells; ++cell) {
        double& direction = direction_[resource][cell];
        direction = kMomentum * direction + (1 - kMomentum) * excess_[resource][cell];
        if (direction > 0 || multipliers_[resource][cell] > 0) length += direction * direction;
      }
    }
    for (std::size_t resource = 0; length > 0 && resource < prices_.size(); ++resource) {
      for (int cell = 0; cell < kCells; ++cell) {
        double& multiplier = multipliers_[resource][cell];
        multiplier = std::max(0.0, multiplier + gain / length * direction_[resource][cell]);
      }
    }
  }

 private:
  double point(int cell) const { return origin_ + (cell + 1) * width_; }

  FORESTEP_INLINE const Grid& worker_prices(int option) const {
    static constexpr Grid kFree{};
    const int worker = shop_.option_worker[option];
    return worker < 0 ? kFree : prices_[shop_.machines() + worker];
  }

  // An order that ends within a cell is taken to be late as at its start and to pay as at its end.
  // Each operation is done at least its `lead_` cells before that.
  FORESTEP_INLINE double choose_end(int order, double& end) {
    const auto lateness = [&](int cell) {
      return shop_.tardiness(order, std::max(point(cell - 1), soonest_[order]));
    };
    const int first = static_cast<int>(
        std::clamp<double>((soonest_[order] - origin_) / width_ - 1e-6, 0, kCells));
    Grid cost, cheapest;
    for (int cell = first; cell < kCells; ++cell) cost[cell] = lateness(cell);
    for (int op = shop_.first_operation[order]; op < shop_.first_operation[order + 1]; ++op) {
      const int lead = std::min(lead_[op], first);
      std::fill(cheapest.begin() + first, cheapest.end(), kNever);
      for (int at = shop_.first_option[op]; at < shop_.first_option[op + 1]; ++at) {
        const Grid &machine = prices_[shop_.option_machine[at]], &worker = worker_prices(at);
        const double duration = shop_.option_duration[at];
        for (int cell = first; cell < kCells; ++cell)
          cheapest[cell] =
              std::min(cheapest[cell], duration * (machine[cell - lead] + worker[cell - lead]));
      }
      for (int cell = first; cell < kCells; ++cell) cost[cell] += cheapest[cell];
    }
    const int best =
        static_cast<int>(std::min_element(cost.begin() + first, cost.end()) - cost.begin());
    end = std::max(point(kCells), soonest_[order]);
    if (best == kCells || lateness(kCells) < cost[best]) return lateness(kCells);
    end = point(best);
    for (int op = shop_.first_operation[order]; op < shop_.first_operation[order + 1]; ++op) {
      const int cell = best - std::min(lead_[op], first);
      const auto price = [&](int at) {
        return shop_.option_duration[at] *
               (prices_[shop_.option_machine[at]][cell] + worker_prices(at)[cell] + 1e-100);
      };
      int chosen = shop_.first_option[op];
      for (int at = chosen + 1; at < shop_.first_option[op + 1]; ++at)
        chosen = price(at) < price(chosen) ? at : chosen;
      each_resource(shop_, chosen, [&](int resource) {
        excess_[resource][cell] += shop_.option_duration[chosen];
      });
    }
    return cost[best];
  }

  const Shop& shop_;
  double origin_, width_;
  std::vector<double> soonest_;                                             // By order.
  std::vector<int> lead_;                                                   // By operation.
  std::vector<Grid> capacity_, multipliers_, prices_, excess_, direction_;  // By resource.
};

}  // namespace

TardinessBound tardiness_bound(const Shop& shop, const Plan& known, int most_rounds,
                               const std::function<bool()>& expired, Congestion congestion) {
  Relaxation relaxation(shop, shop.makespan(known.end), congestion);
  const double ceiling = shop.tardiness(known.end);
  TardinessBound found{0, std::vector<double>(shop.orders())};
  std::vector<double> ends(shop.orders());
  for (int round = 0; round < most_rounds && (round == 0 || !expired()); ++round) {
    const double bound = relaxation.solve(ends),
                 left = 1 - static_cast<double>(round) / most_rounds;
    // Rounding in sums of large prices must not lift it above the truth.
    found.value = std::max(found.value, bound - 1e-9 * ceiling);
    const double weight =
        std::max(1.0 / (round + 1), std::min(1.0, 1 / (kEndMemory * most_rounds)));
    for (int order = 0; order < shop.orders(); ++order)
      found.ends[order] += weight * (ends[order] - found.ends[order]);
    relaxation.climb(kFirstStep * left * left * std::max(ceiling - found.value, 0.1 * ceiling));
  }
  return found;
}

}  // namespace forestep::jobshop
