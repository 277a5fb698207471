// Sorting the blocks by their classes, and listing the leaves that this makes.
#include <array>
#include <numeric>

#include "trie.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kTasks = 64, kSmallestTask = 256, kChunk = 1 << 16, kFewKeys = 48, kBatch = 128;

}  // namespace

// A radix sort. A key has the block in its low half, and in its high half the classes of as many levels as fit.
// The kind counts as one more level.
class Trie::Sorter {
 public:
  Sorter(const Trie& trie, const int32_t* kind, size_t kinds)
      : keys(trie.budget(), trie.blocks()), change(trie.budget(), trie.blocks()), trie_(trie), kind_(kind), spare_(trie.budget(), trie.blocks()) {
    for (size_t j = 0; j <= trie.axes_.size(); ++j) {
      const size_t classes = j < trie.axes_.size() ? trie.axes_[j].row_of.size() / trie.axes_[j].tables : kind ? kinds : 1;
      for (bits_.push_back(0); size_t{1} << bits_[j] < classes;) ++bits_[j];
    }
    const size_t count = trie.blocks();
    run_tasks(trie.threads_, (count + kChunk - 1) / kChunk, [&](size_t, size_t t) {
      const size_t first = t * kChunk, end = std::min(count, first + kChunk);
      std::iota(&keys[first], keys.data() + end, first);
      pack(0, first, end);
    });
    const Ends ends = distribute(0, count, 56);
    run_tasks(count < kChunk ? 1 : trie.threads_, 256, [&](size_t, size_t digit) { sort(ends[digit], ends[digit + 1], 48); });
    for (size_t digit = 1; digit < 256; ++digit)
      if (const size_t i = ends[digit]; i && i < count) change[i] = first_difference(0, keys[i - 1] ^ keys[i]);
    run_tasks(count < kChunk ? 1 : trie.threads_, 256, [&](size_t, size_t digit) { mark(0, ends[digit], ends[digit + 1]); });
  }

  Vec<uint64_t> keys;
  Vec<uint8_t> change;  // the first level at which each differs from the one before, or one past the kind's

 private:
  using Ends = std::array<size_t, 257>;

  // After the levels that share a key with this one.
  size_t key_end(size_t j) const {
    for (Word used = 0; j < bits_.size() && (used += bits_[j]) <= 32;) ++j;
    return j;
  }

  void pack(size_t level, size_t first, size_t end) {
    const size_t last = key_end(level), depth = trie_.axes_.size();
    std::pair<Word, Word> places[kBatch];
    for (uint64_t* batch = keys.data() + first; batch < keys.data() + end; batch += kBatch) {
      const size_t count = std::min<size_t>(kBatch, size_t(keys.data() + end - batch));
      for (size_t i = 0; i < count; ++i) places[i] = trie_.halves(Word(batch[i] = Word(batch[i])));
      for (size_t j = level, shift = 64; j < last; ++j) {
        if (!bits_[j]) continue;
        shift -= bits_[j];
        for (size_t i = 0; j == depth && i < count; ++i) batch[i] |= uint64_t(Word(kind_[Word(batch[i])])) << shift;
        if (j == depth) continue;
        const int32_t* classes = trie_.axes_[j].classes.data();
        const Word *high = trie_.tables_[j].high.data(), *low = trie_.tables_[j].low.data();
        for (size_t i = 0; i < count; ++i) batch[i] |= uint64_t(Word(classes[high[places[i].first] + low[places[i].second]])) << shift;
      }
    }
  }

  // A stable sort by the byte at `shift`.
  Ends distribute(size_t first, size_t end, int shift) {
    Ends ends{};
    for (size_t i = first; i < end; ++i) ++ends[(keys[i] >> shift & 255) + 1];
    ends[0] = first;
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    Ends next = ends;
    for (size_t i = first; i < end; ++i) spare_[next[keys[i] >> shift & 255]++] = keys[i];
    std::copy(spare_.data() + first, spare_.data() + end, keys.data() + first);
    return ends;
  }

  void sort(size_t first, size_t end, int shift) {
    if (shift < 32 || std::is_sorted(keys.data() + first, keys.data() + end)) return;
    if (end - first <= kFewKeys) return std::sort(keys.data() + first, keys.data() + end);
    if (end - first > kChunk) poll();
    const Ends ends = distribute(first, end, shift);
    for (size_t digit = 0; digit < 256; ++digit) sort(ends[digit], ends[digit + 1], shift - 8);
  }

  uint8_t first_difference(size_t j, uint64_t bits) const {
    for (Word used = bits_[j]; !used || !(bits >> (64 - used)); used += bits_[++j]) {}
    return uint8_t(j);
  }

  // Fills in `change` after the first of some sorted keys. Those that are equal are sorted by the later levels.
  void mark(size_t level, size_t first, size_t end) {
    const size_t later = key_end(level);
    for (size_t next = first; first < end; first = next) {
      while (next < end && !((keys[first] ^ keys[next]) >> 32)) ++next;
      if (next < end) change[next] = first_difference(level, keys[first] ^ keys[next]);
      if (later == bits_.size() || next - first == 1) std::fill(change.data() + first + 1, change.data() + next, uint8_t(bits_.size()));
      else pack(later, first, next), sort(first, next, 56), mark(later, first, next);
    }
  }

  const Trie& trie_;
  const int32_t* kind_;
  std::vector<Word> bits_;
  Vec<uint64_t> spare_;
};

void Trie::build(const int32_t* kind, size_t kinds) {
  const Sorter sorted(*this, kind, kinds);
  const size_t count = blocks(), depth = axes_.size();
  auto begins_leaf = [&](size_t i) { return sorted.change[i] <= depth; };
  size_t leaves = 0;
  for (size_t i = 0; i < count; ++i) leaves += begins_leaf(i);
  const size_t each = std::max((leaves + kTasks - 1) / kTasks, kSmallestTask);
  std::vector<size_t> first_keys;
  for (size_t i = 0, leaf = 0; i < count; leaf += begins_leaf(i++))
    if (leaf == first_keys.size() * each && begins_leaf(i)) first_keys.push_back(i), first_leaves_.push_back(leaf), streams_.emplace_back(budget());
  first_keys.push_back(count), first_leaves_.push_back(leaves);
  if (kind) kinds_ = Vec<Word>(budget(), leaves);
  if (leaves < count) firsts_ = Vec<Word>(budget(), leaves);
  std::atomic<size_t> nodes{0};
  run_tasks(threads_, streams_.size(), [&](size_t, size_t t) {
    Vec<uint16_t> stream(budget());
    size_t leaf = first_leaves_[t];
    for (size_t i = first_keys[t]; i < first_keys[t + 1]; ++i) {
      const Word block = Word(sorted.keys[i]);
      if (begins_leaf(i)) {
        size_t j = i == first_keys[t] ? 0 : sorted.change[i];
        uint16_t* entry = stream.extend(1 + depth - j);
        *entry++ = uint16_t(j);
        for (const auto place = halves(block); j < depth; ++j) *entry++ = uint16_t(class_of(j, place));
        if (kind) kinds_[leaf] = Word(kind[block]);
        if (firsts_.size()) firsts_[leaf] = block;
        ++leaf;
      }
      leaf_of_[block] = Word(leaf - 1);
    }
    streams_[t].append(stream.data(), stream.size());  // without the room that it grew into
    nodes += stream.size() - (leaf - first_leaves_[t]);
  });
  nodes_ = nodes;
}

}  // namespace fmse
