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

class Nodes {
 public:
  // Levels from `first_next` on hold next-step variables.
  Nodes(const SharedBudget& budget, std::vector<Word> arities, Level first_next)
      : arities_(std::move(arities)), first_next_(first_next), words_(budget, 1), unique_(budget),
        leaf_parents_{LeafParents(budget), LeafParents(budget)}, free_(arities_.size()) {}

  const std::vector<Word>& arities() const { return arities_; }
  Word arity(Level level) const { return arities_[level]; }
  Level first_next() const { return first_next_; }
  size_t size() const { return size_; }

  Level level(Id f) const { return is_leaf(f) ? kLeafLevel : words_[f]; }
  Id child(Id f, Word value) const { return words_[f + kHeader + value]; }
  Id cofactor(Id f, Level top, Word value) const { return level(f) == top ? child(f, value) : f; }

  // Past 64 variables bits are shared: a clear bit proves independence, a set bit proves nothing.
  Mask bit(Level level) const { return level < first_next_ ? 0 : Mask{1} << ((level - first_next_) & 63); }
  Mask mask(Id f) const { return is_leaf(f) ? 0 : words_[f + 1] | Mask(words_[f + 2]) << 32; }

  // Every child must lie strictly below `level`.
  Id make(Level level, const Id* children) {
    Word count = arity(level);
    if (same_words(children, children + 1, count - 1)) return children[0];
    auto matches = [&](Id g) { return words_[g] == level && same_words(&words_[g + kHeader], children, count); };
    Id anchor = anchor_of(children, count), first = first_parent(anchor);
    if (first && first != kCrowded && matches(first)) return first;
    Word hash = first ? hash_words(level, children, count) : 0;
    if (Id known = first ? unique_.find(hash, matches) : 0) return known;
    if (first) unique_.make_room();
    Id f = allocate(level);
    Mask below = bit(level);
    Word* node = &words_[f];
    for (Word value = 0; value < count; ++value) below |= mask(node[kHeader + value] = children[value]);
    node[0] = level, node[1] = Word(below), node[2] = Word(below >> 32), node[kParent] = 0;
    if (first) unique_.insert(hash, f);
    else first_parent(anchor) = f;
    ++size_;
    return f;
  }

  // The node at `level` whose child for each value is `child_for(value)`.
  template <class ChildFor>
  Id build(Level level, ChildFor child_for) {
    Word count = arity(level);
    Scratch<Id> children(count);
    for (Word value = 0; value < count; ++value) children[value] = child_for(value);
    return make(level, children.data());
  }

  // Collection is `mark` from every root, then `sweep`. Nothing else may run between them.
  template <class OnLeaf>
  void mark(Id f, OnLeaf& on_leaf) {
    if (is_leaf(f)) return on_leaf(f);
    if (words_[f] & kMarked) return;
    Word count = arity(words_[f]);
    words_[f] |= kMarked;
    for (Word value = 0; value < count; ++value) mark(child(f, value), on_leaf);
  }

  void sweep() {
    unique_.retain([&](Id f) { return words_[f] & kMarked; });
    // A dead first parent may have had later ones, so its anchor is no longer known to have none.
    auto forget_if_dead = [&](Id& parent) {
      if (parent && parent != kCrowded && !(words_[parent] & kMarked)) parent = kCrowded;
    };
    for (LeafParents& leaves : leaf_parents_)
      for (Id& parent : leaves.first) forget_if_dead(parent);
    auto after = [&](Id f) { return f + kHeader + arity(words_[f] & ~kMarked); };
    for (Id f = 1; f < words_.size(); f = after(f))
      if (words_[f] & kMarked) forget_if_dead(words_[f + kParent]);
    std::fill(free_.begin(), free_.end(), 0);
    size_ = 0;
    for (Id f = 1; f < words_.size(); f = after(f)) {
      if (words_[f] & kMarked) ++size_;
      else words_[f + 1] = std::exchange(free_[words_[f]], f);
      words_[f] &= ~kMarked;
    }
  }

 private:
  static constexpr Word kParent = 3, kHeader = 4, kMarked = 1u << 31;
  static constexpr Id kCrowded = kZero;  // as a first parent: look in the hash table

  // First parents for a run of whole leaves, which grows as long as they come roughly in turn.
  struct LeafParents {
    explicit LeafParents(const SharedBudget& budget) : first(budget) {}
    Vec<Id> first;
    size_t crowded_below = 0;  // leaves past the run that were anchors all the same
  };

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
    if (at >= 2 * size + 4096) {
      leaves.crowded_below = std::max(leaves.crowded_below, at + 1);
      return crowded_;
    }
    for (; size <= at; ++size) leaves.first.push(size < leaves.crowded_below ? kCrowded : 0);
    return leaves.first[at];
  }

  Id allocate(Level level) {
    if (Id f = free_[level]) {
      free_[level] = words_[f + 1];
      return f;
    }
    size_t at = words_.size();
    if (at + kHeader + arity(level) >= kLeafBit) throw OutOfMemory{};
    words_.extend(kHeader + arity(level));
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
};

}  // namespace fmse
