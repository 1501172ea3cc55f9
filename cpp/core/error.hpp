#pragma once

#include <sstream>
#include <stdexcept>

namespace forestep {

// A caller's mistake. Python sees it as ForestepError.
struct InputError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  std::ostringstream message;
  message.precision(12);
  (message << ... << parts);
  throw InputError(message.str());
}

}  // namespace forestep
