#pragma once

#include <array>
#include <bit>
#include <span>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// The decoder of a shop without changeovers and closed periods. There only the idle gaps matter,
// and only those that some operation fits; a machine's last gap never ends.
//
// One step is a long chain of dependent loads, so `kRows` rows are decoded in step: first the place
// of each is found, and then all are booked. The last few gaps are always tried and always copied,
// which costs less than the branches that would avoid it.
template <int kRows>
class GapDecoder {
 public:
  explicit GapDecoder(const Shop& shop)
      : shop_(shop),
        shortest_(*std::min_element(shop.option_duration.begin(), shop.option_duration.end())),
        first_(shop.machines() + 1, 2 * kBlock + 1),
        last_(shop.machines() * kRows),
        orders_(shop.orders() * kRows) {
    first_[0] = kBlock;
    for (const int machine : shop.option_machine) ++first_[machine + 1];
    for (int machine = 0; machine < shop.machines(); ++machine)
      first_[machine + 1] += first_[machine];
    gaps_.assign(first_.back() * kRows, {-kNever, -kNever});
  }

  // The objective of each row. `sequences` and `options` hold the rows one after another,
  // unchecked.
  std::array<double, kRows> decode(const std::int32_t* sequences, const std::int32_t* options) {
    reset();
    const std::size_t size = shop_.operations();
    for (std::size_t step = 0; step < size; ++step) {
      std::array<Place, kRows> places;
      for (int row = 0; row < kRows; ++row) {
        Order& order = orders_[sequences[row * size + step] * kRows + row];
        const int option = options[row * size + order.next];
        places[row] = find(order, last_[shop_.option_machine[option] * kRows + row],
                           shop_.option_duration[option]);
      }
      for (const Place& place : places) book(place);
    }
    std::array<double, kRows> values{};
    for (int at = 0; at < shop_.orders() * kRows; ++at) {
      double& value = values[at % kRows];
      const double end = orders_[at].arrival;
      value = shop_.objective == Objective::makespan ? std::max(value, end)
                                                     : value + shop_.tardiness(at / kRows, end);
    }
    return values;
  }

 private:
  static constexpr int kBlock = 5;

  struct Order {
    double arrival;
    int next;
  };
  struct Place {
    Order* order;
    Span **last, *gap;
    double start, duration;
  };

  void reset() {
    for (int row = 0; row < kRows; ++row) {
      for (int machine = 0; machine < shop_.machines(); ++machine) {
        Span* first = gaps_.data() + row * first_.back() + first_[machine];
        *(last_[machine * kRows + row] = first) = {shop_.ready[machine], kNever};
      }
      for (int order = 0; order < shop_.orders(); ++order) {
        orders_[order * kRows + row] = {shop_.release[order], shop_.first_operation[order]};
      }
    }
  }

  Place find(Order& order, Span*& last, double duration) const {
    const double arrival = order.arrival;
    const auto start_in = [=](const Span& gap) {
      return gap.start > arrival ? gap.start : arrival;
    };
    unsigned fitting = 1;
    for (int back = 1; back < kBlock; ++back) {
      fitting |= unsigned{start_in(last[-back]) + duration <= last[-back].end} << back;
    }
    Span* gap = last + 1 - std::bit_width(fitting);
    for (Span* older = last - kBlock; older->end >= arrival + duration; --older) {
      gap = older->start + duration <= older->end ? older : gap;
    }
    return {&order, &last, gap, start_in(*gap), duration};
  }

  void book(const Place& place) const {
    Span *gap = place.gap, *last = *place.last;
    const Span old = *gap;
    const double end = place.start + place.duration;
    const int splits = old.start + shortest_ <= place.start;  // A useful gap is left before it.
    if (last - gap < kBlock) {
      for (int at = kBlock - 1; at > 0; --at) gap[at + splits] = gap[at];
    } else if (splits) {
      std::copy_backward(gap, last + 1, last + 2);
    }
    *gap = {old.start, place.start};
    gap[splits] = {end, old.end};
    *place.last = last + splits;
    *place.order = {end, place.order->next + 1};
  }

  const Shop& shop_;
  double shortest_;
  std::vector<std::size_t> first_;  // By machine: where its gaps begin, with margins in between.
  std::vector<Span> gaps_;
  std::vector<Span*> last_;
  std::vector<Order> orders_;
};

}  // namespace forestep::jobshop
