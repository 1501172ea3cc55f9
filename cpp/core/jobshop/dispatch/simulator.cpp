#include "core/jobshop/dispatch/simulator.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace forestep::jobshop {
namespace {

// Bounds the cost of a step. Further routes wait in the backlog, the most pressing first.
constexpr std::size_t kMaxOpenRoutes = 256;
constexpr std::size_t kOpenRoutesPerMachine = 3;
// Of more routes than kMaxOpenRoutes, a few for each place on the shortlist are ranked at every
// step, and some of those give way to better ones. All are ranked again once a share of them has
// moved.
constexpr int kActiveRoutesPerPlace = 4, kExchangesPerStep = 6, kRoutesPerStepAside = 8;
// Offline, how many units ahead a tardiness plan looks for releases.
constexpr double kForesight = 2;
constexpr std::size_t kMaxTimings = 8192;

}  // namespace

Simulator::Simulator(const Shop& shop, bool online, int width)
    : shop_(shop),
      width_(width),
      for_makespan_(shop.objective == Objective::makespan),
      floor_(shop, online),
      outlook_(floor_),
      demands_(shop.machines()),
      shortest_(shop.operations()),
      open_routes_(shop.orders(), -1) {
  if (width < 1 || width > kMaxWidth) fail("width must be from 1 to ", kMaxWidth, ".");
  if (!shop.calendars.empty())
    timings_.resize(std::min(std::bit_ceil(shop.option_machine.size()), kMaxTimings));
  look();
}

void Simulator::step(std::size_t action) {
  const Candidate chosen = shortlist_[action];
  const int route = open_[chosen.slot];
  outlook_.remove(*floor_.routes, floor_.next_operation[route]);
  floor_.place_next(route, chosen.option);
  planned_work_ += shop_.option_duration[chosen.option];
  heads_[chosen.slot].best_rank = -kNever;  // Unknown, so it is not set aside.
  if (!floor_.operations_left(route)) {
    --open_routes_[floor_.order_of(route)];
    open_.erase(open_.begin() + chosen.slot);
    heads_.erase(heads_.begin() + chosen.slot);
  }
  shortlist_.clear();
  if (aside_) aside_demands_[shop_.option_machine[chosen.option]].best = Demand{}.best;
  if (!floor_.done()) look();
}

void Simulator::look() {
  if (--steps_aside_ <= 0) aside_ = 0;
  if (aside_) exchange_routes();
  advance_clock();
  if (floor_.done()) return;  // Only outside work was left.
  outlook_.refresh(floor_, open_, unit_, !aside_);
  const int count = static_cast<int>(open_.size());
  heads_.resize(count);
  if (!aside_) {
    summary_ = {};
    std::fill(demands_.begin(), demands_.end(), Demand{});
    survey(0, count);
    shortlist(0, count);
    if (open_.size() <= std::max(kMaxOpenRoutes, 8 * width_)) return;
    set_aside();
  }
  for (const int machine : demanded_) demands_[machine] = aside_demands_[machine];
  demanded_.clear();
  const Summary whole = summary_;
  survey(aside_, count);
  summary_.total_weight = whole.total_weight;
  summary_.weight = whole.weight;
  summary_.late = whole.late;
  shortlist(aside_, count);
  for (int slot = aside_; slot < count; ++slot) {
    const int op = heads_[slot].operation;
    demanded_.insert(demanded_.end(), shop_.option_machine.begin() + shop_.first_option[op],
                     shop_.option_machine.begin() + shop_.first_option[op + 1]);
  }
}

int Simulator::active_routes() const {
  return kActiveRoutesPerPlace * std::max<int>(width_, kLanes);
}

