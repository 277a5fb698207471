// The module, and the bindings of diagrams, circuits and the scanner.
#include "bindings.hpp"

#include <chrono>

#include "counting.hpp"
#include "leaves.hpp"
#include "nearest.hpp"
#include "regression.hpp"
#include "scanner.hpp"
#include "slots.hpp"

using namespace fmse;

namespace {

nb::object from_package(const char* module, const char* name) { return nb::module_::import_(module).attr(name); }

// Signals and the time limit are Python's business. Taking the GIL can mean waiting, so it is done rarely.
void python_checkpoint() {
  if (spare_thread_checkpoint()) return;
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point due;
  if (Clock::now() < due) return;
  nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals()) throw nb::python_error();
  from_package("factored_mse._limits", "checkpoint")();
  due = Clock::now() + std::chrono::milliseconds(50);
}

void translate(const std::exception_ptr& error, void*) {
  auto raise = [](const nb::object& instance) { PyErr_SetObject(instance.type().ptr(), instance.ptr()); };
  try {
    std::rethrow_exception(error);
  } catch (const OutOfMemory&) {
    raise(from_package("factored_mse._limits", "out_of_memory")());
  } catch (const OutOfWork&) {
    raise(from_package("factored_mse._errors", "OutOfWorkError")());
  } catch (const Hopeless& e) {
    raise(from_package("factored_mse._errors", "HopelessError")(e.bytes));
  } catch (const NotFinite&) {
    raise(from_package("factored_mse._errors", "ModelError")("a result is not a finite number: an overflow, or a division by zero"));
  } catch (const ScanError& e) {
    raise(from_package("factored_mse._errors", "ScanError")(e.kind, e.offset, e.found, e.variable));
  }
}

// For Python code that recurses in C, as CUDD does.
nb::object call_with_stack(size_t bytes, const nb::callable& work) {
  if (has_stack(bytes)) return work();
  nb::object result;
  {
    nb::gil_scoped_release no_gil;
    run_on_spare_thread(bytes, [&] {
      nb::gil_scoped_acquire gil;
      result = work();
    });
  }
  return result;
}

