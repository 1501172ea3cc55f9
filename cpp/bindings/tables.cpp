#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "core/large_vector.hpp"
#include "core/tables/bar_flaws.hpp"
#include "core/tables/scanner.hpp"

namespace forestep::bindings {
namespace {

using tables::Form;

template <class T>
T* add_array(py::list arrays, std::size_t rows) {
  Array<T> array(static_cast<py::ssize_t>(rows));
  arrays.append(array);
  return array.mutable_data();
}

py::object scan(const py::bytes& content, std::size_t start, std::size_t end, char separator,
                char mark, const std::vector<std::string>& forms, std::size_t most_rows) {
  const std::string_view text = content;
  if (start > end || end > text.size()) fail("The span lies outside the text.");
  const tables::Scanner scanner(text.substr(start, end - start), separator, mark);
  if (scanner.rows() > most_rows) return py::make_tuple(scanner.rows(), py::none());
  std::vector<tables::Column> columns(forms.size());
  std::vector<py::list> outputs(forms.size());
  for (std::size_t k = 0; k < forms.size(); ++k) {
    tables::Column& column = columns[k];
    if (forms[k] == "text") {
      column.form = Form::text;
    } else if (forms[k] == "number") {
      column.form = Form::number;
      column.numbers = add_array<double>(outputs[k], scanner.rows());
    } else if (forms[k] != "skip") {
      if (forms[k].find(separator) != text.npos) fail("A time pattern holds the separator.");
      column.form = Form::stamp;
      column.pattern = tables::StampPattern(forms[k]);
      column.stamps = add_array<std::int64_t>(outputs[k], scanner.rows());
      if (column.pattern.zoned()) {
        column.offsets = add_array<std::int16_t>(outputs[k], scanner.rows());
        std::fill_n(column.offsets, scanner.rows(), 0);
      }
    }
  }
  bool sound = false;
  {
    py::gil_scoped_release released;
    sound = scanner.scan(columns, check_signals);
  }
  if (!sound) return py::make_tuple(scanner.rows(), py::none());
  py::list answers;
  for (std::size_t k = 0; k < forms.size(); ++k) {
    const tables::Findings found = std::move(columns[k].found);
    if (columns[k].form == Form::text) outputs[k].append(py::str(found.text));
    answers.append(py::make_tuple(found.misfit ? py::list() : outputs[k], found.blanks));
  }
  return py::make_tuple(scanner.rows(), answers);
}

// `file.read(size)`, into huge pages: faulting small ones in takes as long as parsing them does.
py::object read_bytes(const py::object& file, py::ssize_t size) {
  auto content = py::reinterpret_steal<py::object>(PyBytes_FromStringAndSize(nullptr, size));
  if (!content) throw py::error_already_set();
  char* const data = PyBytes_AS_STRING(content.ptr());
  ask_for_huge_pages(data, static_cast<std::size_t>(size));
  const auto room = py::memoryview::from_memory(data, size);
  const auto filled = file.attr("readinto")(room).cast<py::ssize_t>();
  return filled == size ? content : content[py::slice(0, filled, 1)];
}

py::tuple bar_flaws(const Array<std::int64_t>& time, const Array<double>& open,
                    const Array<double>& high, const Array<double>& low,
                    const Array<double>& close) {
  for (const auto* prices : {&open, &high, &low, &close}) {
    if (prices->size() != time.size()) fail("The columns differ in length.");
  }
  Array<std::uint8_t> flaws(time.size());
  const tables::BarColumns bars{time.data(), open.data(),  high.data(),
                                low.data(),  close.data(), view(time).size()};
  return py::make_tuple(flaws, tables::find_flaws(bars, flaws.mutable_data()));
}

}  // namespace

void bind_tables(py::module_ module) {
  module.def("bar_flaws", bar_flaws);
  module.def("read_bytes", read_bytes);
  module.def("scan", scan);
}

}  // namespace forestep::bindings
