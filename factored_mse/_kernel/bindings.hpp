// Only the bindings know Python. Every operation releases the GIL and then takes its manager's lock,
// and is given the stack that it needs.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "manager.hpp"

namespace nb = nanobind;

namespace fmse {

template <class T, size_t kDimensions>
using In = nb::ndarray<const T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;
template <class T>
using Out = nb::ndarray<nb::numpy, T>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class Array>
auto copied(const Array& array) {
  return std::vector(array.data(), array.data() + array.size());
}

template <class T>
bool all_below(const T* numbers, size_t count, size_t limit) {
  std::make_unsigned_t<T> largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::make_unsigned_t<T>(numbers[i]));
  return count == 0 || largest < limit;
}

template <class Numbers>
bool all_below(const Numbers& numbers, size_t limit) {
  return all_below(numbers.data(), numbers.size(), limit);
}

// `operands`, if given, are all the diagrams that the work recurses on: {kZero} if it does not recurse.
template <class Work>
auto locked(Manager& manager, Work work, std::initializer_list<Id> operands = {}) {
  nb::gil_scoped_release no_gil;
  std::lock_guard lock(manager.mutex);
  try {
    return with_stack(operands.size() ? manager.stack_needed(operands) : manager.stack_needed(), [&] {
      manager.collect_if_due();
      return work();
    });
  } catch (const OutOfMemory&) {
    with_stack(manager.stack_needed(), [&] { manager.collect(); });  // frees what the failed operation built
    throw;
  }
}

template <class Work>
Add diagram(Manager& manager, Work work, std::initializer_list<Id> operands = {}) {
  return locked(manager, [&] { return manager.hold(work()); }, operands);
}

inline Id own(const Manager& manager, const Add& f) {
  require(f.manager.get() == &manager, "the diagrams belong to different managers");
  return f.id;
}

inline std::vector<Id> own(const Manager& manager, const std::vector<Add>& diagrams) {
  std::vector<Id> ids;
  for (const Add& f : diagrams) ids.push_back(own(manager, f));
  return ids;
}

// Hands the memory to numpy. It stays charged to the budget until the array dies.
template <class T>
Out<T> to_array(Vec<T>&& items, std::optional<std::pair<size_t, size_t>> shape = {}) {
  items.reserve(1);  // numpy wants an address even for no items
  auto* held = new Vec<T>(std::move(items));
  nb::capsule owner(held, [](void* p) noexcept { delete static_cast<Vec<T>*>(p); });
  return shape ? Out<T>(held->data(), {shape->first, shape->second}, owner) : Out<T>(held->data(), {held->size()}, owner);
}

template <class T, class Fill>
Out<T> filled(const SharedBudget& budget, size_t rows, std::optional<size_t> columns, Fill fill) {
  Vec<T> items(budget);
  {
    nb::gil_scoped_release no_gil;
    const size_t count = rows * columns.value_or(1);
    if (count < 1 << 21) items.extend(count);
    else items = Vec<T>(budget, count);  // for the sake of huge pages
    fill(items.data());
  }
  return columns ? to_array(std::move(items), {{rows, *columns}}) : to_array(std::move(items));
}

void bind_beliefs(nb::module_& m);
void bind_dense(nb::module_& m);
void bind_fitting(nb::module_& m);
void bind_forest(nb::module_& m);
void bind_listed(nb::module_& m);

}  // namespace fmse