void bind_diagrams(nb::module_& m) {
  nb::class_<Budget>(m, "Budget")
      .def(nb::init<size_t>())
      .def_ro("limit", &Budget::limit)
      .def_prop_ro("used", [](const Budget& self) { return self.used.load(); })
      .def("charge", &Budget::charge)
      .def("refund", &Budget::refund);

  nb::class_<Add> add(m, "Add");
  auto binary = [&](const char* name, const char* reflected, Operator op) {
    add.def(name, [op](const Add& f, const Add& g) {
      return diagram(*f.manager, [&] { return f.manager->apply(op, f.id, g.id); }, {f.id, own(*f.manager, g)});
    });
    add.def(name, [op](const Add& f, double g) {
      return diagram(*f.manager, [&] { return f.manager->apply(op, f.id, f.manager->leaf(g)); }, {f.id});
    });
    if (reflected)
      add.def(reflected, [op](const Add& f, double g) {
        return diagram(*f.manager, [&] { return f.manager->apply(op, f.manager->leaf(g), f.id); }, {f.id});
      });
  };
  binary("__add__", "__radd__", Operator::kPlus);
  binary("__sub__", "__rsub__", Operator::kMinus);
  binary("__mul__", "__rmul__", Operator::kTimes);
  binary("__truediv__", "__rtruediv__", Operator::kDivide);
  binary("minimum", nullptr, Operator::kMinimum);
  binary("maximum", nullptr, Operator::kMaximum);
  binary("__or__", nullptr, Operator::kUnion);
  binary("equals", nullptr, Operator::kEqual);
  binary("below", nullptr, Operator::kLess);
  auto abstraction = [&](const char* name, Operator op) {
    add.def(name, [op](const Add& f, Word variable) {
      return diagram(*f.manager, [&] { return f.manager->abstract(op, f.id, f.manager->level_of(variable)); }, {f.id});
    });
  };
  abstraction("sum_over", Operator::kPlus);
  abstraction("min_over", Operator::kMinimum);
  abstraction("max_over", Operator::kMaximum);
  auto listed = [](const Add& f) { return locked(*f.manager, [&] { return list_nodes(*f.manager, {f.id}, false); }, {f.id}); };
  add.attr("__array_ufunc__") = nb::none();  // so that a numpy scalar times a diagram is a diagram
  add.def("__eq__", [](const Add& f, const Add& g) { return f.manager == g.manager && f.id == g.id; }, nb::is_operator())
      .def("__hash__", [](const Add& f) { return f.id; })
      .def("__neg__", [](const Add& f) { return diagram(*f.manager, [&] { return f.manager->apply(Operator::kMinus, kZero, f.id); }); })
      .def_prop_ro("is_zero", [](const Add& f) { return f.id == kZero; })
      .def_prop_ro("is_constant", [](const Add& f) { return is_leaf(f.id); })
      .def("restrict", [](const Add& f, Word variable, Word value) {
        Level level = f.manager->level_of(variable);
        require(value < f.manager->nodes.arity(level), "no such value");
        return diagram(*f.manager, [&] { return f.manager->restrict(f.id, level, value); }, {f.id});
      })
      .def("sum_product", [](const Add& f, const Add& g, Word variable) {
        Manager& manager = *f.manager;
        return diagram(manager, [&] { return manager.sum_product(f.id, own(manager, g), manager.level_of(variable)); });
      })
      .def("leaves", [listed](const Add& f) {
        Listing listing = listed(f);
        std::sort(listing.leaves.begin(), listing.leaves.end());
        return to_array(std::move(listing.leaves));
      })
      .def("support", [listed](const Add& f) {
        std::vector<bool> tested(2 * f.manager->state_variables() + 1);
        for (int32_t variable : listed(f).variables) tested[size_t(variable)] = true;
        std::vector<Word> variables;
        for (Word variable = 0; variable < tested.size(); ++variable)
          if (tested[variable]) variables.push_back(variable);
        return variables;
      })
      .def("size", [](const Add& f) {
        return locked(*f.manager, [&] {
          return size_t(f.manager->sizes.of(f.id, [&] {
            const Listing listing = list_nodes(*f.manager, {f.id}, false);
            return double(listing.variables.size() + listing.leaves.size());
          }));
        });
      })
      .def("total", [](const Add& f) { return locked(*f.manager, [&] { return f.manager->totals.of(f.id, [&] { return total(*f.manager, f.id); }); }); })
      .def("nearest", [](const Add& f, const std::vector<Word>& state, const std::vector<Word>& facts) {
        Manager& manager = *f.manager;
        std::vector<bool> kept(manager.state_variables());
        require(state.size() == kept.size() && all_below(facts, kept.size()), "no such variable");
        for (Word x = 0; x < kept.size(); ++x) require(state[x] < manager.nodes.arity(manager.level_of(x)), "no such value");
        for (Word x : facts) kept[x] = true;
        return diagram(manager, [&] { return nearest(manager, f.id, state, kept); });
      })
      .def("mean", [](const Add& f) { return locked(*f.manager, [&] { return ratio_of_totals(*f.manager, f.id, kOne); }); })
      .def("share_of", [](const Add& f, const Add& g) {
        return locked(*f.manager, [&] { return ratio_of_totals(*f.manager, f.id, own(*f.manager, g)); });
      })
      .def("at", [](const Add& f, const std::vector<int32_t>& assignment) {
        return locked(*f.manager, [&] { return evaluate(*f.manager, f.id, assignment.data(), assignment.size()); }, {kZero});
      })
      .def("at_each", [](const Add& f, In<int32_t, 2> rows) {
        return to_array(locked(*f.manager, [&] {
          Vec<double> values(f.manager->budget, rows.shape(0));
          for (size_t i = 0; i < values.size(); ++i, f.manager->pulse.beat())
            values[i] = evaluate(*f.manager, f.id, rows.data() + i * rows.shape(1), rows.shape(1));
          return values;
        }));
      })
      .def("map_leaves", [](const Add& f, In<double, 1> from, In<double, 1> to) {
        require(from.size() == to.size(), "each leaf needs one image");
        return diagram(*f.manager, [&] { return map_leaves(*f.manager, f.id, from.data(), to.data(), from.size()); });
      })
      .def("fill_blocks", [](const Add& f, In<double, 1> values) {
        return diagram(*f.manager, [&] { return fill_blocks(*f.manager, f.id, values.data(), values.size()); });
      })
      .def("partition", [](const Add& within, const std::vector<Add>& functions) {
        Manager& manager = *within.manager;
        require(!functions.empty(), "a partition needs a function");
        Vec<double> table(manager.budget);
        Add blocks = diagram(manager, [&] { return common_partition(manager, within.id, own(manager, functions), table); });
        size_t count = table.size() / functions.size();
        return std::pair(blocks, to_array(std::move(table), {{count, functions.size()}}));
      })
      .def("single_states", [](const Add& f) {
        Vec<int32_t> parents(f.manager->budget);
        Add blocks = diagram(*f.manager, [&] { return single_states(*f.manager, f.id, parents); });
        return std::pair(blocks, to_array(std::move(parents)));
      })
      .def("states", [](const Add& f) {
        Vec<int32_t> states = locked(*f.manager, [&] { return list_states(*f.manager, f.id); });
        size_t width = f.manager->state_variables(), count = states.size() / width;
        return to_array(std::move(states), {{count, width}});
      })
      .def("draw", [](const Add& f, In<double, 2> uniforms) {
        size_t count = uniforms.shape(0), width = f.manager->state_variables();
        require(uniforms.shape(1) == width, "each variable needs a uniform number");
        return to_array(locked(*f.manager, [&] { return draw_states(*f.manager, f.id, uniforms.data(), count); }), {{count, width}});
      });

  nb::class_<Manager>(m, "Manager")
      .def(nb::new_([](const std::vector<Word>& arities, Word selector_arity, const std::vector<Word>& order,
                       SharedBudget budget, size_t max_cache_slots) {
        require(!arities.empty(), "a manager needs a variable");
        return std::make_shared<Manager>(arities, selector_arity, order, std::move(budget), max_cache_slots);
      }))
      .def("constant", [](Manager& self, double value) { return diagram(self, [&] { return self.leaf(value); }, {kZero}); })
      .def("indicator", [](Manager& self, Word variable, Word value) {
        Level level = self.level_of(variable);
        require(value < self.nodes.arity(level), "no such value");
        return diagram(self, [&] { return self.nodes.indicator(level, value); }, {kZero});
      })
      .def("branch", [](Manager& self, Word variable, const std::vector<Add>& children) {
        Level level = self.level_of(variable);
        require(children.size() == self.nodes.arity(level), "each value needs one child");
        return diagram(self, [&] { return self.branch(level, own(self, children).data()); });
      })
      .def("table", [](Manager& self, const std::vector<Word>& variables, In<double, 1> values) {
        double size = 1;
        for (Word variable : variables) size *= self.nodes.arity(self.level_of(variable));
        require(size == double(values.size()), "each assignment needs one value");
        return diagram(self, [&] { return from_table(self, variables, values.data()); });
      })
      .def("transfer", [](Manager& self, const std::vector<Add>& diagrams, const std::vector<Word>& renaming) {
        if (diagrams.empty()) return std::vector<Add>();
        Manager& source = *diagrams[0].manager;
        nb::gil_scoped_release no_gil;
        std::scoped_lock lock(self.mutex, source.mutex);
        return with_stack(self.stack_needed() + source.stack_needed(), [&] {
          self.collect_if_due();
          Memo copied(self.budget);
          std::vector<Add> copies;
          for (Id f : own(source, diagrams)) copies.push_back(self.hold(self.transfer(source, f, renaming, copied)));
          return copies;
        });
      })
      .def("list_nodes", [](Manager& self, const std::vector<Add>& roots) {
        Listing listing = locked(self, [&] { return list_nodes(self, own(self, roots)); });
        return std::tuple(to_array(std::move(listing.variables)), to_array(std::move(listing.children)),
                          to_array(std::move(listing.leaves)), to_array(std::move(listing.roots)));
      })
      .def("build_nodes", [](Manager& self, In<int32_t, 1> variables, In<int32_t, 1> children, In<double, 1> leaves, In<int32_t, 1> roots) {
        return locked(self, [&] {
          Listing listing(self.budget);
          listing.variables.append(variables.data(), variables.size());
          listing.children.append(children.data(), children.size());
          listing.leaves.append(leaves.data(), leaves.size());
          listing.roots.append(roots.data(), roots.size());
          std::vector<Add> built;
          for (Id f : build_nodes(self, listing)) built.push_back(self.hold(f));
          return built;
        });
      })
      .def("collect", [](Manager& self) { return locked(self, [&] { return self.collect(), self.size(); }); });
}