// A shop of very many machines keeps as many routes open. Only the most promising of them are
// looked at in the next steps, so that the cost of a step does not grow with the shop.
void Simulator::set_aside() {
  const int count = static_cast<int>(open_.size());
  aside_ = count - active_routes();
  steps_aside_ = count / kRoutesPerStepAside;
  std::vector<std::pair<double, int>> ranked(count);
  for (int slot = 0; slot < count; ++slot) ranked[slot] = {heads_[slot].best_rank, open_[slot]};
  auto best = ranked;
  std::nth_element(best.begin(), best.begin() + active_routes(), best.end());
  std::stable_partition(ranked.begin(), ranked.end(),
                        [&](auto one) { return !(one < best[active_routes()]); });
  for (int slot = 0; slot < count; ++slot) open_[slot] = ranked[slot].second;

  const Summary whole = summary_;
  survey(0, aside_);
  summary_ = whole;
  std::fill(demands_.begin(), demands_.end(), Demand{});
  shortlist(0, aside_);
  aside_demands_ = demands_;
  demanded_.clear();
  waiting_aside_ = {};
  for (int slot = 0; slot < aside_; ++slot) waiting_aside_.emplace(turn_of(slot), slot);
}

// The active routes that rank worst change places with those aside that rank better.
void Simulator::exchange_routes() {
  const int count = static_cast<int>(open_.size());
  const auto worst = [&] {
    const auto by_rank = [](const Head& a, const Head& b) { return a.best_rank < b.best_rank; };
    return static_cast<int>(std::max_element(heads_.begin() + aside_, heads_.end(), by_rank) -
                            heads_.begin());
  };
  const auto put_aside = [&](int from, int slot) {
    std::swap(open_[from], open_[slot]);
    std::swap(heads_[from], heads_[slot]);
    count_aside(slot, 1);
    waiting_aside_.emplace(turn_of(slot), slot);
  };
  while (count - aside_ > active_routes()) {
    put_aside(worst(), aside_);
    ++aside_;
  }
  while (count - aside_ < active_routes() && aside_) count_aside(--aside_, -1);
  for (int exchanges = 0; exchanges < kExchangesPerStep && !waiting_aside_.empty(); ++exchanges) {
    const auto [turn, slot] = waiting_aside_.top();
    const int active = worst();
    if (slot < aside_ && turn >= turn_of(active)) return;
    waiting_aside_.pop();
    if (slot >= aside_) continue;
    count_aside(slot, -1);
    put_aside(active, slot);
    heads_[active].best_rank = -kNever;
  }
}

// Adds a route to what the machines count on from those aside, or takes it out.
void Simulator::count_aside(int slot, double sign) {
  const Head& head = heads_[slot];
  const int first = shop_.first_option[head.operation],
            last = shop_.first_option[head.operation + 1];
  for (int at = first; at < last; ++at) {
    Demand& demand = aside_demands_[shop_.option_machine[at]];
    demand.work =
        std::max(demand.work + sign * outlook_.share[at] * shop_.option_duration[at], 0.0);
    demand.pressure += sign * outlook_.share[at] * head.urgency;
    demand.delay_cost += sign * head.delay_cost / (last - first);
    if (demand.best[0].slot == slot) std::swap(demand.best[0], demand.best[1]);
    if (demand.best[1].slot == slot) demand.best[1] = Demand{}.best[1];
    demanded_.push_back(shop_.option_machine[at]);
  }
}

void Simulator::advance_clock() {
  const std::size_t room = std::max(kMaxOpenRoutes, kOpenRoutesPerMachine * shop_.machines());
  double clock = kNever;
  for (const int route : std::span(open_).subspan(aside_)) {
    clock = floor_.available(route, clock);
  }
  while (true) {
    queue_startable();
    for (; !backlog_.empty() && open_.size() < room; backlog_.pop()) {
      open(backlog_.top().second);
      clock = floor_.available(open_.back(), clock);
    }
    if (!floor_.more_arrivals() || floor_.next_arrival() > clock) break;
    floor_.now = std::max(floor_.now, floor_.next_arrival());
    while (floor_.next_arrival() <= floor_.now) floor_.take_arrival();
  }
  if (clock < kNever) floor_.now = clock;
  while (!floor_.online && floor_.more_arrivals() && open_.size() < room / 2 &&
         (for_makespan_ || floor_.next_arrival() <= clock + kForesight * unit_)) {
    floor_.take_arrival();
    for (const int route : floor_.startable) open(route);
    floor_.startable.clear();
  }
}

