#include "core/jobshop/decoding/rows.hpp"

#include <atomic>

#include "core/error.hpp"
#include "core/jobshop/decoding/decoder.hpp"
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
      for (int at = shop.first_option[op + 1]; at-- > shop.first_option[op];) {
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

void decode_rows(const Shop& shop, const GeneRows& genes, int threads, double* values,
                 std::span<Plan> plans) {
  const int count = genes.count;
  const Rows rows(shop, count, genes.sequences, genes.machines);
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
    OrderSteps steps(shop);
    std::vector<std::int32_t> sequence(size), options(size), next;
    for (int row; (row = next_row++) < count;) {
      rows.read(row, next, [&](std::size_t step, int order, int op, int machine, int option) {
        sequence[step] = order;
        options[op] =
            genes.workers ? shop.option(op, machine, genes.workers[row * size + op]) : option;
        if (options[op] < 0) {
          fail("In row ", row, ", worker ", genes.workers[row * size + op], " cannot do operation ",
               op, " on machine ", machine, ".");
        }
      });
      const Plan& plan = decoder.decode(steps(sequence), options, !genes.workers);
      values[row] = shop.value(plan.end);
      if (!plans.empty()) plans[row] = plan;
    }
  };
  threads = static_cast<int>(std::min<std::size_t>(threads, 1 + count * size / 10'000));
  const bool simple = shop.is_plain() && shop.has_plain_orders() && !genes.workers;
  plans.empty() && simple ? each_task(threads, threads, by_gaps)
                          : each_task(threads, threads, in_full);
}

}  // namespace forestep::jobshop
