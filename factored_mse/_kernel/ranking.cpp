#include "ranking.hpp"

#include "workers.hpp"

namespace fmse {

Ranking::Ranking(const Add& states) : set(states), bottom_(set.manager->nodes.first_next()), edges_(set.manager->budget, 1) {
  Manager& manager = *set.manager;
  manager.require_current(set.id);
  Memo known(manager.budget);
  auto visit = [&](auto& self, Id f, Level level) -> Word {
    if (f == kZero) return 0;
    if (Word place = known.find({f, level})) return place;
    manager.pulse.beat(arity(level));
    const size_t place = edges_.size();
    size_t total = level == bottom_;
    edges_.extend(arity(level) + 1);
    for (Word v = 0; v < arity(level); ++v) {
      const Word below = self(self, manager.nodes.cofactor(f, level, v), level + 1);
      edges_[place + v] = {below, Word(total)};
      total += below ? count(below, level + 1) : 0;
    }
    if (total > INT32_MAX || edges_.size() > UINT32_MAX) throw OutOfMemory{};
    edges_[place + arity(level)] = {f, Word(total)};
    return known.insert({f, level}, Word(place));
  };
  root_ = visit(visit, set.id, 1);
}

int64_t Ranking::number(const std::vector<Word>& state) const {
  Word place = root_, number = 0;
  for (Level level = 1; place && level < bottom_; ++level) {
    const Word value = state.at(set.manager->variable_at(level));
    if (value >= arity(level)) throw std::invalid_argument("no such value");
    number += edges_[place + value].before, place = edges_[place + value].place;
  }
  return place ? int64_t(number) : -1;
}

void Ranking::tabulate(Id function, double* values) const {
  Manager& manager = *set.manager;
  manager.require_current(function);
  auto visit = [&](auto& self, Word place, Level level, Id f, double* out) -> void {
    if (!place) return;
    manager.pulse.beat();
    if (is_leaf(f)) return void(std::fill_n(out, count(place, level), manager.value(f)));
    for (Word v = 0; v < arity(level); ++v)
      self(self, edges_[place + v].place, level + 1, manager.nodes.cofactor(f, level, v), out + edges_[place + v].before);
  };
  visit(visit, root_, 1, function, values);
}

Id Ranking::diagram(const double* values) const {
  Manager& manager = *set.manager;
  auto visit = [&](auto& self, Word place, Level level, const double* in) -> Id {
    if (!place) return kZero;
    manager.pulse.beat();
    if (std::all_of(in + 1, in + count(place, level), [&](double value) { return value == *in; }))
      return manager.apply(Operator::kTimes, edges_[place + arity(level)].place, manager.leaf(*in));
    return manager.nodes.build(level, [&](Word v) { return self(self, edges_[place + v].place, level + 1, in + edges_[place + v].before); });
  };
  return visit(visit, root_, 1, values);
}

// Lists one action's moves. It only reads the manager, so several can run at once.
class Ranking::Lister {
 public:
  Lister(const Ranking& ranking, const Action& action, Moves& moves)
      : ranking_(ranking), manager_(*ranking.set.manager), nodes_(manager_.nodes), action_(action), moves_(moves),
        n_(manager_.state_variables()), values_(2 * n_ + 1), path_(n_ + 2), below_(action.tables.size()) {}

  // `path_` holds each level's place, and the states that have branched off above it.
  void visit(Id where, Level level, Edge at) {
    path_[level] = at;
    if (level == ranking_.bottom_) return add_row();
    for (Word v = 0; (v = nodes_.next_nonzero(where, level, v)) < nodes_.arity(level); ++v) {
      const Edge edge = ranking_.edges_[at.place + v];
      values_[level] = values_[n_ + level] = v;
      if (edge.place) visit(nodes_.cofactor(where, level, v), level + 1, {edge.place, at.before + edge.before});
    }
  }

 private:
  Id follow(Id f, Level down_to) const {
    while (nodes_.level(f) < down_to) f = nodes_.child(f, values_[nodes_.level(f)]);
    return f;
  }

  void add_row() {
    for (size_t i = 0; i < below_.size(); ++i) below_[i] = follow(action_.tables[i].second, ranking_.bottom_);
    add_outcomes(0, 1, ranking_.bottom_, 0);
    if (moves_.targets.size() > INT32_MAX) throw OutOfMemory{};
    moves_.sources.push(int32_t(path_[ranking_.bottom_].before));
    moves_.rewards.push(manager_.value(follow(action_.reward, kLeafLevel)));
    moves_.ends.push(int32_t(moves_.targets.size()));
  }

  // The levels from `first` to `last` include all that have changed.
  void add_outcomes(size_t i, double probability, Level first, Level last) {
    if (i == below_.size()) {
      if (moves_.targets.size() % (1 << 16) == 0) poll();
      return moves_.targets.push(successor(first, last)), moves_.probabilities.push(probability);
    }
    const Level level = manager_.level_of(action_.tables[i].first), next = n_ + level;
    const Id row = follow(below_[i], next);
    for (Word v = 0; (v = nodes_.next_nonzero(row, next, v)) < nodes_.arity(next); ++v) {
      values_[next] = v;
      const double chance = manager_.value(follow(row, kLeafLevel));
      if (chance == 0) continue;
      if (v == values_[level]) add_outcomes(i + 1, probability * chance, first, last);
      else add_outcomes(i + 1, probability * chance, std::min(first, level), std::max(last, level));
    }
  }

  int32_t successor(Level level, Level last) const {
    Edge at = path_[level];
    for (; level < ranking_.bottom_ && (level <= last || at.place != path_[level].place); ++level) {
      const Edge edge = ranking_.edges_[at.place + values_[n_ + level]];
      if (!edge.place) throw std::invalid_argument("a move leaves the set");
      at = {edge.place, at.before + edge.before};
    }
    return int32_t(at.before + path_[ranking_.bottom_].before - path_[level].before);
  }

  const Ranking& ranking_;
  const Manager& manager_;
  const Nodes& nodes_;
  const Action& action_;
  Moves& moves_;
  const Word n_;
  std::vector<Word> values_;  // by level
  std::vector<Edge> path_;
  std::vector<Id> below_;  // the tables, once the current state is known
};

Moves Ranking::moves(const std::vector<Action>& actions, size_t threads) const {
  const SharedBudget& budget = set.manager->budget;
  std::vector<Moves> parts;
  for (const Action& action : actions) {
    set.manager->require_current(action.where), set.manager->require_current(action.reward);
    parts.emplace_back(budget);
  }
  constexpr Level kLevelsOnAnyStack = 400;
  run_tasks(bottom_ <= kLevelsOnAnyStack ? threads : 1, root_ ? actions.size() : 0, [&](size_t, size_t a) {
    Lister(*this, actions[a], parts[a]).visit(actions[a].where, 1, {root_, 0});
  });
  Moves all(budget);
  for (Moves& kept : parts) {
    const Moves part = std::move(kept);
    if (all.targets.size() + part.targets.size() > INT32_MAX) throw OutOfMemory{};
    for (size_t row = 1; row < part.ends.size(); ++row) all.ends.push(int32_t(all.targets.size()) + part.ends[row]);
    all.rows.push_back(part.sources.size());
    all.sources.append(part.sources.data(), part.sources.size()), all.rewards.append(part.rewards.data(), part.rewards.size());
    all.targets.append(part.targets.data(), part.targets.size());
    all.probabilities.append(part.probabilities.data(), part.probabilities.size());
  }
  return all;
}

}  // namespace fmse
