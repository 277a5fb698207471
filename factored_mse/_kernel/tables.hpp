// Hash tables: open addressing, power-of-two sizes, at most half full, never lossy.
#pragma once

#include "budget.hpp"

namespace fmse {

using Word = uint32_t;

inline void prefetch([[maybe_unused]] const void* soon) {
#ifdef __GNUC__
  __builtin_prefetch(soon);
#endif
}

inline uint64_t stir(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15ull;
  return hash ^ (hash >> 32);
}

inline Word hash_words(uint64_t seed, const Word* words, size_t count) {
  uint64_t hash = stir(0x243F6A8885A308D3ull, seed);
  size_t i = 0;
  if (count >= 8) {  // four chains, which the processor follows at once
    uint64_t chains[4] = {hash, ~hash, hash + 1, ~hash - 1};
    for (; i + 8 <= count; i += 8)
      for (size_t c = 0; c < 4; ++c) chains[c] = stir(chains[c], words[i + 2 * c] | uint64_t(words[i + 2 * c + 1]) << 32);
    hash = stir(stir(0, chains[0]), chains[1]) + 3 * stir(stir(1, chains[2]), chains[3]);
  }
  for (; i + 1 < count; i += 2) hash = stir(hash, words[i] | uint64_t(words[i + 1]) << 32);
  if (i < count) hash = stir(hash, words[i]);
  return Word(stir(hash, 0));
}

inline bool same_words(const Word* a, const Word* b, size_t count) {
  for (size_t i = 0; i < count; ++i)
    if (a[i] != b[i]) return false;
  return true;
}

// A set of nonzero references to records kept elsewhere. 8 bytes a slot.
class Index {
 public:
  explicit Index(const SharedBudget& budget) : slots_(budget, 64) {}

  // The reference with this hash for which `matches` holds, or 0.
  template <class Matches>
  Word find(Word hash, Matches matches) const {
    size_t mask = slots_.size() - 1;
    for (size_t i = hash & mask; slots_[i].reference; i = (i + 1) & mask)
      if (slots_[i].hash == hash && matches(slots_[i].reference)) return slots_[i].reference;
    return 0;
  }

  void prefetch(Word hash) const { fmse::prefetch(&slots_[hash & (slots_.size() - 1)]); }

  // After this, the next insertion cannot fail.
  void make_room() {
    if (2 * (count_ + 1) <= slots_.size()) return;
    Vec<Slot> old(slots_.budget(), slots_.size() * (slots_.size() < (1 << 18) ? 4 : 2));
    std::swap(old, slots_);
    for (Slot slot : old)
      if (slot.reference) place(slot);
  }

  void insert(Word hash, Word reference) {
    make_room();
    place({hash, reference});
    ++count_;
  }

  // Removes the references for which `keep` fails. In place, so it works when memory is spent.
  template <class Keep>
  void retain(Keep keep) {
    size_t mask = slots_.size() - 1, gap = 0;
    while (slots_[gap].reference) ++gap;
    // Starting after an empty slot, each entry can only move back into slots already handled.
    for (size_t step = 1; step <= mask; ++step) {
      Slot slot = std::exchange(slots_[(gap + step) & mask], Slot{});
      if (!slot.reference) continue;
      if (keep(slot.reference)) place(slot);
      else --count_;
    }
  }

  size_t size() const { return count_; }

 private:
  struct Slot {
    Word hash, reference;
  };
  void place(Slot slot) {
    size_t mask = slots_.size() - 1, i = slot.hash & mask;
    while (slots_[i].reference) i = (i + 1) & mask;
    slots_[i] = slot;
  }

  Vec<Slot> slots_;
  size_t count_ = 0;
};

// A map from up to three words to a nonzero word. 16 bytes a slot.
class Memo {
 public:
  struct Key {
    Word a, b = 0, c = 0;
    bool operator==(const Key& other) const { return a == other.a && b == other.b && c == other.c; }
    size_t hash() const { return stir(stir(c * 0xD6E8FEB86659FD93ull, a | uint64_t(b) << 32), 0); }
  };
  struct Slot {
    Key key;
    Word value;
  };

  explicit Memo(const SharedBudget& budget) : slots_(budget, 64) {}

  // The value of `key`, or 0.
  Word find(Key key) const { return slots_[locate(key)].value; }

  Word insert(Key key, Word value) {
    if (2 * ++count_ > slots_.size()) {
      Vec<Slot> old(slots_.budget(), slots_.size() * (slots_.size() < (1 << 16) ? 4 : 2));
      std::swap(old, slots_);
      for (const Slot& slot : old)
        if (slot.value) slots_[locate(slot.key)] = slot;
    }
    slots_[locate(key)] = {key, value};
    return value;
  }

 private:
  size_t locate(Key key) const {
    size_t mask = slots_.size() - 1, i = key.hash() & mask;
    while (slots_[i].value && !(slots_[i].key == key)) i = (i + 1) & mask;
    return i;
  }

  Vec<Slot> slots_;
  size_t count_ = 0;
};

// A map from a node or leaf to a nonzero word. Nodes that were made together are mostly visited together, so they
// share a cache line. 8 bytes a slot.
class NodeMemo {
 public:
  explicit NodeMemo(const SharedBudget& budget) : slots_(budget, 256) {}

  Word find(Word node) const { return slots_[locate(node)].value; }

  Word insert(Word node, Word value) {
    if (2 * ++count_ > slots_.size()) {
      Vec<Slot> old(slots_.budget(), slots_.size() * (slots_.size() < (1 << 17) ? 8 : 2));
      std::swap(old, slots_);
      for (const Slot& slot : old)
        if (slot.value) slots_[locate(slot.node)] = slot;
    }
    slots_[locate(node)] = {node, value};
    return value;
  }

 private:
  struct Slot {
    Word node, value;
  };
  size_t locate(Word node) const {
    size_t mask = slots_.size() - 1, i = (stir(0, node >> 31 ? node : node / 32) * 8 + node / 4 % 8) & mask;
    while (slots_[i].value && slots_[i].node != node) i = (i + 1) & mask;
    return i;
  }

  Vec<Slot> slots_;
  size_t count_ = 0;
};

// A map from sequences of words to a nonzero word. A record is its value, its length and its words.
class SequenceMemo {
 public:
  struct Key {
    Key() = default;
    Key(const Word* words, size_t count) : words(words), count(Word(count)), hash(hash_words(count, words, count)) {}
    const Word* words;
    Word count, hash;
  };

  explicit SequenceMemo(const SharedBudget& budget) : records_(budget, 1), index_(budget) {}

  Word find(const Key& key) const {
    return records_[index_.find(key.hash, [&](Word at) {
      return records_[at + 1] == key.count && same_words(&records_[at + 2], key.words, key.count);
    })];
  }

  void prefetch(const Key& key) const { index_.prefetch(key.hash); }

  Word insert(const Key& key, Word value) {
    size_t at = records_.size();
    if (at + key.count + 2 > UINT32_MAX) throw OutOfMemory{};
    Word* record = records_.extend(key.count + 2);
    record[0] = value;
    record[1] = key.count;
    for (Word i = 0; i < key.count; ++i) record[2 + i] = key.words[i];
    index_.insert(key.hash, Word(at));
    return value;
  }

  void clear() {
    records_.truncate(1);
    index_.retain([](Word) { return false; });
  }

  size_t words() const { return records_.size(); }

 private:
  Vec<Word> records_;
  Index index_;
};

}  // namespace fmse
