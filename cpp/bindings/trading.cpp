#include "bindings/common.hpp"

namespace forestep::bindings {

void bind_trading(py::module_) {}

}  // namespace forestep::bindings
