#include "core/jobshop/decoder.hpp"

#include <optional>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/jobshop/gaps.hpp"
#include "core/jobshop/parallel.hpp"

namespace forestep::jobshop {

Decoder::Decoder(const Shop& shop, int reach)
    : shop_(shop),
      reach_(reach),
      plain_(shop.changeovers.empty() && shop.calendars.empty()),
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
  const std::size_t size = shop.operations(), width = shop.machines();
  // A table finds an option without the search's unpredictable branch, where it pays for itself.
  std::vector<std::int32_t> option_at;
  if (width <= static_cast<std::size_t>(count) && size * width <= 1 << 22) {
    option_at.assign(size * width, -1);
    for (std::size_t op = 0; op < size; ++op) {
      for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
        option_at[op * width + shop.option_machine[at]] = at;
      }
    }
  }
  const auto check = [&](std::size_t row, std::int32_t* sequence, std::int32_t* options,
                         std::vector<std::int32_t>& next) {
    next = shop.first_operation;
    for (std::size_t op = 0; op < size; ++op) {
      const int order = sequence[op] = sequences[row * size + op],
                machine = machines[row * size + op];
      if (order < 0 || order >= shop.orders() || next[order]++ == shop.first_operation[order + 1]) {
        fail("Sequence ", row, " must name each order once per operation; see order ", order, ".");
      }
      if (machine < 0 || machine >= shop.machines() ||
          (options[op] = option_at.empty() ? shop.option(static_cast<int>(op), machine)
                                           : option_at[op * width + machine]) < 0) {
        fail("In row ", row, ", operation ", op, " cannot run on machine ", machine, ".");
      }
    }
  };

  constexpr int kRows = 4;
  const bool by_gaps = plans.empty() && shop.changeovers.empty() && shop.calendars.empty();
  const int groups = (count + kRows - 1) / kRows;
  std::atomic<int> next_group = 0;
  threads = static_cast<int>(std::min<std::size_t>(threads, 1 + count * size / 10'000));
  parallel_for(threads, threads, [&](int, int) {
    std::optional<GapDecoder<kRows>> fast;
    std::optional<Decoder> full;
    by_gaps ? void(fast.emplace(shop)) : void(full.emplace(shop));
    std::vector<std::int32_t> sequence(kRows * size), options(kRows * size), next;
    for (int group; (group = next_group++) < groups;) {
      const int first = group * kRows, rows = std::min(kRows, count - first);
      for (int row = 0; row < (fast ? kRows : rows); ++row) {
        check(std::min(first + row, count - 1), &sequence[row * size], &options[row * size], next);
        if (fast) continue;
        values[first + row] =
            full->decode({&sequence[row * size], size}, {&options[row * size], size});
        if (!plans.empty()) plans[first + row] = full->plan();
      }
      if (fast)
        std::copy_n(fast->decode(sequence.data(), options.data()).begin(), rows, values + first);
    }
  });
}

}  // namespace forestep::jobshop
