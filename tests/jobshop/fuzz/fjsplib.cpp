// A libFuzzer target for the FJSPLIB parser. Any text must be refused with a printable message, or
// give a shop that survives being written and read again.
//
//   clang++ -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -Icpp -o fuzz
//       tests/jobshop/fuzz/fjsplib.cpp cpp/core/jobshop/{fjsplib,shop,calendar}.cpp
//   ./fuzz -max_total_time=600 -max_len=512
#include "core/jobshop/fjsplib.hpp"

#include <cstdlib>
#include <sstream>

#include "core/error.hpp"

using forestep::jobshop::parse_fjsplib;
using forestep::jobshop::Shop;

namespace {

std::string to_text(const Shop& shop) {
  std::ostringstream text;
  text.precision(17);
  text << shop.orders() << ' ' << shop.machines();
  for (int op = 0; op < shop.operations(); ++op) {
    if (shop.is_first(op)) text << '\n' << shop.first_operation[shop.order_of[op] + 1] - op;
    text << ' ' << shop.first_option[op + 1] - shop.first_option[op];
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      text << ' ' << shop.option_machine[at] + 1 << ' ' << shop.option_duration[at];
    }
  }
  return text.str();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  Shop shop;
  try {
    shop = parse_fjsplib({data, size});
  } catch (const forestep::InputError& error) {
    const std::string_view message = error.what();
    const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
    if (!message.starts_with("line ") || !std::all_of(message.begin(), message.end(), printable))
      std::abort();
    return 0;
  }
  const Shop again = parse_fjsplib(to_text(shop));
  if (again.first_operation != shop.first_operation || again.first_option != shop.first_option ||
      again.option_machine != shop.option_machine ||
      again.option_duration != shop.option_duration) {
    std::abort();
  }
  return 0;
}
