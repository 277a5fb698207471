// Reduced, ordered, many-valued decision nodes and their unique table.
//
// A node is 16 bytes (its level, a summary of the next-step variables below it, and its first parent)
// plus 4 a child.
// An Id is a node's offset in one array, or a leaf. Whole numbers from 0 to 2^30 - 1 are leaves that
// need no storage, which makes numbered blocks and circuit slots cheap. Id 0 is never used.
//
// Looking a node up in a hash table misses the processor's cache, and most nodes are made just after
// one of their children. So a node is anchored at its newest child, which remembers the first node
// anchored there. Only the later ones go into the hash table.
//
// The table of a variable with k values has k rows of k entries, nearly all 0. So a node of a wide variable
// whose children come in a few runs is packed: in their place it holds a 0, each run's end, and each run's child.
#pragma once

#include <vector>

#include "tables.hpp"

namespace fmse {

using Id = Word;
using Level = Word;
using Mask = uint64_t;

constexpr Id kLeafBit = 1u << 31, kRealBit = 1u << 30;
constexpr Id kZero = kLeafBit, kOne = kLeafBit | 1;
// Whole leaves are expected in two runs, one from 0 and one from here.
constexpr Word kSecondRun = 1u << 29;
constexpr Level kLeafLevel = (1u << 31) - 1;

inline bool is_leaf(Id f) { return f & kLeafBit; }
inline bool is_whole(Id f) { return (f & (kLeafBit | kRealBit)) == kLeafBit; }
inline Word whole_value(Id f) { return f & (kRealBit - 1); }
inline Id whole_leaf(size_t number) {
  if (number >= kRealBit) throw OutOfMemory{};
  return kLeafBit | Word(number);
}

// The values from the end of the previous run up to `end` all lead to `child`.
struct Run {
  Word end;
  Id child;
};

// The runs of `child_for` over `count` values. It is asked only at 0 and at each `end_of` the value last asked.
template <class EndOf, class ChildFor>
std::vector<Run> runs_of(Word count, EndOf end_of, ChildFor child_for) {
  std::vector<Run> runs;
  for (Word value = 0; value < count; value = runs.back().end) {
    Id child = child_for(value);
    if (runs.empty() || runs.back().child != child) runs.push_back({0, child});
    runs.back().end = end_of(value);
  }
  return runs;
}

inline std::vector<Id> children_of(const std::vector<Run>& runs) {
  std::vector<Id> children;
  for (Run run : runs) children.resize(run.end, run.child);
  return children;
}

class Nodes {
 public:
  static constexpr Word kWide = 128;  // the fewest values for which nodes are packed

  // Levels from `first_next` on hold next-step variables.
  Nodes(const SharedBudget& budget, std::vector<Word> arities, Level first_next)
      : arities_(std::move(arities)), first_next_(first_next), words_(budget, 1), unique_(budget),
        leaf_parents_{LeafParents(budget), LeafParents(budget)}, free_(arities_.size()) {}

  const std::vector<Word>& arities() const { return arities_; }
  Word arity(Level level) const { return arities_[level]; }
  Level first_next() const { return first_next_; }
  size_t size() const { return size_; }

  Level level(Id f) const { return is_leaf(f) ? kLeafLevel : words_[f]; }
  Id child(Id f, Word value) const {
    const Word* body = &words_[f + kHeader];
    return body[0] ? body[value] : body[run_at(body, value) + kRuns];
  }
  Id cofactor(Id f, Level top, Word value) const { return level(f) == top ? child(f, value) : f; }
  // The cofactor stays the same from `value` up to here, and perhaps further.
  Word run_end(Id f, Level top, Word value) const {
    if (level(f) != top) return arity(top);
    const Word* body = &words_[f + kHeader];
    return body[0] ? value + 1 : body[run_at(body, value)];
  }
  // The first value from this one on whose cofactor is not 0, or else the arity.
  Word next_nonzero(Id f, Level top, Word value) const {
    while (value < arity(top) && cofactor(f, top, value) == kZero) value = run_end(f, top, value);
    return value;
  }

