// The bindings of grids and tries. They check every index that the loops will trust.
#include "bindings.hpp"
#include "grid.hpp"
#include "trie.hpp"

namespace fmse {
namespace {

size_t checked_size(const std::vector<Axis>& axes, size_t first_wide) {
  require(!axes.empty() && axes.size() <= walks::kMostLevels && first_wide <= axes.size(), "wrong number of axes");
  size_t rest = 1;
  for (size_t j = axes.size(); j-- > 0; rest *= axes[j].arity) {
    const Axis& axis = axes[j];
    require(double(rest) * double(axis.arity) < 1u << 31 && axis.strides.size() == axes.size(), "wrong shape");
    size_t last = 0;
    for (size_t k = 0; k < axes.size(); ++k) last += (axes[k].arity - 1) * axis.strides[k];
    require(last < axis.classes.size(), "a point has no class");
    require(axis.context.empty() ? axis.contexts == 1 : axis.context.size() == rest && j < first_wide, "wrong contexts");
    require(all_below(axis.parent, j ? axes[j - 1].parent.size() : 1), "no such lane");
  }
  return rest;
}

// An array with a row for each block, which goes back to the trie's spares when numpy has done with it.
template <class Fill>
Out<double> lent(const Trie& trie, std::optional<size_t> columns, Fill fill) {
  std::unique_ptr<Spares::Loan> loan;
  {
    nb::gil_scoped_release no_gil;
    fill((loan = std::make_unique<Spares::Loan>(trie.spares(), trie.blocks() * columns.value_or(1)))->data());
  }
  double* data = loan->data();
  const nb::capsule owner(loan.release(), [](void* p) noexcept { delete static_cast<Spares::Loan*>(p); });
  return columns ? Out<double>(data, {trie.blocks(), *columns}, owner) : Out<double>(data, {trie.blocks()}, owner);
}

template <class Action>
nb::tuple greedy(const Trie& trie, In<double, 1> values, In<double, 1> shared, double tolerance) {
  Vec<Action> chosen(trie.budget(), trie.blocks());
  const auto maxima = lent(trie, {}, [&](double* out) { trie.best(values.data(), shared.data(), out, chosen.data(), tolerance); });
  return nb::make_tuple(maxima, to_array(std::move(chosen)));
}

template <class Action>
Trie::Rule rule(const Trie& trie, In<Action, 2> actions, std::optional<In<double, 2>> probabilities) {
  require(actions.shape(0) == trie.blocks() && (probabilities ? probabilities->size() == actions.size() : actions.shape(1) == 1), "wrong shape");
  require(actions.size() && all_below(actions, trie.actions()), "no such action");
  nb::gil_scoped_release no_gil;
  return trie.rule(actions.data(), probabilities ? probabilities->data() : nullptr, actions.shape(1));
}

void bind_grids(nb::module_& m) {
  m.def("tabulate", [](const Add& f, const std::vector<size_t>& shape, const std::vector<std::tuple<Word, Word, In<int32_t, 1>>>& given) {
    Manager& manager = *f.manager;
    std::vector<Column> columns;
    double size = 1;
    for (size_t length : shape) size *= double(length);
    require(size >= 1 && size < 1e15, "wrong shape");
    for (const auto& [variable, axis, values] : given) {
      require(values.size() == shape.at(axis) && all_below(values, manager.nodes.arity(manager.level_of(variable))), "no such value");
      columns.push_back({variable, axis, values.data()});
    }
    return to_array(locked(manager, [&] { return tabulate(manager, f.id, shape, columns); }));
  });
  m.def("from_tensor", [](Manager& manager, const std::vector<std::pair<size_t, std::vector<Add>>>& given, In<double, 1> values) {
    std::vector<Selector> axes;
    size_t last = 0;
    for (const auto& [stride, states] : given) {
      require(!states.empty() && stride <= values.size(), "wrong shape");
      axes.push_back({stride, own(manager, states)}), last += (states.size() - 1) * stride;
    }
    require(last < values.size(), "wrong shape");
    return diagram(manager, [&] { return from_tensor(manager, axes, values.data()); });
  });
  m.def("project", [](const Add& set, const std::vector<Word>& variables) {
    return diagram(*set.manager, [&] { return project(*set.manager, set.id, variables); });
  });
  m.def("number_rows", [](SharedBudget budget, In<Word, 2> rows) {
    Vec<int32_t> firsts(budget), numbers(budget);
    {
      nb::gil_scoped_release no_gil;
      numbers = number_rows(rows.data(), rows.shape(0), rows.shape(1), firsts);
    }
    return std::pair(to_array(std::move(numbers)), to_array(std::move(firsts)));
  });
  m.def("count_sums", [](SharedBudget budget, In<uint64_t, 1> keys, In<uint64_t, 2> more) {
    require(more.shape(1) == keys.size(), "wrong shape");
    return filled<int64_t>(budget, more.shape(0), 3, [&](int64_t* counts) {
      Vec<uint64_t> scratch(budget);
      for (size_t i = 0; i < more.shape(0); ++i) count_sums(keys.data(), more.data() + i * keys.size(), keys.size(), scratch, counts + 3 * i);
    });
  });
}

}  // namespace

void bind_dense(nb::module_& m) {
  bind_grids(m);

  nb::class_<Axis>(m, "Axis")
      .def("__init__", [](Axis* self, std::vector<size_t> strides, In<int32_t, 1> classes, In<int32_t, 2> row_of, In<double, 3> rows,
                          In<int32_t, 1> context, In<double, 1> noise, std::vector<Word> parent, std::vector<Word> table) {
        const size_t arity = rows.shape(2);
        require(rows.size() && row_of.size() && row_of.shape(0) <= 1 << 16 && !parent.empty() && parent.size() == table.size(), "wrong shape");
        require(!noise.size() || (noise.size() == arity * arity && arity <= walks::kWidestNoise), "wrong noise");
        require(all_below(classes, row_of.shape(0)) && all_below(row_of, rows.shape(0)), "no such row");
        require(all_below(context, rows.shape(1)) && all_below(table, row_of.shape(1)), "no such table");
        new (self) Axis{arity, rows.shape(1), std::move(strides), copied(classes), copied(row_of), copied(rows), copied(context),
                        copied(noise), std::move(parent), std::move(table), row_of.shape(1)};
      });

  nb::class_<Trie::Rule>(m, "TrieRule")
      .def("affine", [](const Trie::Rule& self, In<double, 2> immediate, double discount, In<double, 2> values) {
        const size_t blocks = self.trie->blocks(), columns = values.shape(1);
        require(values.shape(0) == blocks && immediate.shape(0) == blocks && immediate.shape(1) == columns, "wrong shape");
        return lent(*self.trie, columns, [&](double* out) { self.trie->affine(self, values.data(), columns, immediate.data(), discount, out); });
      })
      .def("spread", [](const Trie::Rule& self, In<double, 2> weights) {
        require(weights.shape(0) == self.trie->blocks(), "wrong shape");
        return lent(*self.trie, weights.shape(1), [&](double* out) { self.trie->spread(self, weights.data(), weights.shape(1), out); });
      });

  using namespace nb::literals;
  nb::class_<Trie>(m, "Trie")
      .def("__init__", [](Trie* self, SharedBudget budget, std::vector<Axis> axes, size_t first_wide, std::optional<In<int32_t, 1>> places,
                          std::vector<Word> lanes, In<double, 2> rewards, std::optional<In<int32_t, 1>> kinds, double discount,
                          size_t threads, bool portable) {
        const size_t size = checked_size(axes, first_wide), blocks = places ? places->size() : size;
        require(blocks && (!places || all_below(*places, size)), "no such place");
        require(lanes.size() < walks::kNoAction, "too many actions");
        require(rewards.size() && rewards.shape(1) == lanes.size() && all_below(lanes, axes.back().parent.size()), "no such lane");
        require(threads && (!kinds || (kinds->size() == blocks && all_below(*kinds, rewards.shape(0)))), "no such kind");
        const Trie::Actions actions{std::move(lanes), rewards.data(), rewards.shape(0), kinds ? kinds->data() : nullptr, discount};
        nb::gil_scoped_release no_gil;
        new (self) Trie(budget, std::move(axes), first_wide, places ? places->data() : nullptr, blocks, actions, threads, portable);
      }, "budget"_a, "axes"_a, "first_wide"_a, "places"_a.none(), "lanes"_a, "rewards"_a, "kinds"_a.none(), "discount"_a, "threads"_a, "portable"_a)
      .def_prop_ro("nodes", &Trie::nodes)
      .def("maximum", [](const Trie& self, In<double, 1> values, In<double, 1> shared) {
        require(values.size() == self.blocks() && shared.size() == self.blocks(), "wrong shape");
        return lent(self, {}, [&](double* out) { self.best<uint8_t>(values.data(), shared.data(), out, nullptr, 0); });
      })
      .def("greedy", [](const Trie& self, In<double, 1> values, In<double, 1> shared, double tolerance) {
        require(values.size() == self.blocks() && shared.size() == self.blocks(), "wrong shape");
        return self.actions() <= 256 ? greedy<uint8_t>(self, values, shared, tolerance) : greedy<uint16_t>(self, values, shared, tolerance);
      })
      .def("rule", rule<uint8_t>, "actions"_a.noconvert(), "probabilities"_a.none(), nb::keep_alive<0, 1>())
      .def("rule", rule<uint16_t>, "actions"_a, "probabilities"_a.none(), nb::keep_alive<0, 1>())
      .def("expect_at", [](const Trie& self, size_t block, In<double, 2> values) {
        require(block < self.blocks() && values.shape(0) == self.blocks(), "wrong shape");
        return filled<double>(self.budget(), self.actions(), values.shape(1), [&](double* out) { self.expect_at(block, values.data(), values.shape(1), out); });
      })
      .def("spread_at", [](const Trie& self, size_t block, In<double, 1> weights) {
        require(block < self.blocks() && weights.size() == self.actions(), "wrong shape");
        return lent(self, {}, [&](double* out) { self.spread_at(block, weights.data(), out); });
      });
}

}  // namespace fmse
