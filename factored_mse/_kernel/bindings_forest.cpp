#include "bindings.hpp"
#include "forest.hpp"

namespace fmse {

void bind_forest(nb::module_& m) {
  nb::class_<Forest>(m, "Forest")
      .def("__init__", [](Forest* self, std::vector<int32_t> arities, In<int32_t, 1> variables, In<int32_t, 1> children,
                          In<double, 1> leaves, In<int32_t, 1> roots, size_t width) {
        new (self) Forest(std::move(arities), copied(variables), copied(children), copied(leaves), copied(roots), width);
      })
      .def("add_up", [](const Forest& forest, SharedBudget budget, In<int32_t, 2> rows, In<int32_t, 1> kinds,
                        In<int32_t, 1> into, size_t sums) {
        require(kinds.size() == rows.shape(0) && into.size() == forest.width(), "the shapes do not match");
        return filled<double>(budget, rows.shape(0), sums, [&](double* out) {
          forest.add_up(rows.data(), rows.shape(0), rows.shape(1), kinds.data(), into.data(), sums, out);
        });
      })
      .def("draw", [](const Forest& forest, SharedBudget budget, In<int32_t, 2> rows, In<int32_t, 1> actions,
                      In<int32_t, 2> orders, In<uint64_t, 1> keys, uint64_t first) {
        const size_t count = rows.shape(0), n = forest.variables();
        require(rows.shape(1) == n && actions.size() == count && keys.size() == count, "the shapes do not match");
        require(orders.shape(0) == forest.kinds() && orders.shape(1) == n, "each action needs an order");
        return filled<int32_t>(budget, count, n, [&](int32_t* out) {
          forest.draw(rows.data(), count, actions.data(), orders.data(), keys.data(), first, out);
        });
      });
  m.def("uniforms", [](SharedBudget budget, In<uint64_t, 1> keys, uint64_t place) {
    return filled<double>(budget, keys.size(), {}, [&](double* out) {
      for (size_t i = 0; i < keys.size(); ++i) out[i] = uniform(keys.data()[i], place);
    });
  });
}

}  // namespace fmse
