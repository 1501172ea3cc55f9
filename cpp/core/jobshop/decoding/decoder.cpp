#include "core/jobshop/decoding/decoder.hpp"

#include <utility>

#include "core/dispatch.hpp"
#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {

Decoder::Decoder(const Shop& shop, int reach)
    : shop_(shop),
      reach_(reach),
      plain_(shop.is_plain()),
      first_(shop.machines() + shop.workers() + 1, 0),
      reserved_(shop.has_pins ? shop.operations() : 0),
      plan_(shop.operations()) {
  const int machines = shop.machines(), resources = machines + shop.workers();
  std::vector<int> last_user(resources, -1);
  for (int op = 0; op < shop.operations(); ++op) {
    if (shop.is_pinned(op)) pinned_.push_back(op);
    const auto make_room = [&](int resource) {
      // A pin that is missed leaves its reservation behind, and is booked a second time.
      if (std::exchange(last_user[resource], op) != op)
        first_[resource + 1] += 1 + shop.is_pinned(op);
    };
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      make_room(shop.option_machine[at]);
      if (shop.option_worker[at] >= 0) make_room(machines + shop.option_worker[at]);
    }
  }
  for (int resource = 0; resource < resources; ++resource)
    first_[resource + 1] += first_[resource] + 1;
  bookings_.resize(first_.back());
  for (int machine = 0; machine < machines; ++machine)
    bookings_[first_[machine]] = {-kNever, shop.ready[machine], shop.initial_family[machine]};
  for (int worker = 0; worker < shop.workers(); ++worker)
    bookings_[first_[machines + worker]] = {-kNever, shop.worker_ready[worker], -1};
  std::ranges::stable_sort(pinned_, {}, [&](int op) { return shop.pinned_start[op]; });
  clear();
}

void Decoder::clear(std::span<const std::int32_t> options) {
  last_ = first_;
  missed_pin_ = false;
  for (const int op : pinned_) {
    const double pin = shop_.pinned_start[op];
    const auto reserve = [&](int option) {
      const Fit found = fit_from(op, option, shop_.earliest[op]);
      if (found.span.start > pin + tolerance(pin)) return false;
      book(op, option, found);
      return true;
    };
    bool reserved = !options.empty() && options[op] >= 0 && reserve(options[op]);
    for (int at = shop_.first_option[op]; !reserved && at < shop_.first_option[op + 1]; ++at)
      reserved = reserve(at);
    reserved_[op] = reserved;
  }
}

bool Decoder::confirm(int operation) {
  if (!reserved_[operation]) return false;
  const double start = plan_.start[operation];
  const bool kept = shop_.arrival(operation, plan_.end) <= start + tolerance(start);
  missed_pin_ |= !kept;
  return kept;
}

FORESTEP_INLINE Decoder::Fit Decoder::fit_plain(int machine, double arrival,
                                                double duration) const {
  const int last = last_[machine];
  const double soonest_end = arrival + duration;
  int place = last + 1;
  for (int at = last; bookings_[at].start >= soonest_end && last - at < reach_; --at)
    place = bookings_[at - 1].end + duration <= bookings_[at].start ? at : place;
  const double start = std::max(bookings_[place - 1].end, arrival);
  return {{start, start + duration}, place, 0, 0};
}

// The first booking, within reach, that work which ends at `soonest_end` or later could precede.
FORESTEP_INLINE int Decoder::first_place(int resource, double soonest_end) const {
  constexpr int kStride = 16;
  const int lowest = std::max(first_[resource], last_[resource] - reach_);
  int at = last_[resource];
  while (at - kStride > lowest && bookings_[at - kStride].start >= soonest_end) at -= kStride;
  while (at > lowest && bookings_[at].start >= soonest_end) --at;
  return at + 1;
}

// Walks through the machine's gaps and the worker's together, until the operation fits both.
Decoder::Fit Decoder::fit_from(int operation, int option, double arrival) const {
  const int machine = shop_.option_machine[option], family = shop_.family[operation];
  const double duration = shop_.option_duration[option];
  const bool manned = shop_.option_worker[option] >= 0;
  const int worker = shop_.machines() + shop_.option_worker[option];
  Fit found{{}, first_place(machine, arrival + duration), 0, 0};
  int &place = found.place, &worker_place = found.worker_place;
  if (manned) worker_place = first_place(worker, arrival + duration);
  // In a long queue nearly every gap is too short, which shows without the other resource.
  const auto long_enough = [&](int resource, int at) {
    const int last = last_[resource];
    while (at <= last && bookings_[at - 1].end + duration > bookings_[at].start) ++at;
    return at;
  };
  while (true) {
    place = long_enough(machine, place);
    if (manned) worker_place = long_enough(worker, worker_place);
    const Booking& before = bookings_[place - 1];
    const double there = manned ? std::max(arrival, bookings_[worker_place - 1].end) : arrival;
    const double machine_until = place <= last_[machine] ? bookings_[place].start : kNever;
    const double worker_until =
        manned && worker_place <= last_[worker] ? bookings_[worker_place].start : kNever;
    double end = std::max(there, before.end) + duration;
    if (end <= std::min(machine_until, worker_until)) {
      found.span = shop_.time(operation, option, before.end, before.family, there);
      end = found.span.end;
    }
    // A gap that ends first is too short whatever happens on the other resource.
    if (end > std::min(machine_until, worker_until)) {
      ++(worker_until < machine_until ? worker_place : place);
    } else if (machine_until != kNever &&
               shop_.set_up(machine, end, family, bookings_[place].family) > machine_until) {
      ++place;
    } else {
      break;
    }
  }
  const int from = bookings_[place - 1].family;
  found.changeover = shop_.changeover(machine, from, family);
  if (place <= last_[machine]) {
    const int to = bookings_[place].family;
    found.changeover += shop_.changeover(machine, family, to) - shop_.changeover(machine, from, to);
  }
  return found;
}

