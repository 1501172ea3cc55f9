// Hands polars a whole table in one call. Column by column, that takes longer than a backtest.
#include "bindings/trading/arrow.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <string>

namespace forestep::bindings {

namespace {

// Arrow's specification fixes the layout of these two.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};
struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

// The memory behind a schema or an array. The reader may take a child away, and free it later.
template <class Node>
struct Owned {
  std::string format, name;
  std::vector<std::uint8_t> validity, values;
  std::vector<std::int64_t> offsets;
  const void* buffers[3] = {};
  std::vector<Node> children;
  std::vector<Node*> child_pointers;

  ~Owned() {
    for (Node& child : children) {
      if (child.release) child.release(&child);
    }
  }
  Node** link_children() {
    for (Node& child : children) child_pointers.push_back(&child);
    return child_pointers.data();
  }
  static void release(Node* node) {
    delete static_cast<Owned*>(node->private_data);
    node->release = nullptr;
  }
};

ArrowSchema schema_of(std::unique_ptr<Owned<ArrowSchema>> owned) {
  constexpr std::int64_t kNullable = 2;
  return {owned->format.c_str(),
          owned->name.c_str(),
          nullptr,
          kNullable,
          std::ssize(owned->children),
          owned->link_children(),
          nullptr,
          Owned<ArrowSchema>::release,
          owned.release()};
}

template <class Node>
py::capsule capsule_of(const Node& node, const char* name) {
  return py::capsule(new Node(node), name, [](void* pointer) {
    const std::unique_ptr<Node> held(static_cast<Node*>(pointer));
    if (held->release) held->release(held.get());
  });
}

class ArrowColumn {
 public:
  explicit ArrowColumn(py::handle given) {
    const bool is_pair = py::isinstance<py::tuple>(given);
    const py::object detail = is_pair ? py::object(given[py::int_(1)]) : py::none();
    source_ = is_pair ? given[py::int_(0)].cast<py::array>() : given.cast<py::array>();
    if (source_.ndim() != 1) fail("A column has one dimension.");
    rows = source_.size();
    owned_->validity.assign((rows + 7) / 8, 0xFF);
    const auto is = [&, kind = source_.dtype().kind()](char wanted, int bytes) {
      return kind == wanted && source_.itemsize() == bytes;
    };
    if (py::isinstance<py::tuple>(detail) && is('i', 4)) {
      take_texts(detail);
    } else if (is('M', 8)) {
      take<std::int64_t>(
          "tsu:" + (detail.is_none() ? "" : detail.cast<std::string>()),
          [](std::int64_t time) { return time == std::numeric_limits<std::int64_t>::min(); });
    } else if (is('f', 8)) {
      take<double>("g", [](double value) { return std::isnan(value); });
    } else if (is('i', 4)) {
      take<std::int32_t>("i", [](std::int32_t) { return false; });
    } else if (is('b', 1)) {
      format = "b";
      owned_->values.resize((rows + 7) / 8);
      for (py::ssize_t row = 0; row < rows; ++row)
        owned_->values[row / 8] |= at<bool>(row) << row % 8;
    } else {
      fail("Arrow is given no such column.");
    }
  }

  ArrowArray finish() && {
    const bool is_text = !owned_->offsets.empty();
    owned_->values.reserve(1);  // Even an empty buffer needs an address.
    owned_->buffers[0] = nulls_ ? owned_->validity.data() : nullptr;
    owned_->buffers[1] = owned_->offsets.data();
    owned_->buffers[1 + is_text] = owned_->values.data();
    return {rows,
            nulls_,
            0,
            2 + is_text,
            0,
            owned_->buffers,
            nullptr,
            nullptr,
            Owned<ArrowArray>::release,
            owned_.release()};
  }

  std::string format;
  py::ssize_t rows = 0;

 private:
  // The column may be one field of an array of records.
  template <class T>
  T at(py::ssize_t row) const {
    T value;
    std::memcpy(&value, static_cast<const char*>(source_.data()) + row * source_.strides()[0],
                sizeof value);
    return value;
  }

  void set_null(py::ssize_t row) {
    owned_->validity[row / 8] &= ~(1 << row % 8);
    ++nulls_;
  }

  template <class T, class IsNull>
  void take(std::string its_format, IsNull is_null) {
    format = std::move(its_format);
    owned_->values.resize(rows * sizeof(T));
    for (py::ssize_t row = 0; row < rows; ++row) {
      const T value = at<T>(row);
      std::memcpy(owned_->values.data() + row * sizeof(T), &value, sizeof value);
      if (is_null(value)) set_null(row);
    }
  }

  // As in Python, a code of -1 takes the last text.
  void take_texts(const py::tuple& texts) {
    format = "U";
    const auto count = static_cast<std::int32_t>(texts.size());
    auto& bytes = owned_->values;
    owned_->offsets.assign(rows + 1, 0);
    for (py::ssize_t row = 0; row < rows; ++row) {
      const std::int32_t code = at<std::int32_t>(row);
      if (code < -count || code >= count) fail("There is no text number ", code, ".");
      const py::handle text = PyTuple_GET_ITEM(texts.ptr(), code < 0 ? code + count : code);
      if (text.is_none()) {
        set_null(row);
      } else {
        py::ssize_t length = 0;
        const char* letters = PyUnicode_AsUTF8AndSize(text.ptr(), &length);
        if (!letters) throw py::error_already_set();
        bytes.insert(bytes.end(), letters, letters + length);
      }
      owned_->offsets[row + 1] = std::ssize(bytes);
    }
  }

  py::array source_;
  std::unique_ptr<Owned<ArrowArray>> owned_ = std::make_unique<Owned<ArrowArray>>();
  std::int64_t nulls_ = 0;
};

}  // namespace

py::tuple arrow_table(const py::dict& columns) {
  auto schema = std::make_unique<Owned<ArrowSchema>>();
  auto table = std::make_unique<Owned<ArrowArray>>();
  schema->format = "+s";
  py::ssize_t rows = 0;
  for (const auto [name, given] : columns) {
    ArrowColumn column(given);
    if (!table->children.empty() && column.rows != rows) fail("The columns differ in length.");
    rows = column.rows;
    auto field = std::make_unique<Owned<ArrowSchema>>();
    field->format = column.format;
    field->name = name.cast<std::string>();
    schema->children.push_back(schema_of(std::move(field)));
    table->children.push_back(std::move(column).finish());
  }
  const py::capsule described = capsule_of(schema_of(std::move(schema)), "arrow_schema");
  const ArrowArray array{rows,
                         0,
                         0,
                         1,
                         std::ssize(table->children),
                         table->buffers,
                         table->link_children(),
                         nullptr,
                         Owned<ArrowArray>::release,
                         table.release()};
  return py::make_tuple(described, capsule_of(array, "arrow_array"));
}

}  // namespace forestep::bindings