  // Past 64 variables bits are shared: a clear bit proves independence, a set bit proves nothing.
  Mask bit(Level level) const { return level < first_next_ ? 0 : Mask{1} << ((level - first_next_) & 63); }
  Mask mask(Id f) const { return is_leaf(f) ? 0 : words_[f + 1] | Mask(words_[f + 2]) << 32; }

  // Every child must lie strictly below `level`.
  Id make(Level level, const Id* children) {
    Word count = arity(level);
    if (same_words(children, children + 1, count - 1)) return children[0];
    return count < kWide ? intern<0>(level, children, count) : make_wide(level, children);
  }

  // Neighbouring runs must differ.
  Id make(Level level, const std::vector<Run>& runs) {
    if (runs.size() == 1) return runs[0].child;
    if (arity(level) < kWide || runs.size() > kRuns) return intern<0>(level, children_of(runs).data(), arity(level));
    Word body[kPacked] = {};
    for (size_t i = 0; i < kRuns; ++i) {
      Run run = runs[std::min(i, runs.size() - 1)];
      body[1 + i] = run.end, body[1 + kRuns + i] = run.child;
    }
    return intern<1 + kRuns>(level, body, kPacked);
  }

  Id indicator(Level level, Word value) {
    auto end_of = [&](Word v) { return v < value ? value : v == value ? v + 1 : arity(level); };
    return make(level, runs_of(arity(level), end_of, [&](Word v) { return v == value ? kOne : kZero; }));
  }

  // The node at `level` whose child for each value is `child_for(value)`.
  template <class ChildFor>
  Id build(Level level, ChildFor child_for) {
    Word count = arity(level);
    Scratch<Id> children(count);
    for (Word value = 0; value < count; ++value) children[value] = child_for(value);
    return make(level, children.data());
  }

  // The same, where a child depends on its value only through the cofactors of f and g.
  template <class ChildFor>
  Id build(Level level, Id f, Id g, ChildFor child_for) {
    if (arity(level) < kWide) return build(level, child_for);
    auto end_of = [&](Word v) { return std::min(run_end(f, level, v), run_end(g, level, v)); };
    return make(level, runs_of(arity(level), end_of, child_for));
  }

  // Collection is `mark` from every root, then `sweep`. Nothing else may run between them.
  template <class OnLeaf>
  void mark(Id f, OnLeaf& on_leaf) {
    if (is_leaf(f)) return on_leaf(f);
    if (words_[f] & kMarked) return;
    words_[f] |= kMarked;
    for (Id at = f + kHeader + (packed(f) ? 1 + kRuns : 0), end = after(f); at < end; ++at) mark(words_[at], on_leaf);
  }

  void sweep() {
    unique_.retain([&](Id f) { return words_[f] & kMarked; });
    // A dead first parent may have had later ones, so its anchor is no longer known to have none.
    auto forget_if_dead = [&](Id& parent) {
      if (parent && parent != kCrowded && !(words_[parent] & kMarked)) parent = kCrowded;
    };
    for (LeafParents& leaves : leaf_parents_)
      for (Id& parent : leaves.first) forget_if_dead(parent);
    for (Id f = 1; f < words_.size(); f = after(f))
      if (words_[f] & kMarked) forget_if_dead(words_[f + kParent]);
    std::fill(free_.begin(), free_.end(), 0);
    free_packed_ = 0;
    size_ = 0;
    for (Id f = 1; f < words_.size(); f = after(f)) {
      if (words_[f] & kMarked) ++size_;
      else words_[f + 1] = std::exchange(packed(f) ? free_packed_ : free_[words_[f]], f);
      words_[f] &= ~kMarked;
    }
  }

 private:
  static constexpr Word kParent = 3, kHeader = 4, kMarked = 1u << 31;
  static constexpr Word kRuns = 15, kPacked = 1 + 2 * kRuns;  // a packed node repeats its last run to fill these
  static constexpr Id kCrowded = kZero;  // as a first parent: look in the hash table

