#include "bindings.hpp"
#include "controller.hpp"
#include "trials.hpp"

namespace fmse {
namespace {

using Numbers = In<int32_t, 1>;
using Reals = In<double, 1>;
template <size_t kAxes>
using InOut = nb::ndarray<double, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;
using GivenRows = std::tuple<Reals, Numbers, Numbers>;
// A stage, and some of its states with their weights.
using GivenBelief = std::tuple<size_t, Numbers, Reals>;
using GivenStart = std::tuple<GivenBelief, int, double, double>;

constexpr double kWitness = 0.3;  // the weight of a vector's own belief, beside those of a census

// It keeps the arrays that it points into.
struct HeldPomdp : Pomdp {
  In<double, 2> held_rewards;
  std::vector<Numbers> numbers;
  std::vector<Reals> reals;

  const int32_t* held(const Numbers& array) { return numbers.emplace_back(array).data(); }

  SparseRows held(const GivenRows& given, size_t width) {
    const auto& [weights, columns, ends] = given;
    require(ends.size() > 1 && ends(0) == 0 && size_t(ends(ends.size() - 1)) == columns.size() && columns.size() == weights.size(), "wrong rows");
    require(std::adjacent_find(ends.data(), ends.data() + ends.size(), std::greater_equal<>()) == ends.data() + ends.size(), "a row is empty");
    require(all_below(columns, width), "no such column");
    return {held(ends), held(columns), reals.emplace_back(weights).data(), ends.size() - 1};
  }
};

std::pair<size_t, Weights> checked(const Pomdp& pomdp, const GivenBelief& given) {
  const auto& [stage, states, weights] = given;
  require(stage < pomdp.stages() && !pomdp.is_last(stage), "no such stage");
  require(states.size() && states.size() == weights.size() && all_below(states, pomdp.size(stage)), "no such state");
  Weights belief;
  for (size_t i = 0; i < states.size(); ++i) require(weights(i) > 0, "a weight is not positive"), belief.push_back({Word(states(i)), weights(i)});
  return {stage, std::move(belief)};
}

std::vector<Trials::Start> checked(const Trials& trials, const std::vector<GivenStart>& given) {
  require(given.size() && std::all_of(trials.candidates.begin(), trials.candidates.end(), [](const Candidates& own) { return own.actions.size(); }), "no start");
  std::vector<Trials::Start> starts;
  for (const auto& [place, action, weight, gap] : given) {
    auto [stage, belief] = checked(trials.pomdp, place);
    require(weight > 0 && (action < 0 || (size_t(action) < trials.pomdp.actions && trials.pomdp.move(stage, size_t(action)).arrivals)), "no such start");
    trim(belief), starts.push_back({stage, std::move(belief), action, weight, gap});
  }
  return starts;
}

size_t blocks_of(const Pomdp& pomdp, const Numbers& stages) {
  require(all_below(stages, pomdp.stages()), "no such stage");
  size_t blocks = 0;
  for (size_t i = 0; i < stages.size(); ++i) blocks += pomdp.size(size_t(stages(i)));
  return blocks;
}

template <class T>
Out<T> copy_of(const SharedBudget& budget, const std::vector<T>& items) {
  return filled<T>(budget, items.size(), {}, [&](T* out) { std::copy(items.begin(), items.end(), out); });
}

auto as_arrays(const SharedBudget& budget, const Weights& weights) {
  Vec<int32_t> places(budget);
  Vec<double> amounts(budget);
  for (const Weight& each : weights) places.push(int32_t(each.at)), amounts.push(each.weight);
  return std::pair(to_array(std::move(places)), to_array(std::move(amounts)));
}

void bind_pomdp(nb::module_& m) {
  nb::class_<HeldPomdp>(m, "Pomdp")
      .def("__init__", [](HeldPomdp* self, SharedBudget budget, std::vector<size_t> first, In<double, 2> rewards, double discount, size_t levels) {
        require(first.size() > 1 && !first[0] && first.back() == rewards.shape(1) && rewards.shape(0) && levels, "wrong shape");
        require(std::adjacent_find(first.begin(), first.end(), std::greater_equal<>()) == first.end(), "a class is empty");
        const size_t actions = rewards.shape(0), moves = (first.size() - 1) * actions;
        new (self) HeldPomdp{{budget, std::move(first), actions, levels, discount, rewards.data(), std::vector<PomdpMove>(moves)}, rewards, {}, {}};
      })
      .def_prop_ro("most_outcomes", [](const HeldPomdp& self) { return self.most_outcomes; })
      .def("add_move", [](HeldPomdp& self, size_t own_class, size_t action, Numbers row, GivenRows transition, Numbers state, Numbers kind, GivenRows emission, Numbers next_class) {
        require(own_class < self.classes() && action < self.actions && state.size() == kind.size() && all_below(next_class, self.classes()), "no such move");
        const PomdpMove move{self.held(transition, state.size()), self.held(emission, next_class.size()), self.held(row), self.held(state), self.held(kind), self.held(next_class), state.size(), next_class.size()};
        require(row.size() == self.size(own_class) && all_below(row, move.transition.rows) && all_below(kind, move.emission.rows), "wrong shape");
        std::vector<size_t> sizes;
        for (size_t k = 0; k < move.emission.rows; ++k) {
          sizes.push_back(self.size(move.class_of_kind(k)));
          for (int32_t i = move.emission.ends[k]; i < move.emission.ends[k + 1]; ++i) require(Word(next_class(size_t(move.emission.columns[i]))) == move.class_of_kind(k), "a kind has two classes");
        }
        for (size_t j = 0; j < move.arrivals; ++j) require(size_t(state(j)) < sizes[size_t(kind(j))], "no such state");
        self.moves[own_class * self.actions + action] = move, self.most_outcomes = std::max(self.most_outcomes, move.outcomes);
      })
      .def("outcomes", [](const HeldPomdp& self, GivenBelief place, size_t action) {
        const auto [stage, belief] = checked(self, place);
        require(action < self.actions && self.move(stage, action).arrivals, "no such move");
        Prediction next;
        Weights chances;
        next.make(self.move(stage, action), belief);
        for (const auto& outcome : next.outcomes) chances.push_back({outcome.number, outcome.chance});
        return as_arrays(self.budget, chances);
      })
      .def("joint", [](const HeldPomdp& self, GivenBelief place, size_t action, Word number) {
        const auto [stage, belief] = checked(self, place);
        require(action < self.actions && self.move(stage, action).arrivals, "no such move");
        Prediction next;
        Weights joint;
        next.make(self.move(stage, action), belief);
        for (const auto& outcome : next.outcomes)
          if (outcome.number == number) next.joint(outcome, joint);
        return as_arrays(self.budget, joint);
      });
}

void bind_ceiling(nb::module_& m) {
  nb::class_<Ceiling>(m, "Ceiling")
      .def("__init__", [](Ceiling* self, const HeldPomdp& pomdp, In<double, 3> q) {
        require(q.shape(0) == pomdp.levels && q.shape(1) == pomdp.states() && q.shape(2) == pomdp.actions, "wrong shape");
        new (self) Ceiling(pomdp, q.data());
      }, nb::keep_alive<1, 2>())
      .def("tighten", [](Ceiling& self, double work) {
        nb::gil_scoped_release no_gil;
        double left = work;
        const double fall = self.tighten(left);
        return std::pair(fall, work - left);
      })
      .def("q", [](const Ceiling& self, GivenBelief place) {
        const auto given = checked(self.pomdp, place);
        return filled<double>(self.pomdp.budget, self.pomdp.actions, {}, [&](double* q) {
          CeilingReader reader(self);
          Prediction next;
          const std::vector<double> informed = reader.informed(given.first, given.second);
          for (size_t a = 0; a < self.pomdp.actions; ++a, poll())
            q[a] = self.pomdp.move(given.first, a).arrivals ? std::min(informed[a], reader.q(given.first, a, given.second, next)) : -HUGE_VAL;
        });
      })
      .def("table", [](const Ceiling& self) { return to_array(Vec<double>(self.table())); })
      .def("points", [](const Ceiling& self) {
        std::vector<int32_t> stages, ends{0};
        std::vector<double> values;
        Weights weights;
        for (size_t stage = 0; stage < self.points.size(); ++stage)
          for (size_t i = 0; i < self.points[stage].points.size(); ++i) {
            for (const Weight& each : self.points[stage].belief(i)) weights.push_back(each);
            stages.push_back(int32_t(stage)), values.push_back(self.points[stage].points[i].value), ends.push_back(int32_t(weights.size()));
          }
        const SharedBudget& budget = self.pomdp.budget;
        auto [states, chances] = as_arrays(budget, weights);
        return std::tuple(copy_of(budget, stages), copy_of(budget, values), copy_of(budget, ends), states, chances);
      })
      .def("add_point", [](Ceiling& self, GivenBelief place, double value) {
        const auto [stage, belief] = checked(self.pomdp, place);
        self.points[stage].add(belief, value, CeilingReader(self).informed(stage, belief));
      });
}

void bind_trials(nb::module_& m) {
  nb::class_<Trials>(m, "Trials")
      .def(nb::init<Ceiling&>(), nb::keep_alive<1, 2>())
      .def("add", [](Trials& self, Numbers stages, Numbers actions, Reals values, Reals witnesses) {
        require(blocks_of(self.pomdp, stages) == values.size() && values.size() == witnesses.size() && stages.size() == actions.size(), "wrong shape");
        for (size_t i = 0, first = 0; i < stages.size(); first += self.pomdp.size(size_t(stages(i++)))) {
          const size_t stage = size_t(stages(i)), action = size_t(actions(i));
          require(action < self.pomdp.actions && (self.pomdp.is_last(stage) || self.pomdp.move(stage, action).arrivals), "no such move");
          self.candidates[stage].add(values.data() + first, Word(action), trimmed(witnesses.data() + first, self.pomdp.size(stage)));
        }
      })
      .def("counts", [](const Trials& self) {
        std::vector<int32_t> counts;
        for (const Candidates& own : self.candidates) counts.push_back(int32_t(own.actions.size()));
        return copy_of(self.pomdp.budget, counts);
      })
      .def("round", [](Trials& self, const std::vector<GivenStart>& given, double work, double straying, double slack, size_t length, size_t threads) {
        const auto starts = checked(self, given);
        nb::gil_scoped_release no_gil;
        return self.round(starts, {work / Trials::kTasks, straying, slack, length}, threads);
      })
      .def("q", [](Trials& self, GivenBelief place) {
        const auto start = checked(self, {GivenStart{place, -1, 1, 0}})[0];
        return copy_of(self.pomdp.budget, self.q(start.stage, start.belief));
      })
      .def("census", [](Trials& self, const std::vector<GivenStart>& given, double work, double straying, size_t length, size_t threads) {
        const auto starts = checked(self, given);
        require(length > 0, "a run needs a step");
        std::vector<double> visits;
        std::vector<int32_t> actions;
        {
          nb::gil_scoped_release no_gil;
          self.census(starts, {work / Trials::kTasks, straying, 0, length}, threads);
        }
        for (size_t stage = 0; stage < self.visits.size(); ++stage)
          for (size_t i = 0; i < self.visits[stage].size(); ++i) {
            actions.push_back(int32_t(self.candidates[stage].actions[i])), visits.push_back(0);
            for (const Weight& each : self.visits[stage][i]) visits.back() += each.weight;
          }
        return std::pair(copy_of(self.pomdp.budget, actions), copy_of(self.pomdp.budget, visits));
      })
      .def("earnings", [](const Trials& self, size_t stage, Numbers numbers, size_t threads) {
        require(stage < self.visits.size() && all_below(numbers, self.visits[stage].size()) && threads, "no such vector");
        return filled<double>(self.pomdp.budget, numbers.size(), numbers.size(), [&](double* out) { self.earnings(stage, numbers.data(), numbers.size(), out, threads); });
      })
      .def("vectors", [](const Trials& self, Numbers stages, Numbers numbers, Numbers counted, Numbers nodes) {
        const size_t blocks = blocks_of(self.pomdp, stages);
        require(stages.size() == numbers.size() && counted.size() == nodes.size() && all_below(nodes, stages.size()) && self.visits.size(), "wrong shape");
        Vec<double> values(self.pomdp.budget, blocks), weights(self.pomdp.budget, blocks);
        std::vector<size_t> first{0};
        for (size_t i = 0; i < stages.size(); ++i) {
          const Candidates& own = self.candidates[size_t(stages(i))];
          require(size_t(numbers(i)) < own.actions.size(), "no such vector");
          std::copy_n(own.alphas.row(size_t(numbers(i))), own.alphas.states, &values[first[i]]);
          for (const Weight& each : own.witnesses[size_t(numbers(i))]) weights[first[i] + each.at] = kWitness * each.weight;
          first.push_back(first[i] + own.alphas.states);
        }
        for (size_t i = 0; i < counted.size(); ++i) {
          const auto& visits = self.visits[size_t(stages(size_t(nodes(i))))];
          require(size_t(counted(i)) < visits.size(), "no such vector");
          for (const Weight& each : visits[size_t(counted(i))]) weights[first[size_t(nodes(i))] + each.at] += each.weight;
        }
        return std::pair(to_array(std::move(values)), to_array(std::move(weights)));
      });
}

void bind_controller(nb::module_& m) {
  nb::class_<Controller>(m, "Controller")
      .def("__init__", [](Controller* self, const HeldPomdp& pomdp, Numbers stages, Numbers actions, In<int32_t, 2> successors) {
        require(blocks_of(pomdp, stages) && stages.size() == actions.size() && all_below(actions, pomdp.actions), "no such node");
        require(successors.shape(0) == stages.size() && successors.shape(1) == pomdp.most_outcomes, "wrong shape");
        new (self) Controller(pomdp, stages.size(), stages.data(), actions.data(), successors.data());
      }, nb::keep_alive<1, 2>())
      .def_prop_ro("work", &Controller::work)
      .def_prop_ro("depth", &Controller::depth)
      .def("affine", [](const Controller& self, In<double, 2> immediate, double discount, In<double, 2> values, size_t threads) {
        require(values.shape(0) == self.blocks() && immediate.shape(0) == self.blocks() && immediate.shape(1) == values.shape(1) && threads, "wrong shape");
        return filled<double>(self.pomdp.budget, self.blocks(), values.shape(1), [&](double* out) {
          self.affine(values.data(), values.shape(1), immediate.data(), discount, out, threads);
        });
      })
      .def("sweep", [](const Controller& self, In<double, 2> immediate, double discount, InOut<2> values, size_t threads) {
        require(values.shape(0) == self.blocks() && immediate.shape(0) == self.blocks() && immediate.shape(1) == values.shape(1) && threads, "wrong shape");
        nb::gil_scoped_release no_gil;
        return self.affine(values.data(), values.shape(1), immediate.data(), discount, values.data(), threads);
      }, nb::arg(), nb::arg(), nb::arg().noconvert(), nb::arg())
      .def("push", [](const Controller& self, InOut<1> waiting, double least, double discount, InOut<1> visits) {
        require(waiting.size() == self.blocks() && visits.size() == self.blocks(), "wrong shape");
        nb::gil_scoped_release no_gil;
        return self.push(waiting.data(), least, discount, visits.data());
      }, nb::arg().noconvert(), nb::arg(), nb::arg(), nb::arg().noconvert())
      .def("spread", [](const Controller& self, In<double, 2> weights, size_t threads) {
        require(weights.shape(0) == self.blocks(), "wrong shape");
        return filled<double>(self.pomdp.budget, self.blocks(), weights.shape(1), [&](double* out) { self.spread(weights.data(), weights.shape(1), out, threads); });
      })
      .def("first_step", [](const Controller& self, GivenBelief place, size_t action, Numbers successors) {
        const auto [stage, belief] = checked(self.pomdp, place);
        require(action < self.pomdp.actions && successors.size() == self.pomdp.most_outcomes, "wrong shape");
        return as_arrays(self.pomdp.budget, self.first_step(stage, action, successors.data(), belief));
      });

  nb::class_<Plans>(m, "Plans")
      .def("__init__", [](Plans* self, const HeldPomdp& pomdp, Numbers stages, Reals values) {
        require(blocks_of(pomdp, stages) == values.size(), "wrong shape");
        new (self) Plans(pomdp, stages.size(), stages.data(), values.data());
      }, nb::keep_alive<1, 2>())
      .def("look", [](const Plans& self, GivenBelief place) {
        const auto given = checked(self.pomdp, place);
        std::vector<double> q(self.pomdp.actions);
        auto successors = filled<int32_t>(self.pomdp.budget, q.size(), self.pomdp.most_outcomes, [&](int32_t* out) { self.look(given.first, given.second, q.data(), out); });
        return std::pair(copy_of(self.pomdp.budget, q), successors);
      })
      .def("back_up", [](const Plans& self, Reals weights, size_t threads) {
        require(weights.size() == self.first.back() && threads, "wrong shape");
        std::vector<int32_t> actions(self.stages.size());
        std::vector<double> values(self.stages.size());
        size_t work = 0;
        auto successors = filled<int32_t>(self.pomdp.budget, actions.size(), self.pomdp.most_outcomes, [&](int32_t* out) {
          work = self.back_up(weights.data(), actions.data(), out, values.data(), threads);
        });
        return std::tuple(copy_of(self.pomdp.budget, actions), successors, copy_of(self.pomdp.budget, values), work);
      });
}

}  // namespace

void bind_beliefs(nb::module_& m) { bind_pomdp(m), bind_ceiling(m), bind_trials(m), bind_controller(m); }

}  // namespace fmse
