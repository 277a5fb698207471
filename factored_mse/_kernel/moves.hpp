// What listing the moves of single states takes: which actions they allow, and where those lead.
// Both only read the manager, so several threads can list at once.
#pragma once

#include "manager.hpp"

namespace fmse {

// One action: where it is allowed, its costs, and the tables of the variables that it may change, parents first.
struct Action {
  Id where;
  std::vector<Id> costs;
  std::vector<std::pair<Level, Id>> tables;
};

// Sparse rows, each with the next states of one state and action.
struct Moves {
  explicit Moves(const SharedBudget& budget) : sources(budget), ends(budget, 1), targets(budget), rewards(budget), probabilities(budget) {}
  void end_row() {
    if (targets.size() > INT32_MAX) throw OutOfMemory{};
    ends.push(int32_t(targets.size()));
  }

  Vec<int32_t> sources, ends, targets;
  Vec<double> rewards, probabilities;
};

// One state, with a value for each level. The next values are the current ones, except while outcomes are visited.
class Mover {
 public:
  explicit Mover(const Manager& manager) : manager_(manager), nodes_(manager.nodes), n_(manager.state_variables()), values_(2 * n_ + 1) {}

  void set(Level level, Word value) { values_[level] = values_[n_ + level] = value; }
  Word now(Level level) const { return values_[level]; }
  Word next(Level level) const { return values_[n_ + level]; }
  double at(Id f) const { return manager_.value(follow(f, kLeafLevel)); }

  // Follows the action's tables down the current variables. Returns at least how many outcomes it has.
  double prepare(const Action& action) {
    double outcomes = 1;
    open_.clear(), sure_.clear();
    for (const auto& [level, table] : action.tables) {
      const Id row = follow(table, n_ + 1);
      Word possible = 0, only = 0;
      if (nodes_.mask(row) == nodes_.bit(n_ + level) && nodes_.level(row) == n_ + level)
        for (Word v = 0; (v = nodes_.next_nonzero(row, n_ + level, v)) < nodes_.arity(level); ++v) ++possible, only = v;
      if (possible != 1 || nodes_.child(row, only) != kOne) open_.emplace_back(level, row);
      else if (only != now(level)) sure_.emplace_back(level, only);
      outcomes *= std::max<Word>(possible, 1);
    }
    return outcomes;
  }

  // Calls visit(probability, changed) for each outcome of the prepared action, with the levels that it changes.
  template <class Visit>
  void each_outcome(Visit visit) {
    changed_.clear();
    for (const auto& [level, value] : sure_) values_[n_ + level] = value, changed_.push_back(level);
    branch(0, 1, visit);
    for (const auto& [level, value] : sure_) values_[n_ + level] = now(level);
  }

 private:
  Id follow(Id f, Level down_to) const {
    while (nodes_.level(f) < down_to) f = nodes_.child(f, values_[nodes_.level(f)]);
    return f;
  }

  template <class Visit>
  void branch(size_t i, double probability, Visit& visit) {
    if (i == open_.size()) return visit(probability, changed_);
    const Level level = open_[i].first, next = n_ + level;
    const Id row = follow(open_[i].second, next);
    for (Word v = 0; (v = nodes_.next_nonzero(row, next, v)) < nodes_.arity(next); ++v) {
      values_[next] = v;
      const double chance = at(row);
      if (chance == 0) continue;
      if (v != now(level)) changed_.push_back(level);
      branch(i + 1, probability * chance, visit);
      if (v != now(level)) changed_.pop_back();
    }
    values_[next] = now(level);
  }

  const Manager& manager_;
  const Nodes& nodes_;
  const Word n_;
  std::vector<Word> values_, changed_;
  std::vector<std::pair<Level, Id>> open_;
  std::vector<std::pair<Level, Word>> sure_;
};

// Some states that go down a diagram together, as the bits of a word. Most actions are forbidden in all of them.
class Crowd {
 public:
  static constexpr size_t kMost = 64;

  explicit Crowd(const Manager& manager) : movers(kMost, Mover(manager)), nodes_(manager.nodes), first_(nodes_.first_next() + 1) {
    for (Level level = 1; level < nodes_.first_next(); ++level) first_[level + 1] = first_[level] + nodes_.arity(level);
    having_.resize(first_.back());
  }

  // Calls visit(action, i) for each action, and each of the first `count` movers that allows it.
  template <class Visit>
  void each_choice(const std::vector<Action>& actions, size_t count, Visit visit) {
    toggle(count);
    for (size_t a = 0; a < actions.size(); ++a)
      for (uint64_t left = passing(actions[a].where, ~uint64_t{0} >> (kMost - count)); left; left &= left - 1) visit(a, lowest(left));
    toggle(count);
  }

  std::vector<Mover> movers;

 private:
  static size_t lowest(uint64_t bits) {
#ifdef __GNUC__
    return size_t(__builtin_ctzll(bits));
#else
    size_t place = 0;
    while (!(bits >> place & 1)) ++place;
    return place;
#endif
  }

  void toggle(size_t count) {
    for (size_t i = 0; i < count; ++i)
      for (Level level = 1; level < nodes_.first_next(); ++level) having_[first_[level] + movers[i].now(level)] ^= uint64_t{1} << i;
  }

  uint64_t passing(Id f, uint64_t states) const {
    uint64_t passed = 0;
    while (!is_leaf(f)) {
      const Level level = nodes_.level(f);
      const Word value = movers[lowest(states)].now(level);
      const uint64_t alike = states & having_[first_[level] + value];
      if (alike == states) f = nodes_.child(f, value);
      else passed |= passing(nodes_.child(f, value), alike), states &= ~alike;
    }
    return f == kZero ? passed : passed | states;
  }

  const Nodes& nodes_;
  std::vector<size_t> first_;
  std::vector<uint64_t> having_;  // by level and value
};

}  // namespace fmse
