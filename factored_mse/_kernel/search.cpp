#include "search.hpp"

#include "leaves.hpp"

namespace fmse {
namespace {

struct TooMany {};

}  // namespace

Search::Search(const Add& start, std::vector<Action> actions, std::vector<Add> held)
    : manager(start.manager), actions_(std::move(actions)), held_(std::move(held)), fields_(1), keys_(manager->budget), index_(manager->budget) {
  const Word n = manager->state_variables();
  for (Word level = 1, free = 64; level <= n; ++level) {
    Word bits = 1;
    while (uint64_t{1} << bits < manager->nodes.arity(level)) ++bits;
    if (bits > free) free = 64, ++words_;
    fields_.push_back({Word(words_ - 1), free -= bits, (uint64_t{1} << bits) - 1});
  }
  key_.resize(words_);
  const Vec<int32_t> states = list_states(*manager, start.id);
  for (size_t at = 0; at < states.size(); at += n) {
    for (Level level = 1; level <= n; ++level) write(level, Word(states[at + manager->variable_at(level)]));
    number_of_key();
  }
}

void Search::load(size_t state, Mover& mover) const {
  for (Level level = 1; level < fields_.size(); ++level) mover.set(level, value(state, level));
}

void Search::write(Level level, Word value) {
  const Field field = fields_[level];
  key_[field.word] = (key_[field.word] & ~(field.mask << field.shift)) | uint64_t{value} << field.shift;
}

int32_t Search::number_of_key() {
  uint64_t hash = 0;
  for (uint64_t word : key_) hash = stir(hash, word ^ word >> 32);
  auto matches = [&](Word found) {
    for (size_t w = 0; w < words_; ++w)
      if (key_[w] != keys_[(found - 1) * words_ + w]) return false;
    return true;
  };
  if (Word found = index_.find(Word(hash), matches)) return int32_t(found - 1);
  if (size() >= INT32_MAX) throw OutOfMemory{};
  index_.make_room(), keys_.append(key_.data(), words_), index_.insert(Word(hash), Word(size()));
  return int32_t(size() - 1);
}

int32_t Search::successor(size_t state, const Mover& mover, const std::vector<Word>& changed) {
  if (changed.empty()) return int32_t(state);
  manager->pulse.beat();
  for (size_t w = 0; w < words_; ++w) key_[w] = keys_[state * words_ + w];
  for (Level level : changed) write(level, mover.next(level));
  return number_of_key();
}

bool Search::close(double outcomes) {
  Crowd crowd(*manager);
  try {
    for (size_t count; (count = std::min(Crowd::kMost, size() - closed_)); closed_ += count) {
      for (size_t i = 0; i < count; ++i) load(closed_ + i, crowd.movers[i]);
      crowd.each_choice(actions_, count, [&](size_t a, size_t i) {
        Mover& mover = crowd.movers[i];
        if (mover.prepare(actions_[a]) > outcomes) throw TooMany{};
        mover.each_outcome([&](double, const std::vector<Word>& changed) {
          if (--outcomes < 0) throw TooMany{};
          successor(closed_ + i, mover, changed);
        });
      });
    }
  } catch (const TooMany&) {
    return false;
  }
  return true;
}

std::optional<Moves> Search::moves(const int32_t* states, const int32_t* actions, size_t count, double outcomes) {
  constexpr size_t kSampled = 256;
  Moves moves(manager->budget);
  Mover mover(*manager);
  double sampled = 0;
  for (size_t i = 0; i < count; i += count / kSampled + 1)
    if (load(size_t(states[i]), mover); mover.at(actions_[size_t(actions[i])].where)) sampled += mover.prepare(actions_[size_t(actions[i])]);
  if (sampled * double(count / kSampled + 1) > outcomes) return {};
  try {
    for (size_t i = 0; i < count; moves.end_row(), ++i) {
      const Action& action = actions_[size_t(actions[i])];
      load(size_t(states[i]), mover);
      if (!mover.at(action.where)) continue;
      if (double(moves.targets.size()) + mover.prepare(action) > outcomes) throw TooMany{};
      mover.each_outcome([&](double probability, const std::vector<Word>& changed) {
        if (double(moves.targets.size()) > outcomes) throw TooMany{};
        moves.targets.push(successor(size_t(states[i]), mover, changed)), moves.probabilities.push(probability);
      });
    }
  } catch (const TooMany&) {
    return {};
  }
  return moves;
}

Vec<int32_t> Search::states(size_t first) const {
  const Word n = manager->state_variables();
  Vec<int32_t> values(manager->budget);
  for (size_t state = first; state < size(); ++state) {
    int32_t* row = values.extend(n);
    for (Level level = 1; level <= n; ++level) row[manager->variable_at(level)] = int32_t(value(state, level));
  }
  return values;
}

Id Search::diagram(Vec<int32_t>& ranks) const {
  struct Entry {
    uint64_t first_word;
    size_t state;
  };
  Vec<Entry> sorted(manager->budget, size());
  for (size_t state = 0; state < size(); ++state) sorted[state] = {keys_[state * words_], state};
  std::sort(sorted.begin(), sorted.end(), [&](const Entry& a, const Entry& b) {
    if (a.first_word != b.first_word) return a.first_word < b.first_word;
    const uint64_t *x = &keys_[a.state * words_], *y = &keys_[b.state * words_];
    return std::lexicographical_compare(x, x + words_, y, y + words_);
  });
  ranks = Vec<int32_t>(manager->budget, size());
  for (size_t rank = 0; rank < size(); ++rank) ranks[sorted[rank].state] = int32_t(rank);
  auto visit = [&](auto& self, const Entry* first, const Entry* end, Level level) -> Id {
    if (first == end) return kZero;
    if (level == fields_.size()) return kOne;
    manager->pulse.beat(manager->nodes.arity(level));
    return manager->nodes.build(level, [&](Word v) {
      const Entry* next = std::partition_point(first, end, [&](const Entry& entry) { return value(entry.state, level) <= v; });
      return self(self, std::exchange(first, next), next, level + 1);
    });
  };
  return visit(visit, sorted.begin(), sorted.end(), 1);
}

}  // namespace fmse