Decoder::Fit Decoder::fit(int operation, int option) const {
  const double arrival = shop_.arrival(operation, plan_.end);
  return plain_ ? fit_plain(shop_.option_machine[option], arrival, shop_.option_duration[option])
                : fit_from(operation, option, arrival);
}

FORESTEP_INLINE void Decoder::insert(int resource, int place, Booking booking) {
  const int last = ++last_[resource];
  for (int at = place; at < last; ++at) std::swap(booking, bookings_[at]);
  bookings_[last] = booking;
}

void Decoder::book(int operation, int option, const Fit& fit) {
  plan_.set(shop_, operation, option, fit.span);
  const Booking booking{fit.span.start, fit.span.end, shop_.family[operation]};
  const int machine = plan_.machine[operation], worker = plan_.worker[operation];
  if (!shop_.outside[machine]) insert(machine, fit.place, booking);
  if (worker >= 0) insert(shop_.machines() + worker, fit.worker_place, booking);
}

const Plan& Decoder::finish() {
  // The neighbours of an unused reservation were timed for changeovers that will not happen.
  if (missed_pin_)
    plan_ = earliest_plan(shop_, sequence_of(shop_, plan_), options_of(shop_, plan_));
  missed_pin_ = false;
  return plan_;
}

const Plan& Decoder::decode(std::span<const std::int32_t> sequence,
                            std::span<const std::int32_t> options, bool any_worker) {
  clear(options);
  any_worker &= shop_.has_workers;
  for (const int op : sequence) {
    if (keeps_pin(op)) continue;
    int option = options[op];
    Fit best = fit(op, option);
    for (int at = shop_.first_option[op]; any_worker && at < shop_.first_option[op + 1]; ++at) {
      if (at == options[op] || shop_.option_machine[at] != shop_.option_machine[option]) continue;
      if (const Fit other = fit(op, at); other.span.end < best.span.end) best = other, option = at;
    }
    book(op, option, best);
  }
  return finish();
}

std::span<const std::int32_t> OrderSteps::operator()(std::span<const std::int32_t> orders) {
  next_ = shop_.first_operation;
  std::int32_t* written = operations_.data();
  if (shop_.needs.empty()) {
    for (const int order : orders) *written++ = next_[order]++;
    return operations_;
  }
  mentions_.assign(shop_.orders(), 0);
  const auto is_complete = [&](int order) {
    return next_[order] == shop_.first_operation[order + 1];
  };
  for (const int mentioned : orders) {
    ++mentions_[mentioned];
    for (woken_ = {mentioned}; !woken_.empty();) {
      const int order = woken_.back();
      woken_.pop_back();
      if (mentions_[order] == 0 || !std::ranges::all_of(shop_.needed(order), is_complete)) continue;
      for (; mentions_[order] > 0; --mentions_[order]) *written++ = next_[order]++;
      if (!is_complete(order)) continue;
      for (const int next : shop_.successors(next_[order] - 1))
        woken_.push_back(shop_.order_of[next]);
    }
  }
  return operations_;
}

void put_bound_work_first(const Shop& shop, std::vector<double>& keys, bool deadlines) {
  if (!shop.has_pins && !(deadlines && shop.has_deadlines)) return;
  std::vector<double> latest(shop.operations());
  double last = -kNever;
  for (auto op = shop.topological.rbegin(); op != shop.topological.rend(); ++op) {
    double end = deadlines ? shop.deadline[shop.order_of[*op]] : kNever;
    for (const int next : shop.successors(*op)) end = std::min(end, latest[next] - shop.wait[*op]);
    latest[*op] = shop.is_pinned(*op) ? shop.pinned_start[*op]
                                      : end - shop.option_duration[shop.first_option[*op]];
    if (latest[*op] != kNever) last = std::max(last, latest[*op]);
  }
  const double lowest = std::min(std::ranges::min(keys), kMaxTime);
  for (int op = 0; op < shop.operations(); ++op) {
    if (latest[op] != kNever) keys[op] = lowest - 1 - (last - latest[op]);
  }
}

Plan honour_pins(const Shop& shop, const Plan& plan) {
  if (!shop.has_pins) return plan;
  std::vector<double> keys = plan.start;
  put_bound_work_first(shop, keys, false);
  return Decoder(shop).decode(sequence_by(shop, std::move(keys)), options_of(shop, plan));
}

}  // namespace forestep::jobshop