Rewards checked_rewards(const Circuit& circuit, const In<double, 1>& values, const In<double, 2>& table, const In<int32_t, 1>& kinds) {
  require(values.size() == circuit.inputs() && table.shape(1) == circuit.lanes() && kinds.size() == circuit.cells(), "wrong shape");
  Word largest = 0;
  for (size_t cell = 0, count = kinds.size(); cell < count; ++cell) largest = std::max(largest, Word(kinds.data()[cell]));
  require(largest < table.shape(0), "no such row of rewards");
  return {table.data(), kinds.data()};
}

void bind_circuits(nb::module_& m) {
  nb::class_<Products>(m, "Products")
      .def("__init__", [](Products* self, Manager& manager, std::vector<std::vector<Products::Table>> tables) {
        require(!tables.empty(), "there must be a product");
        for (const auto& lane : tables)
          for (const auto& [variable, table] : lane) {
            own(manager, table);
            require(variable < manager.state_variables(), "no such variable");
          }
        new (self) Products(manager.shared_from_this(), std::move(tables));
      })
      .def("successors", [](Products& self, size_t lane, const Add& set) {
        return diagram(*self.manager, [&] { return self.successors(lane, own(*self.manager, set)); });
      });

  nb::class_<Regressor>(m, "Regressor")
      .def(nb::init<Products&>(), nb::keep_alive<1, 2>())
      .def_rw("most_bytes", &Regressor::most_bytes)
      .def("regress", [](Regressor& self, const Add& partition, size_t blocks, std::optional<In<bool, 2>> wanted, bool single, double most_steps, size_t threads) {
        Manager& manager = *self.products.manager;
        require(!wanted || (wanted->shape(0) == blocks && wanted->shape(1) == self.products.size()), "wrong shape");
        std::optional<Regression> result;
        Add cells = diagram(manager, [&] {
          return result.emplace(self.regress(own(manager, partition), blocks, wanted ? wanted->data() : nullptr, single, size_t(most_steps), threads)).cells;
        });
        return std::tuple(cells, to_array(std::move(result->cell_blocks)), std::move(result->circuit), result->work, result->steps);
      }, nb::arg("partition"), nb::arg("blocks"), nb::arg("wanted").none(), nb::arg("single"), nb::arg("most_steps"), nb::arg("threads"));

  nb::class_<Circuit>(m, "Circuit")
      .def_prop_ro("inputs", &Circuit::inputs)
      .def_prop_ro("terms", &Circuit::terms)
      .def_prop_ro("depth", &Circuit::depth)
      .def("maximum", [](const Circuit& self, In<double, 2> table, In<int32_t, 1> kinds, double discount, In<double, 1> values, size_t threads) {
        Rewards rewards = checked_rewards(self, values, table, kinds);
        return filled<double>(self.budget(), self.cells(), {}, [&](double* out) { self.maximum(values.data(), rewards, discount, out, threads); });
      })
      .def("greedy", [](const Circuit& self, In<double, 2> table, In<int32_t, 1> kinds, double discount, In<double, 1> values, double tolerance, size_t threads) {
        Rewards rewards = checked_rewards(self, values, table, kinds);
        Vec<int32_t> chosen(self.budget(), self.cells());
        auto best = filled<double>(self.budget(), self.cells(), {}, [&](double* out) {
          self.greedy(values.data(), rewards, discount, tolerance, out, chosen.data(), threads);
        });
        return std::pair(best, to_array(std::move(chosen)));
      })
      .def("affine", [](const Circuit& self, In<double, 2> immediate, double discount, In<double, 2> values, size_t threads) {
        size_t columns = values.shape(1), rows = self.cells() * self.lanes();
        require(values.shape(0) == self.inputs() && immediate.shape(0) == rows && immediate.shape(1) == columns, "wrong shape");
        return filled<double>(self.budget(), rows, columns, [&](double* out) {
          self.affine(values.data(), columns, immediate.data(), discount, out, threads);
        });
      })
      .def("spread", [](const Circuit& self, In<double, 1> weights) {
        require(weights.size() == self.cells() * self.lanes(), "wrong shape");
        return filled<double>(self.budget(), self.inputs(), {}, [&](double* out) { self.spread(weights.data(), out); });
      })
      .def("cell_outputs", [](const Circuit& self, size_t cell, In<double, 2> values) {
        require(cell < self.cells() && values.shape(0) == self.inputs(), "wrong shape");
        return filled<double>(self.budget(), self.lanes(), values.shape(1), [&](double* out) {
          self.cell_outputs(cell, values.data(), values.shape(1), out);
        });
      })
      .def("reached_from", [](const Circuit& self, In<int32_t, 1> seeds) {
        require(self.lanes() == 1 && self.cells() == self.inputs(), "each input needs one output");
        require(std::all_of(seeds.data(), seeds.data() + seeds.size(), [&](int32_t seed) { return Word(seed) < self.inputs(); }), "no such input");
        Vec<int32_t> reached(self.budget());
        std::optional<Circuit> part;
        {
          nb::gil_scoped_release no_gil;
          part.emplace(self.reached_from(seeds.data(), seeds.size(), reached));
        }
        return std::pair(std::move(*part), to_array(std::move(reached)));
      })
      .def("equations", [](const Circuit& self) {
        Rows rows = self.equations();
        return std::tuple(to_array(std::move(rows.weights)), to_array(std::move(rows.sources)), to_array(std::move(rows.ends)));
      })
      .def("mix", [](const Circuit& self, In<int64_t, 2> picks, In<double, 2> weights) {
        require(picks.shape(0) == weights.shape(0) && picks.shape(1) == weights.shape(1), "wrong shape");
        uint64_t outputs = self.cells() * self.lanes();
        require(std::all_of(picks.data(), picks.data() + picks.size(), [&](int64_t pick) { return uint64_t(pick) < outputs; }), "no such output");
        nb::gil_scoped_release no_gil;
        return self.mix(picks.data(), weights.data(), picks.shape(0), picks.shape(1));
      });
}

