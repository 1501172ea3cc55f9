#include "core/indicators/indicators.hpp"

#include <algorithm>
#include <optional>
#include <thread>
#include <type_traits>

#include "bindings/common.hpp"

namespace forestep::bindings {
namespace {

using indicators::Columns;
using indicators::Period;

// Shorter work is done before another thread could take the GIL.
constexpr std::size_t kBarsWorthReleasing = 16'384;

// Lends memory that earlier results have finished with. The allocator hands large arrays back to
// the system, and faulting their pages in again costs more than most kernels do.
class Outputs {
 public:
  Array<double> take(std::size_t size) {
    const auto length = static_cast<py::ssize_t>(size);
    const std::size_t bytes = size * sizeof(double);
    if (bytes < kSmallest || bytes > kBudget / 4) return Array<double>(length);
    // A block that only this list refers to has no view left. The last lent is likeliest in cache.
    // Another thread's lies in another core's cache, which makes writing to it slow.
    const auto thread = std::this_thread::get_id();
    const auto free = std::find_if(blocks_.rbegin(), blocks_.rend(), [&](const auto& lent) {
      const auto& [block, borrower] = lent;
      return borrower == thread && block.ref_count() == 1 && block.writeable() &&
             block.size() >= length && block.size() <= length * 9 / 8;
    });
    Array<double> block = free == blocks_.rend() ? Array<double>(length) : free->first;
    if (free == blocks_.rend()) {
      bytes_ += bytes;
    } else {
      blocks_.erase(std::next(free).base());
    }
    blocks_.emplace_back(block, thread);
    while (bytes_ > kBudget) {
      bytes_ -= static_cast<std::size_t>(blocks_.front().first.nbytes());
      blocks_.erase(blocks_.begin());
    }
    return Array<double>(length, block.mutable_data(), block);
  }

 private:
  static constexpr std::size_t kSmallest = 64'000, kBudget = 48'000'000;
  std::vector<std::pair<Array<double>, std::thread::id>> blocks_;
  std::size_t bytes_ = 0;
};

// Guarded by the GIL, and never destroyed, because the interpreter ends first.
Outputs& outputs() {
  static auto* shared = new Outputs;
  return *shared;
}

// A copy where the series is strided or unaligned. Asking numpy for one is slow even where it is
// not.
py::array_t<double> floats(py::handle series) {
  constexpr int kAligned = 0x0100;  // numpy's NPY_ARRAY_ALIGNED
  using Aligned = py::array_t<double, int{py::array::c_style} | kAligned>;
  const bool ready = py::isinstance<Aligned>(series) &&
                     (py::reinterpret_borrow<py::array>(series).flags() & kAligned);
  const auto array = ready ? py::reinterpret_borrow<Aligned>(series) : Aligned::ensure(series);
  if (!array || array.ndim() != 1) fail("A series must be a one-dimensional array of floats.");
  return py::reinterpret_borrow<py::array_t<double>>(array);
}

// Holds the inputs while a kernel reads them.
template <std::size_t In>
struct Inputs {
  std::array<py::object, In> held;
  std::array<const double*, In> columns{};
  std::size_t size = 0;

