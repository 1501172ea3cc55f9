#include "core/jobshop/decoder.hpp"

#include <optional>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/jobshop/parallel.hpp"

namespace forestep::jobshop {

Decoder::Decoder(const Shop& shop, int reach)
    : shop_(shop),
      reach_(reach),
      plain_(shop.changeovers.empty() && shop.calendars.empty()),
      shortest_(*std::min_element(shop.option_duration.begin(), shop.option_duration.end())),
      first_(shop.machines() + 1, 0),
      plan_(shop.operations()) {
  for (int machine : shop.option_machine) ++first_[machine + 1];
  for (int machine = 0; machine < shop.machines(); ++machine)
    first_[machine + 1] += first_[machine] + 1;
  bookings_.resize(first_.back());
  gaps_.assign(first_.back(), {-kNever, -kNever});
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

// Without changeovers and closed periods only the idle gaps matter, and only those that some operation
// fits. They are far fewer than the bookings.
void Decoder::decode_plain(std::span<const std::int32_t> sequence, std::span<const std::int32_t> options) {
  free_ = shop_.ready;
  Span* const gaps = gaps_.data();
  const double shortest = shortest_;
  for (const int order : sequence) {
    const int operation = next_[order]++, option = options[operation];
    const int machine = shop_.option_machine[option], last = last_[machine];
    const double arrival = arrival_[order], duration = shop_.option_duration[option];
    int place = 0;
    for (int at = last; gaps[at].end >= arrival + duration; --at) {
      place = gaps[at].start + duration <= gaps[at].end ? at : place;
    }
    const double from = place ? gaps[place].start : free_[machine];
    const double start = std::max(from, arrival), end = start + duration;
    const bool leaves_gap = from + shortest <= start;
    if (place == 0) {
      gaps[last + 1] = {from, start};
      free_[machine] = end;
    } else if (leaves_gap) {
      std::copy_backward(gaps + place, gaps + last + 1, gaps + last + 2);
      gaps[place].end = start;
      gaps[place + 1].start = end;
    } else {
      gaps[place].start = end;
    }
    last_[machine] = last + leaves_gap;
    plan_.machine[operation] = machine;
    plan_.start[operation] = start;
    plan_.end[operation] = arrival_[order] = end;
  }
}

double Decoder::decode(std::span<const std::int32_t> sequence, std::span<const std::int32_t> options) {
  clear();
  if (plain_) {
    decode_plain(sequence, options);
  } else {
    for (const int order : sequence) {
      const int operation = next_[order]++;
      book(operation, options[operation], fit(operation, options[operation]));
    }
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
  std::vector<std::optional<Decoder>> decoders(threads);
  const int rows_per_task = static_cast<int>(std::max<std::size_t>(1, 8'000 / size));
  parallel_for((count + rows_per_task - 1) / rows_per_task, threads, [&](int task, int thread) {
    if (!decoders[thread]) decoders[thread].emplace(shop);
    Decoder& decoder = *decoders[thread];
    std::vector<std::int32_t> options(size), sequence, next;
    for (int row = task * rows_per_task; row < std::min(count, (task + 1) * rows_per_task); ++row) {
      sequence.assign(sequences + row * size, sequences + (row + 1) * size);
      next = shop.first_operation;
      for (std::size_t op = 0; op < size; ++op) {
        const int order = sequence[op], machine = machines[row * size + op];
        if (order < 0 || order >= shop.orders() ||
            next[order]++ == shop.first_operation[order + 1]) {
          fail("Sequence ", row, " must name each order once per operation; see order ", order,
               ".");
        }
        if (machine < 0 || machine >= shop.machines() ||
            (options[op] = option_at.empty() ? shop.option(static_cast<int>(op), machine)
                                             : option_at[op * width + machine]) < 0) {
          fail("In row ", row, ", operation ", op, " cannot run on machine ", machine, ".");
        }
      }
      values[row] = decoder.decode(sequence, options);
      if (!plans.empty()) plans[row] = decoder.plan();
    }
  });
}

}  // namespace forestep::jobshop