void bind_scanner(nb::module_& m) {
  auto declared = [](Scanner& self) -> Manager& {
    require(bool(self.manager), "declare the variables first");
    return *self.manager;
  };
  nb::class_<Scanner>(m, "Scanner")
      .def(nb::init<std::string_view, size_t>(), nb::keep_alive<1, 2>())
      .def("peek", &Scanner::peek)
      .def("take", &Scanner::take)
      .def("offset", &Scanner::offset)
      .def("seek", &Scanner::seek)
      .def("skip_to", &Scanner::skip_to, nb::call_guard<nb::gil_scoped_release>())
      .def("unbalanced", &Scanner::unbalanced, nb::call_guard<nb::gil_scoped_release>())
      .def("declare", [](Scanner& self, Manager& manager, std::vector<Scanner::Variable> variables, bool boolean) {
        require(!self.manager && variables.size() == manager.state_variables(), "declare each variable once");
        self.declare(manager.shared_from_this(), std::move(variables), boolean);
      })
      .def("define", [declared](Scanner& self, const std::string& name, const Add& f) {
        own(declared(self), f);
        self.define(name, f);
      })
      .def("define_observation", [declared](Scanner& self, const std::string& name) {
        declared(self);
        self.define_observation(name);
      })
      .def("diagram", [declared](Scanner& self, int vector_variable) {
        return diagram(declared(self), [&] { return self.diagram(vector_variable); });
      })
      .def_ro("missing_branches", &Scanner::missing_branches)
      .def_ro("first_missing_branch", &Scanner::first_missing_branch);
}

}  // namespace

NB_MODULE(_kernel, m) {
  nb::set_leak_warnings(false);  // objects that a user's globals hold at exit are no fault
  checkpoint = python_checkpoint;
  nb::register_exception_translator(translate);
  m.def("with_stack", call_with_stack);
  bind_diagrams(m);
  bind_circuits(m);
  bind_beliefs(m);
  bind_dense(m);
  bind_forest(m);
  bind_fitting(m);
  bind_listed(m);
  bind_scanner(m);
}
