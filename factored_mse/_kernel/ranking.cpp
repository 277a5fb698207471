#include "ranking.hpp"

#include <optional>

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

int64_t Ranking::number(const int32_t* state) const {
  Word place = root_, number = 0;
  for (Level level = 1; place && level < bottom_; ++level) {
    const Word value = Word(state[set.manager->variable_at(level)]);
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

// Lists the moves of a range of states, a crowd at a time.
class Ranking::Lister {
 public:
  Lister(const Ranking& ranking, const std::vector<Action>& actions)
      : ranking_(ranking), actions_(actions), bottom_(ranking.bottom_), crowd_(*ranking.set.manager), paths_(Crowd::kMost * (bottom_ + 1)) {}

  void list(size_t first, size_t end, Moves& moves, Vec<uint16_t>& taken) {
    for (; first < end; first += Crowd::kMost) {
      const size_t count = std::min(Crowd::kMost, end - first);
      for (size_t i = 0; i < count; ++i) find(i, Word(first + i));
      crowd_.each_choice(actions_, count, [&](size_t a, size_t i) {
        Mover& mover = crowd_.movers[i];
        mover.prepare(actions_[a]);
        mover.each_outcome([&](double probability, const std::vector<Word>& changed) {
          if (moves.targets.size() % (1 << 16) == 0) poll();
          moves.targets.push(successor(mover, path(i), changed)), moves.probabilities.push(probability);
        });
        double cost = 0;
        for (Id term : actions_[a].costs) cost += mover.at(term);
        moves.end_row(), moves.sources.push(int32_t(first + i)), moves.rewards.push(0 - cost), taken.push(uint16_t(a));
      });
    }
  }

 private:
  // Each level's place, and the states that have branched off above it.
  Edge* path(size_t i) { return &paths_[i * (bottom_ + 1)]; }

  // Makes the state of this number the i-th of the crowd.
  void find(size_t i, Word number) {
    Edge* own = path(i);
    own[1] = {ranking_.root_, 0};
    for (Level level = 1; level < bottom_; ++level) {
      const Edge* edges = &ranking_.edges_[own[level].place];
      const Word left = number - own[level].before, arity = ranking_.arity(level);
      const Edge* edge = arity == 2 ? edges + (edges[1].before <= left)
                                    : std::upper_bound(edges, edges + arity, left, [](Word x, Edge e) { return x < e.before; }) - 1;
      crowd_.movers[i].set(level, Word(edge - edges));
      own[level + 1] = {edge->place, own[level].before + edge->before};
    }
  }

  int32_t successor(const Mover& mover, const Edge* path, const std::vector<Word>& changed) const {
    Level level = bottom_, last = 0;
    for (Level each : changed) level = std::min(level, each), last = std::max(last, each);
    Edge at = path[level];
    for (; level < bottom_ && (level <= last || at.place != path[level].place); ++level) {
      const Edge edge = ranking_.edges_[at.place + mover.next(level)];
      if (!edge.place) throw std::invalid_argument("a move leaves the set");
      at = {edge.place, at.before + edge.before};
    }
    return int32_t(at.before + path[bottom_].before - path[level].before);
  }

  const Ranking& ranking_;
  const std::vector<Action>& actions_;
  const Level bottom_;
  Crowd crowd_;
  std::vector<Edge> paths_;
};

Moves Ranking::moves(const std::vector<Action>& actions, size_t threads, std::vector<size_t>& rows) const {
  constexpr Level kLevelsOnAnyStack = 400;
  const SharedBudget& budget = set.manager->budget;
  const size_t tasks = std::min<size_t>(size() / 2048 + 1, 16), count = actions.size();
  struct Part {
    Moves moves;
    Vec<uint16_t> taken;
    std::vector<size_t> rows, entries;  // by action: how many it has, and then where the next goes
  };
  std::vector<std::optional<Part>> parts(tasks);
  run_tasks(bottom_ <= kLevelsOnAnyStack ? threads : 1, tasks, [&](size_t, size_t t) {
    Part& part = parts[t].emplace(Part{Moves(budget), Vec<uint16_t>(budget), std::vector<size_t>(count), std::vector<size_t>(count)});
    Lister(*this, actions).list(size() * t / tasks, size() * (t + 1) / tasks, part.moves, part.taken);
    for (size_t row = 0; row < part.taken.size(); ++row)
      ++part.rows[part.taken[row]], part.entries[part.taken[row]] += size_t(part.moves.ends[row + 1] - part.moves.ends[row]);
  });
  size_t all_rows = 0, entries = 0;
  rows.assign(count, 0);
  for (size_t a = 0; a < count; ++a)
    for (auto& part : parts) {
      const size_t own_rows = std::exchange(part->rows[a], all_rows), own_entries = std::exchange(part->entries[a], entries);
      rows[a] += own_rows, all_rows += own_rows, entries += own_entries;
    }
  if (entries > INT32_MAX) throw OutOfMemory{};
  Moves all(budget);
  all.sources = Vec<int32_t>(budget, all_rows), all.ends = Vec<int32_t>(budget, all_rows + 1), all.targets = Vec<int32_t>(budget, entries);
  all.rewards = Vec<double>(budget, all_rows), all.probabilities = Vec<double>(budget, entries);
  run_tasks(threads, tasks, [&](size_t, size_t t) {
    Part& part = *parts[t];
    const Moves& own = part.moves;
    for (size_t row = 0; row < part.taken.size(); ++row) {
      const size_t to = part.rows[part.taken[row]]++;
      size_t& entry = part.entries[part.taken[row]];
      for (int32_t at = own.ends[row]; at < own.ends[row + 1]; ++at, ++entry) all.targets[entry] = own.targets[at], all.probabilities[entry] = own.probabilities[at];
      all.sources[to] = own.sources[row], all.rewards[to] = own.rewards[row], all.ends[to + 1] = int32_t(entry);
    }
    parts[t].reset();
  });
  return all;
}

}  // namespace fmse
