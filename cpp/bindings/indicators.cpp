#include "bindings/common.hpp"

namespace forestep::bindings {

void bind_indicators(py::module_) {}

}  // namespace forestep::bindings
