// What `on_bar` reads on every bar. These types use the C API directly, because an attribute costs
// a quarter of a pybind11 property there.
#include "bindings/trading/trading.hpp"

namespace forestep::bindings {

namespace {

using namespace trading;

struct View {
  PyObject ob_base;
  PyObject* owners;  // keeps the run and the values alive
  const Broker* broker;
  const Book* book;  // null for a whole portfolio
  const double* values;
  int length;

  int index() const { return book ? book->bar : broker->current_step(); }
};

PyObject* raise(const char* message) {
  try {
    py::set_error(py::module_::import("forestep.errors").attr("ForestepError"), message);
  } catch (py::error_already_set& error) {
    error.restore();
  }
  return nullptr;
}

PyObject* not_running() { return raise("Current values can be read only in on_bar and on_fill."); }

template <auto Read>
PyObject* of_account(PyObject* self, void*) {
  const auto& view = *reinterpret_cast<View*>(self);
  return view.broker ? Read(view) : not_running();
}

template <auto Read>
PyObject* of_symbol(PyObject* self, void*) {
  const auto& view = *reinterpret_cast<View*>(self);
  if (view.book) return Read(*view.book);
  return view.broker ? raise("There are several symbols: choose one, as in ctx[\"AAPL\"].close.")
                     : not_running();
}

template <auto Column>
PyObject* price(const Book& book) {
  return PyFloat_FromDouble(book.bar < 0 ? kNone : (book.instrument->seen.*Column)[book.bar]);
}
PyObject* volume(const Book& book) {
  return PyFloat_FromDouble(book.bar < 0 ? kNone : book.instrument->seen_volume[book.bar]);
}
PyObject* position(const Book& book) { return PyFloat_FromDouble(book.position.qty); }
PyObject* entry_price(const Book& book) {
  return PyFloat_FromDouble(book.as_seen(book.position.entry_price));
}
PyObject* has_bar(const Book& book) { return PyBool_FromLong(book.fresh); }
PyObject* bar_index(const View& view) { return PyLong_FromLong(view.index()); }
PyObject* cash(const View& view) { return PyFloat_FromDouble(view.broker->ledger().account.cash); }
PyObject* equity(const View& view) {
  return PyFloat_FromDouble(view.broker->ledger().account.equity());
}

PyObject* weight(PyObject* self, void* unused) {
  const auto& view = *reinterpret_cast<View*>(self);
  if (!view.book || view.book->position.qty == 0) return of_symbol<position>(self, unused);
  const Position& held = view.book->position;
  return PyFloat_FromDouble(held.qty * held.point_value * held.mark /
                            view.broker->ledger().account.equity());
}

PyObject* value_at(const View& view, Py_ssize_t back) {
  if (!view.values || view.index() >= view.length) return not_running();
  return PyFloat_FromDouble(back > view.index() ? kNone : view.values[view.index() - back]);
}

PyObject* now(PyObject* self, void*) { return value_at(*reinterpret_cast<View*>(self), 0); }

PyObject* ago(PyObject* self, PyObject* bars) {
  const Py_ssize_t back = PyNumber_AsSsize_t(bars, nullptr);
  if (back == -1 && PyErr_Occurred()) return nullptr;
  if (back < 0) return raise("ago(n) needs n of 0 or more: nothing reads forward.");
  return value_at(*reinterpret_cast<View*>(self), back);
}

void release(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  Py_XDECREF(reinterpret_cast<View*>(self)->owners);
  type->tp_free(self);
  Py_DECREF(type);
}

PyGetSetDef attribute(const char* name, getter get) {
  return {name, get, nullptr, nullptr, nullptr};
}

py::object make_type(const char* name, PyGetSetDef* attributes, PyMethodDef* methods) {
  PyType_Slot slots[] = {{Py_tp_getset, attributes},
                         {Py_tp_methods, methods},
                         {Py_tp_dealloc, reinterpret_cast<void*>(release)},
                         {0, nullptr}};
  PyType_Spec spec{name, sizeof(View), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  return type;
}

// Points a view at one symbol of a run, or with -1 at its time steps.
void attach(py::handle type, py::handle target, const py::object& run, int symbol,
            const Array<double>* values) {
  if (!PyObject_TypeCheck(target.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()))) {
    fail("That is not a view.");
  }
  const Broker& broker = run.cast<const Run&>().broker;
  if (symbol >= std::ssize(broker.books())) fail("There is no symbol number ", symbol, ".");
  const Book* book = symbol < 0 ? nullptr : &broker.books()[symbol];
  const int length = book ? book->instrument->bars : broker.market().steps();
  if (values && values->size() != length) fail("A track needs ", length, " values.");
  auto& view = *reinterpret_cast<View*>(target.ptr());
  const auto replaced = py::reinterpret_steal<py::object>(view.owners);
  view.owners = py::make_tuple(run, values ? py::object(*values) : py::none()).release().ptr();
  view.broker = &broker;
  view.book = book;
  view.length = length;
  view.values = values ? values->data() : nullptr;
}

}  // namespace

void bind_trading_views(py::module_& module) {
  static PyGetSetDef account_attributes[] = {attribute("index", of_account<bar_index>),
                                             attribute("cash", of_account<cash>),
                                             attribute("equity", of_account<equity>),
                                             attribute("position", of_symbol<position>),
                                             attribute("weight", weight),
                                             attribute("entry_price", of_symbol<entry_price>),
                                             attribute("has_bar", of_symbol<has_bar>),
                                             attribute("open", of_symbol<price<&Prices::open>>),
                                             attribute("high", of_symbol<price<&Prices::high>>),
                                             attribute("low", of_symbol<price<&Prices::low>>),
                                             attribute("close", of_symbol<price<&Prices::close>>),
                                             attribute("volume", of_symbol<volume>),
                                             {}};
  static PyGetSetDef series_attributes[] = {attribute("now", now), {}};
  static PyMethodDef series_methods[] = {{"ago", ago, METH_O, nullptr}, {}}, no_methods[] = {{}};

  module.attr("AccountView") =
      make_type("forestep._core.trading.AccountView", account_attributes, no_methods);
  module.attr("SeriesView") =
      make_type("forestep._core.trading.SeriesView", series_attributes, series_methods);
  const py::handle account = module.attr("AccountView"), series = module.attr("SeriesView");
  module.def("attach_account", [account](py::handle target, const py::object& run, int symbol) {
    attach(account, target, run, symbol, nullptr);
  });
  module.def("attach_series", [series](py::handle target, const py::object& run, int symbol,
                                       const Array<double>& values) {
    attach(series, target, run, symbol, &values);
  });
}

}  // namespace forestep::bindings