  explicit Inputs(const py::tuple& series) {
    if (series.size() != In) fail("This indicator takes ", In, " series.");
    for (std::size_t k = 0; k < In; ++k) {
      const auto array = floats(py::object(series[k]));
      if (k == 0) size = static_cast<std::size_t>(array.size());
      if (size != static_cast<std::size_t>(array.size())) fail("The series differ in length.");
      columns[k] = array.data();
      held[k] = array;
    }
  }
};

template <class Work>
void run_released(std::size_t bars, const Work& work) {
  std::optional<py::gil_scoped_release> released;
  if (bars >= kBarsWorthReleasing) released.emplace();
  work();
}

template <class Setting>
using Given = std::conditional_t<std::is_same_v<Setting, Period>, std::int64_t, Setting>;

// Binds `name(series, *settings)`, which returns one array or a tuple of them.
template <std::size_t In, std::size_t Out, class... Settings>
void define(py::module_& module, const char* name, void (*kernel)(Columns<In, Out>, Settings...)) {
  module.def(name, [kernel](const py::tuple& series, Given<Settings>... settings) -> py::object {
    const Inputs<In> inputs(series);
    Columns<In, Out> columns{inputs.columns, {}, inputs.size};
    py::tuple results(Out);
    for (std::size_t k = 0; k < Out; ++k) {
      Array<double> result = outputs().take(inputs.size);
      columns.out[k] = result.mutable_data();
      results[k] = result;
    }
    run_released(inputs.size, [&] { kernel(columns, Settings(settings)...); });
    if constexpr (Out == 1) return results[0];
    return results;
  });
}

void cci(Columns<3, 1> columns, Period period) { indicators::cci(columns, period, check_signals); }

void copy_series(Columns<1, 1> columns) {
  std::copy_n(columns.in[0], columns.size, columns.out[0]);
}

// Whether these are plain float arrays of one length. Asking in Python takes longer than a short
// kernel.
bool are_ready(const py::tuple& series, py::handle ndarray) {
  py::ssize_t size = -1;
  for (const py::handle one : series) {
    if (!py::type::handle_of(one).is(ndarray) || !py::isinstance<Array<double>>(one)) return false;
    const auto array = py::reinterpret_borrow<py::array>(one);
    if (array.ndim() != 1 || (size >= 0 && array.size() != size)) return false;
    size = array.size();
  }
  return true;
}

bool may_have_gap(const py::tuple& series) {
  return std::any_of(series.begin(), series.end(), [](py::handle one) {
    const auto values = floats(one);
    return indicators::may_have_gap(values.data(), static_cast<std::size_t>(values.size()));
  });
}

Array<bool> crossover(const py::tuple& series) {
  const Inputs<2> inputs(series);
  Array<bool> result(static_cast<py::ssize_t>(inputs.size));
  bool* crossed = result.mutable_data();
  run_released(inputs.size, [&] {
    indicators::crossover(inputs.columns[0], inputs.columns[1], crossed, inputs.size);
  });
  return result;
}

}  // namespace

void bind_indicators(py::module_ module) {
  module.attr("LONGEST_PERIOD") = indicators::kLongestPeriod;
  define(module, "sma", indicators::sma);
  define(module, "ema", indicators::ema);
  define(module, "wma", indicators::wma);
  define(module, "rsi", indicators::rsi);
  define(module, "cci", cci);
  define(module, "trange", indicators::trange);
  define(module, "atr", indicators::atr);
  define(module, "macd", indicators::macd);
  define(module, "bbands", indicators::bbands);
  define(module, "stddev", indicators::stddev);
  define(module, "adx", indicators::adx);
  define(module, "stoch", indicators::stoch);
  define(module, "willr", indicators::willr);
  define(module, "roc", indicators::roc);
  define(module, "obv", indicators::obv);
  define(module, "mfi", indicators::mfi);
  define(module, "rolling_max", indicators::rolling_max);
  define(module, "rolling_min", indicators::rolling_min);
  define(module, "mom", indicators::mom);
  define(module, "rocp", indicators::rocp);
  define(module, "rocr", indicators::rocr);
  define(module, "dema", indicators::dema);
  define(module, "tema", indicators::tema);
  define(module, "natr", indicators::natr);
  define(module, "plus_di", indicators::plus_di);
  define(module, "minus_di", indicators::minus_di);
  define(module, "sum", indicators::sum);
  define(module, "var", indicators::var);
  define(module, "midpoint", indicators::midpoint);
  define(module, "midprice", indicators::midprice);
  define(module, "copy", copy_series);
  const py::handle ndarray = py::type::handle_of(Array<double>(0));
  module.def("are_ready",
             [ndarray](const py::tuple& series) { return are_ready(series, ndarray); });
  module.def("address",
             [](const py::array& array) { return reinterpret_cast<std::uintptr_t>(array.data()); });
  module.def("may_have_gap", may_have_gap);
  module.def("crossover", crossover);
}

}  // namespace forestep::bindings
