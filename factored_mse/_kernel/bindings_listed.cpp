// The bindings of listed states and their moves. They check every index that the loops will trust.
#include "bindings.hpp"
#include "graph.hpp"
#include "ranking.hpp"

namespace fmse {

void bind_listed(nb::module_& m) {
  using GivenAction = std::tuple<Add, Add, std::vector<std::pair<Word, Add>>>;
  nb::class_<Ranking>(m, "Ranking")
      .def("__init__", [](Ranking* self, const Add& set) { locked(*set.manager, [&] { return new (self) Ranking(set); }); })
      .def_prop_ro("size", &Ranking::size)
      .def("number", &Ranking::number)
      .def("tabulate", [](const Ranking& self, const Add& f) {
        Manager& manager = *self.set.manager;
        return to_array(locked(manager, [&, id = own(manager, f)] {
          Vec<double> values(manager.budget, self.size());
          self.tabulate(id, values.data());
          return values;
        }));
      })
      .def("diagram", [](const Ranking& self, In<double, 1> values) {
        require(values.size() == self.size(), "wrong shape");
        return diagram(*self.set.manager, [&] { return self.diagram(values.data()); });
      })
      .def("moves", [](const Ranking& self, const std::vector<GivenAction>& given, size_t threads) {
        Manager& manager = *self.set.manager;
        std::vector<Action> actions;
        for (const auto& [where, reward, tables] : given) {
          actions.push_back({own(manager, where), own(manager, reward), {}});
          for (const auto& [variable, table] : tables) {
            require(variable < manager.state_variables() && manager.nodes.level(own(manager, table)) > 0, "not a table");
            actions.back().tables.emplace_back(variable, table.id);
          }
        }
        Moves moves = locked(manager, [&] { return self.moves(actions, threads); });
        return std::tuple(moves.rows, to_array(std::move(moves.sources)), to_array(std::move(moves.rewards)),
                          to_array(std::move(moves.probabilities)), to_array(std::move(moves.targets)), to_array(std::move(moves.ends)));
      });

  using namespace nb::literals;
  using Numbers = In<int32_t, 1>;
  nb::class_<Graph>(m, "Graph")
      .def("__init__", [](Graph* self, SharedBudget budget, size_t nodes, Numbers owners, Numbers ends, Numbers targets, In<double, 1> probabilities) {
        require(ends.size() == owners.size() + 1 && ends(0) == 0 && std::is_sorted(ends.data(), ends.data() + ends.size()), "wrong rows");
        require(size_t(ends(owners.size())) == targets.size() && targets.size() == probabilities.size(), "wrong shape");
        require(all_below(owners, nodes) && all_below(targets, nodes), "no such node");
        nb::gil_scoped_release no_gil;
        new (self) Graph(budget, nodes, owners.size(), owners.data(), ends.data(), targets.data(), probabilities.data());
      }, "budget"_a, "nodes"_a, "owners"_a.noconvert(), "ends"_a.noconvert(), "targets"_a.noconvert(), "probabilities"_a.noconvert(),
      nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>(), nb::keep_alive<1, 6>(), nb::keep_alive<1, 7>())
      .def("attract", [](const Graph& self, In<bool, 1> usable, In<bool, 1> seeds, bool every) {
        require(usable.size() == self.rows && seeds.size() == self.nodes, "wrong shape");
        Vec<int32_t> joined(self.budget()), via(self.budget());
        {
          nb::gil_scoped_release no_gil;
          self.attract(usable.data(), seeds.data(), every, joined, via);
        }
        return std::pair(to_array(std::move(joined)), to_array(std::move(via)));
      })
      .def("components", [](const Graph& self, In<bool, 1> usable) {
        require(usable.size() == self.rows, "wrong shape");
        return filled<int32_t>(self.budget(), self.nodes, {}, [&](int32_t* out) { self.components(usable.data(), out); });
      })
      .def("sweep", [](const Graph& self, Numbers order, In<bool, 1> usable, In<double, 1> rewards, In<double, 1> values, size_t sweeps) {
        require(usable.size() == self.rows && rewards.size() == self.rows, "wrong shape");
        require(values.size() == self.nodes && order.size() <= self.nodes && all_below(order, self.nodes), "no such node");
        return filled<double>(self.budget(), self.nodes, {}, [&](double* out) {
          std::copy_n(values.data(), self.nodes, out);
          self.sweep(order.data(), order.size(), usable.data(), rewards.data(), out, sweeps);
        });
      });
}

}  // namespace fmse
