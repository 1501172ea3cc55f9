#include "core/jobshop/decoding/decoder.hpp"

#include <atomic>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/jobshop/decoding/gaps.hpp"
#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

// A caller's rows of (sequence, machine of each operation), checked as they are read.
class Rows {
 public:
  Rows(const Shop& shop, int count, const std::int32_t* sequences, const std::int32_t* machines)
      : shop_(shop), sequences_(sequences), machines_(machines) {
    // A table finds an option without the search's unpredictable branch, where it pays for itself.
    const std::size_t size = shop.operations(), width = shop.machines();
    if (width > static_cast<std::size_t>(count) || size * width > 1 << 22) return;
    option_at_.assign(size * width, -1);
    for (std::size_t op = 0; op < size; ++op) {
      for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
        option_at_[op * width + shop.option_machine[at]] = at;
      }
    }
  }

  // Calls `take(step, order, operation, machine, option)` in the order of the row's sequence.
  template <class Take>
  void read(std::size_t row, std::vector<std::int32_t>& scratch, Take take) const {
    const std::size_t size = shop_.operations(), orders = shop_.orders(), width = shop_.machines();
    const std::int32_t *sequence = sequences_ + row * size, *machines = machines_ + row * size;
    const std::int32_t *stops = shop_.first_operation.data() + 1,
                       *table = option_at_.empty() ? nullptr : option_at_.data();
    std::int32_t* next = (scratch = shop_.first_operation).data();
    for (std::size_t step = 0; step < size; ++step) {
      const unsigned order = sequence[step];
      if (order >= orders || next[order] == stops[order]) {
        fail("Sequence ", row, " must name each order once per operation; see order ",
             sequence[step], ".");
      }
      const int op = next[order]++;
      const unsigned machine = machines[op];
      const int option = machine >= width ? -1
                         : table          ? table[op * width + machine]
                                          : shop_.option(op, machine);
      if (option < 0) {
        fail("In row ", row, ", operation ", op, " cannot run on machine ", machines[op], ".");
      }
      take(step, order, op, machine, option);
    }
  }

 private:
  const Shop& shop_;
  const std::int32_t *sequences_, *machines_;
  std::vector<std::int32_t> option_at_;
};

}  // namespace

Decoder::Decoder(const Shop& shop, int reach)
    : shop_(shop),
      reach_(reach),
      plain_(shop.is_plain()),
      first_(shop.machines() + 1, 0),
      plan_(shop.operations()) {
  for (int machine : shop.option_machine) ++first_[machine + 1];
  for (int machine = 0; machine < shop.machines(); ++machine)
    first_[machine + 1] += first_[machine] + 1;
  bookings_.resize(first_.back());
  for (int machine = 0; machine < shop.machines(); ++machine) {
    bookings_[first_[machine]] = {-kNever, shop.ready[machine], shop.initial_family[machine]};
  }
  clear();
}

void Decoder::clear() {
  last_ = first_;
  next_ = shop_.first_operation;
  arrival_ = shop_.release;
}

template <bool kPlain>
FORESTEP_INLINE Decoder::Fit Decoder::fit(int machine, int family, double arrival,
                                          double duration) const {
  const auto after = [&](const Booking& before) {
    if constexpr (!kPlain)
      return shop_.time(machine, before.end, before.family, family, arrival, duration);
    const double start = std::max(before.end, arrival);
    return Span{start, start + duration};
  };
  const int last = last_[machine];
  const double soonest_end = arrival + duration;
  int place = last + 1;
  for (int at = last; bookings_[at].start >= soonest_end && last - at < reach_; --at) {
    const Booking &before = bookings_[at - 1], &next = bookings_[at];
    const bool wide = before.end + duration <= next.start;
    if constexpr (kPlain) {
      place = wide ? at : place;
    } else if (wide) {
      const double end = after(before).end;
      if (shop_.time(machine, end, family, next.family, 0, 0).start <= next.start) place = at;
    }
  }
  Fit found{after(bookings_[place - 1]), place, 0};
  if constexpr (!kPlain) {
    const int from = bookings_[place - 1].family;
    found.changeover = shop_.changeover(machine, from, family);
    if (place <= last) {
      const int to = bookings_[place].family;
      found.changeover +=
          shop_.changeover(machine, family, to) - shop_.changeover(machine, from, to);
    }
  }
  return found;
}

Decoder::Fit Decoder::fit(int operation, int option) const {
  const int machine = shop_.option_machine[option], family = shop_.family[operation];
  const double arrival = arrival_[shop_.order_of[operation]],
               duration = shop_.option_duration[option];
  return plain_ ? fit<true>(machine, family, arrival, duration)
                : fit<false>(machine, family, arrival, duration);
}

void Decoder::book(int operation, int option, const Fit& fit) {
  const int machine = plan_.machine[operation] = shop_.option_machine[option];
  Booking carried{fit.span.start, fit.span.end, shop_.family[operation]};
  const int last = ++last_[machine];
  for (int at = fit.place; at < last; ++at) std::swap(carried, bookings_[at]);
  bookings_[last] = carried;
  plan_.start[operation] = fit.span.start;
  plan_.end[operation] = arrival_[shop_.order_of[operation]] = fit.span.end;
}

double Decoder::decode(std::span<const std::int32_t> sequence,
                       std::span<const std::int32_t> options) {
  clear();
  for (const int order : sequence) {
    const int operation = next_[order]++;
    book(operation, options[operation], fit(operation, options[operation]));
  }
  return shop_.value(plan_.end);
}

void decode_rows(const Shop& shop, int count, const std::int32_t* sequences,
                 const std::int32_t* machines, int threads, double* values, std::span<Plan> plans) {
  const Rows rows(shop, count, sequences, machines);
  const std::size_t size = shop.operations();
  std::atomic<int> next_row = 0;
  const auto by_gaps = [&](int) {
    constexpr int kRows = GapDecoder::kRows;
    GapDecoder decoder(shop);
    std::vector<std::array<GapDecoder::Step, kRows>> steps(size);
    std::vector<std::int32_t> next;
    for (int first; (first = next_row.fetch_add(kRows)) < count;) {
      for (int row = 0; row < kRows; ++row) {
        rows.read(std::min(first + row, count - 1), next,
                  [row, to = steps.data(), durations = shop.option_duration.data()](
                      std::size_t step, unsigned order, int, unsigned machine, int option) {
                    to[step][row] = {order, machine, durations[option]};
                  });
      }
      std::copy_n(decoder.decode(steps).begin(), std::min(kRows, count - first), values + first);
    }
  };
  const auto in_full = [&](int) {
    Decoder decoder(shop);
    std::vector<std::int32_t> sequence(size), options(size), next;
    for (int row; (row = next_row++) < count;) {
      rows.read(row, next, [&](std::size_t step, int order, int op, int, int option) {
        sequence[step] = order;
        options[op] = option;
      });
      values[row] = decoder.decode(sequence, options);
      if (!plans.empty()) plans[row] = decoder.plan();
    }
  };
  threads = static_cast<int>(std::min<std::size_t>(threads, 1 + count * size / 10'000));
  plans.empty() && shop.is_plain() ? each_task(threads, threads, by_gaps)
                                   : each_task(threads, threads, in_full);
}

}  // namespace forestep::jobshop
