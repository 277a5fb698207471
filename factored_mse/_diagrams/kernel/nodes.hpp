// Reduced, ordered, many-valued decision nodes and their unique table.
//
// A node is 12 bytes (its level, and a summary of the next-step variables below it) plus 4 a child.
// An Id is a node's offset in one array, or a leaf. Whole numbers from 0 to 2^30 - 1 are leaves that
// need no storage, which makes numbered blocks and circuit slots cheap. Id 0 is never used.
#pragma once

#include <vector>

#include "tables.hpp"

namespace fmse {

using Id = Word;
using Level = Word;
using Mask = uint64_t;

constexpr Id kLeafBit = 1u << 31, kRealBit = 1u << 30;
constexpr Id kZero = kLeafBit, kOne = kLeafBit | 1;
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
        free_(arities_.size()) {}

  const std::vector<Word>& arities() const { return arities_; }
  Word arity(Level level) const { return arities_[level]; }
  Level first_next() const { return first_next_; }
  size_t size() const { return unique_.size(); }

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
    Word hash = hash_words(level, children, count);
    Id f = unique_.find(hash, [&](Id g) {
      return words_[g] == level && same_words(&words_[g + kHeader], children, count);
    });
    if (f) return f;
    Mask below = bit(level);
    for (Word value = 0; value < count; ++value) below |= mask(children[value]);
    f = allocate(level);
    words_[f] = level;
    words_[f + 1] = Word(below);
    words_[f + 2] = Word(below >> 32);
    std::copy_n(children, count, &words_[f + kHeader]);
    unique_.insert(hash, f);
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
    unique_.retain([&](Id f) {
      bool live = words_[f] & kMarked;
      words_[f] &= ~kMarked;
      if (!live) words_[f + 1] = std::exchange(free_[words_[f]], f);
      return live;
    });
  }

 private:
  static constexpr Word kHeader = 3, kMarked = 1u << 31;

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
  std::vector<Id> free_;  // a linked list of collected nodes for each level
};

}  // namespace fmse
