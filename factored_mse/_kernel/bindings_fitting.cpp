#include "bindings.hpp"
#include "bit_rows.hpp"
#include "expectations.hpp"

namespace fmse {
namespace {

using GivenAction = std::tuple<int32_t, std::vector<int32_t>, std::vector<std::pair<int32_t, int32_t>>>;

BitRows rows_of(const In<uint64_t, 2>& bits) { return {bits.data(), bits.shape(0), bits.shape(1)}; }

void bind_bit_rows(nb::module_& m) {
  m.def("overlaps", [](SharedBudget budget, In<uint64_t, 2> a, In<uint64_t, 2> b, size_t threads) {
    require(a.shape(1) == b.shape(1), "the shapes do not match");
    return filled<double>(budget, a.shape(0), b.shape(0), [&](double* out) { overlaps(rows_of(a), rows_of(b), out, threads); });
  });
  m.def("vector_totals", [](SharedBudget budget, In<uint64_t, 2> a, In<double, 1> x, size_t threads) {
    require(x.size() == 64 * a.shape(1), "the shapes do not match");
    return filled<double>(budget, a.shape(0), {}, [&](double* out) { totals(rows_of(a), x.data(), out, threads); });
  });
  m.def("matrix_totals", [](SharedBudget budget, In<uint64_t, 2> a, In<float, 2> x, size_t threads) {
    require(x.shape(0) == 64 * a.shape(1) && x.shape(1) % kBitPanel == 0, "the shapes do not match");
    return filled<float>(budget, a.shape(0), x.shape(1), [&](float* out) { totals(rows_of(a), x.data(), x.shape(1), out, threads); });
  });
  m.def("combinations", [](SharedBudget budget, In<uint64_t, 2> a, In<double, 2> x, size_t threads) {
    require(x.shape(0) == a.shape(0), "the shapes do not match");
    return filled<double>(budget, 64 * a.shape(1), x.shape(1), [&](double* out) { combinations(rows_of(a), x.data(), x.shape(1), out, threads); });
  });
}

}  // namespace

void bind_fitting(nb::module_& m) {
  bind_bit_rows(m);
  nb::class_<StepTables>(m, "StepTables")
      .def("__init__", [](StepTables* self, const Forest& forest, std::vector<int32_t> variables, std::vector<int32_t> usual,
                          std::vector<int32_t> rewards, std::vector<GivenAction> given) {
        std::vector<StepTables::Action> actions;
        for (auto& [allowed, own, tables] : given) actions.push_back({allowed, std::move(own), std::move(tables)});
        new (self) StepTables(forest, std::move(variables), std::move(usual), std::move(rewards), std::move(actions));
      });
  nb::class_<Expectations>(m, "Expectations")
      .def("__init__", [](Expectations* self, std::shared_ptr<StepTables> step, In<int32_t, 1> factors, In<int32_t, 1> children,
                          In<double, 1> leaves, In<int32_t, 1> roots) {
        new (self) Expectations(std::move(step), copied(factors), copied(children), copied(leaves), copied(roots));
      })
      .def_prop_ro("terms", &Expectations::terms)
      .def("choose", [](const Expectations& self, SharedBudget budget, In<int32_t, 2> states, In<float, 1> weights, double scale, size_t threads) {
        require(states.shape(1) == self.variables() && weights.size() == self.diagrams(), "the shapes do not match");
        return filled<int32_t>(budget, states.shape(0), {}, [&](int32_t* actions) {
          self.choose(states.data(), states.shape(0), weights.data(), scale, nullptr, actions, nullptr, nullptr, threads);
        });
      })
      .def("q", [](const Expectations& self, std::vector<int32_t> state, In<float, 1> weights, double scale) {
        require(state.size() == self.variables() && weights.size() == self.diagrams(), "the shapes do not match");
        nb::gil_scoped_release no_gil;
        return self.q(state.data(), weights.data(), scale);
      })
      .def("explore", [](const Expectations& self, SharedBudget budget, In<int32_t, 2> states, In<float, 1> weights, double scale,
                         In<float, 1> weights_now, In<double, 1> luck, size_t threads) {
        const size_t count = states.shape(0);
        require(states.shape(1) == self.variables() && luck.size() == count, "the shapes do not match");
        require(weights.size() == self.diagrams() && weights_now.size() == self.diagrams(), "each diagram needs a weight");
        Vec<double> figures(budget, 2 * count);
        size_t products = 0;
        auto actions = filled<int32_t>(budget, count, {}, [&](int32_t* out) {
          products = self.choose(states.data(), count, weights.data(), scale, luck.data(), out, weights_now.data(), figures.data(), threads);
        });
        return std::tuple(actions, to_array(std::move(figures), {{count, 2}}), products);
      });
  nb::class_<Backups>(m, "Backups")
      .def("__init__", [](Backups* self, SharedBudget budget, const Expectations& expectations, In<int32_t, 2> states, size_t threads) {
        require(states.shape(1) == expectations.variables(), "the shapes do not match");
        nb::gil_scoped_release no_gil;
        new (self) Backups(budget, expectations, states.data(), states.shape(0), threads);
      })
      .def_prop_ro("entries", &Backups::entries)
      .def("maximum", [](const Backups& self, SharedBudget budget, In<float, 1> weights, double scale, size_t threads) {
        require(weights.size() == self.diagrams(), "each diagram needs a weight");
        return filled<double>(budget, self.states(), {}, [&](double* out) { self.maximum(weights.data(), scale, out, threads); });
      });
}

}  // namespace fmse
