#include "bindings/common.hpp"

namespace forestep::bindings {

void bind_state(py::module_) {}

}  // namespace forestep::bindings