void Simulator::queue_startable() {
  const Routes& routes = *floor_.routes;
  for (const int route : floor_.startable) {
    double work = routes.time_after[route];
    for (int op = routes.first_operation[route]; op < routes.first_operation[route + 1]; ++op) {
      work += shop_.shortest_duration(op);
    }
    const double time_left = std::max(work, due(route) - floor_.now);
    backlog_.emplace(for_makespan_ ? -work : time_left / std::max(weight(route), 1e-100), route);
  }
  floor_.startable.clear();
}

void Simulator::open(int route) {
  const Routes& routes = *floor_.routes;
  const int order = floor_.order_of(route);
  open_.push_back(route);
  if (open_routes_[order]++ >= 0) return;
  // The whole order loads the machines from now on, also the routes that have to wait.
  open_routes_[order] = 1;
  for (int own = routes.first_route[order]; own < routes.first_route[order + 1]; ++own) {
    if (routes.outside[own]) continue;
    outlook_.add(routes, own);
    for (int op = routes.first_operation[own]; op < routes.first_operation[own + 1]; ++op) {
      known_work_ += shortest_[op] = shop_.shortest_duration(op);
    }
    known_operations_ += routes.operations(own);
  }
  ++known_orders_;
  known_rush_ += rush(route);
  unit_ = known_work_ > 1e-9 ? known_work_ / known_operations_ : 1;
  per_unit_ = 1 / unit_;
}

void Simulator::survey(int first_slot, int last_slot) {
  for (int slot = first_slot; slot < last_slot; ++slot) {
    const int route = open_[slot];
    const double work = work_left(route);
    Head& head = heads_[slot];
    head.operation = floor_.next_operation[route];
    head.tail = std::max(work - outlook_.duration[head.operation], 0.0);
    head.finish = std::max(floor_.ready(route), floor_.now) + work;
    summary_.longest_work = std::max(summary_.longest_work, work);
    summary_.order_bound = std::max(summary_.order_bound, head.finish);
    summary_.most_operations = std::max(summary_.most_operations, floor_.operations_left(route));
    summary_.total_weight += weight(route);
    summary_.late += head.finish > due(route);
  }
  summary_.weight = std::max(summary_.total_weight / static_cast<double>(open_.size()), 1e-100);
}

// A step changes one machine and one worker, so most walks through a calendar need no repeating.
inline Span Simulator::time_next(int op, int option) {
  const double not_before = floor_.online ? floor_.now : 0;
  if (timings_.empty()) return floor_.time(op, option, not_before);
  const int machine = shop_.option_machine[option], family = floor_.family[machine];
  const double free = std::max(floor_.free[machine], not_before);
  const double arrival = std::max(floor_.arrival[op], floor_.worker_is_free(option));
  Timing& known = timings_[option & (timings_.size() - 1)];
  if (known.option != option || known.family != family || known.free != free ||
      known.arrival != arrival) {
    known = {option, family, free, arrival, shop_.time(op, option, free, family, arrival)};
  }
  return known.span;
}

