// The bindings of listed states and their moves. They check every index that the loops will trust.
#include "bindings.hpp"
#include "graph.hpp"
#include "ranking.hpp"
#include "relaxation.hpp"
#include "search.hpp"
#include "tally.hpp"

namespace fmse {
namespace {

using Numbers = In<int32_t, 1>;
using GivenAction = std::tuple<Add, std::vector<Add>, std::vector<std::pair<Word, Add>>>;

std::vector<Action> checked_actions(const Manager& manager, const std::vector<GivenAction>& given) {
  require(given.size() <= UINT16_MAX, "too many actions");
  std::vector<Action> actions;
  for (const auto& [where, costs, tables] : given) {
    Action& action = actions.emplace_back(Action{own(manager, where), own(manager, costs), {}});
    manager.require_current(action.where);
    for (Id term : action.costs) manager.require_current(term);
    for (const auto& [variable, table] : tables) {
      require(variable < manager.state_variables() && manager.nodes.level(own(manager, table)) > 0, "not a table");
      action.tables.emplace_back(manager.level_of(variable), table.id);
    }
  }
  return actions;
}

// Returns the number of rows.
size_t checked_square(Numbers ends, Numbers targets) {
  require(ends.size() && ends(0) == 0 && std::is_sorted(ends.data(), ends.data() + ends.size()), "wrong rows");
  require(size_t(ends(ends.size() - 1)) == targets.size() && all_below(targets, ends.size() - 1), "wrong shape");
  return ends.size() - 1;
}

auto as_matrix(Moves& moves) {
  return std::tuple(to_array(std::move(moves.probabilities)), to_array(std::move(moves.targets)), to_array(std::move(moves.ends)));
}

void bind_search(nb::module_& m) {
  nb::class_<Search>(m, "Search")
      .def("__init__", [](Search* self, const Add& start, const std::vector<GivenAction>& given) {
        std::vector<Add> held;
        for (const auto& [where, costs, tables] : given) {
          held.push_back(where);
          for (const auto& table : tables) held.push_back(table.second);
        }
        locked(*start.manager, [&] { return new (self) Search(start, checked_actions(*start.manager, given), held); });
      })
      .def_prop_ro("size", &Search::size)
      .def("close", [](Search& self, double outcomes) { return locked(*self.manager, [&] { return self.close(outcomes); }); })
      .def("moves", [](Search& self, Numbers states, Numbers actions, double outcomes) {
        require(states.size() == actions.size() && all_below(states, self.size()) && all_below(actions, self.actions()), "no such choice");
        auto moves = locked(*self.manager, [&] { return self.moves(states.data(), actions.data(), states.size(), outcomes); });
        return moves ? std::optional(as_matrix(*moves)) : std::nullopt;
      })
      .def("states", [](const Search& self, size_t first) {
        require(first <= self.size(), "no such state");
        return to_array(self.states(first), {{self.size() - first, self.manager->state_variables()}});
      })
      .def("diagram", [](const Search& self) {
        Vec<int32_t> ranks(self.manager->budget);
        const Add set = diagram(*self.manager, [&] { return self.diagram(ranks); });
        return std::pair(set, to_array(std::move(ranks)));
      });
}

Tallier::Choices checked_choices(const Tallier& tallier, const std::vector<Word>& chosen, const std::optional<Numbers>& blocks,
                                 const In<uint16_t, 2>& actions, const std::optional<In<double, 2>>& probabilities) {
  require(actions.shape(0) == (blocks ? blocks->size() : tallier.blocks) && (!probabilities || probabilities->size() == actions.size()), "wrong shape");
  require((!blocks || all_below(*blocks, tallier.blocks)) && all_below(actions, tallier.actions), "no such choice");
  require(all_below(chosen, tallier.components), "no such component");
  return {blocks ? blocks->data() : nullptr, actions.data(), probabilities ? probabilities->data() : nullptr, actions.shape(0), actions.shape(1)};
}

void bind_tallier(nb::module_& m) {
  using namespace nb::literals;
  using Table = In<int32_t, 2>;
  using Chances = std::optional<In<double, 2>>;
  nb::class_<Tallier>(m, "Tallier")
      .def("__init__", [](Tallier* self, SharedBudget budget, Table classes, Table columns, Table offsets, Numbers scenarios, size_t size) {
        require(columns.shape(0) && columns.shape(0) == offsets.shape(0) && columns.shape(1) == offsets.shape(1), "wrong shape");
        require(all_below(columns, classes.shape(1)) && all_below(scenarios, size), "no such scenario");
        std::vector<size_t> counts(classes.shape(1));
        for (size_t b = 0; b < classes.shape(0); ++b)
          for (size_t g = 0; g < counts.size(); ++g) counts[g] = std::max(counts[g], size_t{Word(classes.data()[b * counts.size() + g])} + 1);
        for (size_t i = 0; i < columns.size(); ++i) require(Word(offsets.data()[i]) + counts[size_t(columns.data()[i])] <= scenarios.size(), "no such class");
        new (self) Tallier{budget, classes.data(), columns.data(), offsets.data(), scenarios.data(),
                           counts, classes.shape(0), columns.shape(0), columns.shape(1), size};
      }, "budget"_a, "classes"_a.noconvert(), "columns"_a.noconvert(), "offsets"_a.noconvert(), "scenarios"_a.noconvert(), "size"_a,
      nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>(), nb::keep_alive<1, 5>(), nb::keep_alive<1, 6>())
      .def("total", [](const Tallier& self, const std::vector<Word>& chosen, std::optional<Numbers> blocks, In<uint16_t, 2> actions,
                       Chances probabilities, In<double, 2> weights, size_t threads) {
        const auto choices = checked_choices(self, chosen, blocks, actions, probabilities);
        require(weights.shape(0) == self.blocks, "wrong shape");
        return filled<double>(self.budget, self.size, weights.shape(1), [&](double* out) { self.total(chosen, choices, weights.data(), weights.shape(1), threads, out); });
      }, "components"_a, "blocks"_a.none(), "actions"_a, "probabilities"_a.none(), "weights"_a, "threads"_a)
      .def("add", [](const Tallier& self, const std::vector<Word>& chosen, std::optional<Numbers> blocks, In<uint16_t, 2> actions,
                     Chances probabilities, Numbers into, In<double, 1> amounts, size_t threads) {
        const auto choices = checked_choices(self, chosen, blocks, actions, probabilities);
        require(self.size && into.size() == self.size && amounts.size() == self.size, "wrong shape");
        const size_t columns = size_t(std::max(*std::max_element(into.data(), into.data() + into.size()), -1)) + 1;
        return filled<double>(self.budget, choices.count, columns, [&](double* out) { self.add(chosen, choices, into.data(), amounts.data(), columns, threads, out); });
      }, "components"_a, "blocks"_a.none(), "actions"_a, "probabilities"_a.none(), "into"_a, "amounts"_a, "threads"_a);
}

}  // namespace

void bind_listed(nb::module_& m) {
  bind_search(m);
  bind_tallier(m);

  m.def("reachable", [](SharedBudget budget, Numbers ends, Numbers targets, Numbers seeds) {
    const size_t size = checked_square(ends, targets);
    require(all_below(seeds, size), "no such node");
    return filled<bool>(budget, size, {}, [&](bool* marked) {
      std::fill_n(marked, size, false);
      for (size_t i = 0; i < seeds.size(); ++i) marked[seeds(i)] = true;
      mark_reachable(budget, size, ends.data(), targets.data(), marked);
    });
  });

  nb::class_<Relaxation>(m, "Relaxation")
      .def("__init__", [](Relaxation* self, SharedBudget budget, Numbers ends, Numbers targets, In<double, 1> probabilities, double discount) {
        const size_t size = checked_square(ends, targets);
        require(targets.size() == probabilities.size(), "wrong shape");
        nb::gil_scoped_release no_gil;
        new (self) Relaxation(budget, size, ends.data(), targets.data(), probabilities.data(), discount);
      })
      .def("sweep", [](const Relaxation& self, In<double, 2> b, In<double, 2> x) {
        require(b.shape(0) == self.size() && x.shape(0) == self.size() && b.shape(1) == x.shape(1), "wrong shape");
        return filled<double>(self.budget(), self.size(), x.shape(1), [&](double* out) {
          std::copy_n(x.data(), x.size(), out);
          self.sweep(b.data(), x.shape(1), out);
        });
      });

  nb::class_<Ranking>(m, "Ranking")
      .def("__init__", [](Ranking* self, const Add& set) { locked(*set.manager, [&] { return new (self) Ranking(set); }); })
      .def_prop_ro("size", &Ranking::size)
      .def("number", [](const Ranking& self, const std::vector<int32_t>& state) {
        require(state.size() >= self.set.manager->state_variables(), "wrong shape");
        return self.number(state.data());
      })
      .def("numbers", [](const Ranking& self, In<int32_t, 2> states) {
        require(states.shape(1) == self.set.manager->state_variables(), "wrong shape");
        return filled<int32_t>(self.set.manager->budget, states.shape(0), {}, [&](int32_t* out) {
          for (size_t i = 0; i < states.shape(0); ++i) out[i] = int32_t(self.number(states.data() + i * states.shape(1)));
        });
      })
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
        std::vector<size_t> rows;
        Moves moves = locked(manager, [&] { return self.moves(checked_actions(manager, given), threads, rows); });
        return std::tuple(rows, to_array(std::move(moves.sources)), to_array(std::move(moves.rewards)), as_matrix(moves));
      });

  using namespace nb::literals;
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
      .def("expect", [](const Graph& self, In<double, 1> values, In<double, 1> added, double own, size_t threads) {
        require(values.size() == self.nodes && added.size() == self.rows, "wrong shape");
        return filled<double>(self.budget(), self.rows, {}, [&](double* out) { self.expect(values.data(), added.data(), own, threads, out); });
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
