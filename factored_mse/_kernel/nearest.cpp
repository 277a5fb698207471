#include "nearest.hpp"

namespace fmse {
namespace {

constexpr Word kNever = 1 << 20;

class Distances {
 public:
  Distances(Manager& manager, const std::vector<Word>& state, const std::vector<bool>& kept)
      : manager_(manager), nodes_(manager.nodes), state_(state), kept_(kept), place_(manager.budget), built_(manager.budget), known_(manager.budget, 1) {}

  // The fewest changes that lead into f, if at most `limit`; or else a lower bound that is more than that.
  Word of(Id f, Word limit) {
    if (is_leaf(f)) return f == kZero ? kNever : 0;
    Word at = place_.find(f);
    if (!at) known_.push({0, false}), at = place_.insert(f, Word(known_.size() - 1));
    if (known_[at].exact || known_[at].changes > limit) return known_[at].changes;
    manager_.pulse.beat();
    const Level level = nodes_.level(f);
    const Word variable = manager_.variable_at(level);
    Word least = of(nodes_.child(f, state_[variable]), limit);
    for (Word v = 0; !kept_[variable] && least > 1 && v < nodes_.arity(level); v = nodes_.run_end(f, level, v))
      if (const Id child = nodes_.child(f, v); child != kZero) least = std::min(least, limit ? 1 + of(child, std::min(limit, least) - 1) : 1);
    return (known_[at] = {least, least <= limit}).changes;
  }

  // The states of f, over the variables from `level` down, at its least distance.
  Id members(Id f, Level level, Word changes) {
    if (level == nodes_.first_next()) return kOne;
    if (Id found = built_.find({f, level})) return found;
    manager_.pulse.beat(nodes_.arity(level));
    const Word variable = manager_.variable_at(level);
    return built_.insert({f, level}, nodes_.build(level, [&](Word v) {
      const Word cost = v != state_[variable];
      if (cost && (kept_[variable] || !changes)) return kZero;
      const Id child = nodes_.cofactor(f, level, v);
      return of(child, changes - cost) == changes - cost ? members(child, level + 1, changes - cost) : kZero;
    }));
  }

 private:
  struct Known {
    Word changes;
    bool exact;
  };

  Manager& manager_;
  Nodes& nodes_;
  const std::vector<Word>& state_;
  const std::vector<bool>& kept_;
  NodeMemo place_;
  Memo built_;
  Vec<Known> known_;
};

}  // namespace

Id nearest(Manager& manager, Id set, const std::vector<Word>& state, const std::vector<bool>& kept) {
  manager.require_current(set);
  Distances distances(manager, state, kept);
  for (Word limit = 1;; limit *= 2) {
    const Word changes = distances.of(set, limit);
    if (changes >= kNever) return kZero;
    if (changes <= limit) return distances.members(set, 1, changes);
  }
}

}  // namespace fmse