// Ranks every pair by a plain rule: start soon, on a suitable machine, for an urgent order.
void Simulator::shortlist(int first_slot, int last_slot) {
  shortlist_.clear();
  for (int slot = first_slot; slot < last_slot; ++slot) {
    const int route = open_[slot];
    Head& head = heads_[slot];
    const int first = shop_.first_option[head.operation];
    const int last = shop_.first_option[head.operation + 1];
    const double per_option = 1.0 / (last - first);
    const double arrival = std::max(floor_.ready(route), floor_.now);
    head.urgency = urgency(route, arrival, shortest_[head.operation], head.tail);
    head.delay_cost = delay_cost(route, arrival);
    head.least_cost = head.best_end = head.second_end = head.best_rank = kNever;
    for (int at = first; at < last; ++at) {
      head.least_cost = std::min(head.least_cost, outlook_.cost(at));
    }
    for (int at = first; at < last; ++at) {
      // Of the workers who could run a machine, only the one who would end first is a candidate.
      const int machine = shop_.option_machine[at];
      const int first_on_machine = at;
      int option = at;
      Span span = time_next(head.operation, at);
      double share = outlook_.share[at], work = share * shop_.option_duration[at];
      for (; at + 1 < last && shop_.option_machine[at + 1] == machine; ++at) {
        const Span other = time_next(head.operation, at + 1);
        if (other.end < span.end) span = other, option = at + 1;
        share += outlook_.share[at + 1];
        work += outlook_.share[at + 1] * shop_.option_duration[at + 1];
      }
      head.second_end = std::min(head.second_end, std::max(head.best_end, span.end));
      head.best_end = std::min(head.best_end, span.end);
      const double delay = span.end - shop_.option_duration[option] - floor_.now;
      const double excess = shop_.option_duration[option] - shortest_[head.operation];
      const double waste = 0.5 * excess + (outlook_.cost(option) - head.least_cost);
      const Candidate candidate{slot, option, span,
                                (delay + waste) * per_unit_ - 0.2 * share - head.urgency};

      head.best_rank = std::min(head.best_rank, candidate.rank);
      Demand& demand = demands_[machine];
      demand.work += work;
      demand.pressure += share * head.urgency;
      demand.delay_cost += head.delay_cost * per_option * (at + 1 - first_on_machine);
      if (candidate.rank < demand.best[1].rank) {
        demand.best[1] = candidate;
        if (candidate.rank < demand.best[0].rank) std::swap(demand.best[0], demand.best[1]);
      }

      if (shortlist_.size() < width_) {
        shortlist_.push_back(candidate);
      } else if (!(candidate.rank < shortlist_.back().rank)) {
        continue;
      }
      std::size_t place = shortlist_.size() - 1;
      for (; place && candidate.rank < shortlist_[place - 1].rank; --place) {
        shortlist_[place] = shortlist_[place - 1];
      }
      shortlist_[place] = candidate;
    }
  }
}

double Simulator::bound() const {
  return std::max(
      {floor_.settled.makespan, summary_.order_bound, floor_.now + outlook_.longest_load});
}

// An order's weight, shared among its open routes.
double Simulator::late_weight(std::size_t slot) const {
  const int order = floor_.order_of(open_[slot]);
  return shop_.weight[order] / open_routes_[order];
}

double Simulator::rush_waiting() const {
  double waited = floor_.settled.rush_waiting;
  for (const int route : open_) {
    if (shop_.rush[floor_.order_of(route)])
      waited += std::max(floor_.now - floor_.ready(route), 0.0);
  }
  return waited;
}

Costs Simulator::costs() const {
  if (floor_.done()) return floor_.settled;
  Costs costs{bound(), floor_.settled.tardiness, rush_waiting()};
  for (std::size_t slot = 0; slot < open_.size(); ++slot) {
    const int order = floor_.order_of(open_[slot]);
    costs.tardiness += late_weight(slot) * std::max(heads_[slot].finish - shop_.due[order], 0.0);
  }
  return costs;
}

// At the end of a plan, the machines that end nearly last count in part.
double Simulator::smooth_makespan() const {
  if (!floor_.done()) return bound();
  const double last = floor_.settled.makespan, softness = 0.5 * unit_;
  double close = 1e-9;
  for (const double end : floor_.free) close += std::exp(std::min(end - last, 0.0) / softness);
  return last + softness * std::log(std::max(close, 1.0));
}

Estimate Simulator::estimate() const {
  if (for_makespan_) return {smooth_makespan(), 0, rush_waiting()};
  Estimate found{floor_.settled.tardiness, 0, rush_waiting()};
  for (std::size_t slot = 0; slot < open_.size(); ++slot) {
    // An order waits about half as long as it is worked on, give or take nearly as much.
    const double work = work_left(open_[slot]), doubt = 0.4 * work;
    const double late = heads_[slot].finish + 0.5 * work - shop_.due[floor_.order_of(open_[slot])];
    if (late > -kNever)
      found.objective += late_weight(slot) * 0.5 * (late + std::sqrt(late * late + doubt * doubt));
  }
  for (int machine = 0; machine < shop_.machines(); ++machine) {
    found.capacity += floor_.now + outlook_.load(floor_, machine);
  }
  return found;
}

double Simulator::pressure() const {
  double sum = 0;
  for (const Head& head : heads_) sum += head.delay_cost;
  return sum * summary_.weight / shop_.machines();
}

}  // namespace forestep::jobshop