  // First parents for a run of whole leaves, which grows as long as they come roughly in turn.
  struct LeafParents {
    explicit LeafParents(const SharedBudget& budget) : first(budget) {}
    Vec<Id> first;
    size_t crowded_below = 0;  // leaves past the run that were anchors all the same
  };

  bool packed(Id f) const { return !words_[f + kHeader]; }
  Id after(Id f) const { return f + kHeader + (packed(f) ? kPacked : arity(words_[f] & ~kMarked)); }

  // Where a packed node's body holds the end of this value's run.
  static Word run_at(const Word* body, Word value) {
    Word at = 1;
    while (body[at] <= value) ++at;
    return at;
  }

  Id make_wide(Level level, const Id* children) {
    Word count = arity(level);
    std::vector<Run> runs;
    for (Word end = 1; end <= count; ++end) {
      if (end < count && children[end] == children[end - 1]) continue;
      if (runs.size() == kRuns) return intern<0>(level, children, count);
      runs.push_back({end, children[end - 1]});
    }
    return make(level, runs);
  }

  // The one node with this body of `count` words, whose children start at `kFirstChild`.
  template <Word kFirstChild>
  Id intern(Level level, const Word* body, Word count) {
    auto matches = [&](Id g) { return words_[g] == level && same_words(&words_[g + kHeader], body, count); };
    Id anchor = anchor_of(body + kFirstChild, count - kFirstChild), first = first_parent(anchor);
    if (first && first != kCrowded && matches(first)) return first;
    Word hash = first ? hash_words(level, body, count) : 0;
    if (Id known = first ? unique_.find(hash, matches) : 0) return known;
    if (first) unique_.make_room();
    Id f = allocate(kFirstChild ? free_packed_ : free_[level], count);
    Mask below = bit(level);
    Word* node = &words_[f];
    std::copy_n(body, kFirstChild, node + kHeader);
    for (Word at = kFirstChild; at < count; ++at) below |= mask(node[kHeader + at] = body[at]);
    node[0] = level, node[1] = Word(below), node[2] = Word(below >> 32), node[kParent] = 0;
    if (first) unique_.insert(hash, f);
    else first_parent(anchor) = f;
    ++size_;
    return f;
  }

  // The inner child with the greatest Id, or else the greatest leaf.
  static Id anchor_of(const Id* children, Word count) {
    Word best = 0;
    for (Word value = 0; value < count; ++value) best = std::max(best, children[value] ^ kLeafBit);
    return best ^ kLeafBit;
  }

  Id& first_parent(Id anchor) {
    if (!is_leaf(anchor)) return words_[anchor + kParent];
    if (!is_whole(anchor)) return crowded_;
    LeafParents& leaves = leaf_parents_[whole_value(anchor) >= kSecondRun];
    size_t at = whole_value(anchor) % kSecondRun, size = leaves.first.size();
    // Leaves that double, such as powers of two, would otherwise stretch the run to gigabytes.
    if (at >= 2 * size + 4096 || at >= 16 * words_.size() + (1 << 20)) {
      leaves.crowded_below = std::max(leaves.crowded_below, at + 1);
      return crowded_;
    }
    for (; size <= at; ++size) leaves.first.push(size < leaves.crowded_below ? kCrowded : 0);
    return leaves.first[at];
  }

  Id allocate(Id& free_list, Word count) {
    if (Id f = free_list) {
      free_list = words_[f + 1];
      return f;
    }
    size_t at = words_.size();
    if (at + kHeader + count >= kLeafBit) throw OutOfMemory{};
    words_.extend(kHeader + count);
    return Id(at);
  }

  std::vector<Word> arities_;
  Level first_next_;
  Vec<Word> words_;
  Index unique_;
  LeafParents leaf_parents_[2];
  Id crowded_ = kCrowded;
  size_t size_ = 0;
  std::vector<Id> free_;  // a linked list of collected nodes for each level
  Id free_packed_ = 0;    // and one of packed nodes
};

}  // namespace fmse
