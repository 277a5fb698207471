// Building a trie.
#include "trie.hpp"

#include <cmath>

#include "workers.hpp"

#if defined(FMSE_HAS_AVX2) && defined(_MSC_VER)
#include <intrin.h>
#endif

namespace fmse {
namespace {

constexpr size_t kTasks = 64, kSmallestTask = 256;

const walks::Functions& best_walks() {
#if defined(FMSE_HAS_AVX2) && defined(_MSC_VER)
  int basic[4], extended[4];
  __cpuid(basic, 1), __cpuidex(extended, 7, 0);
  if ((basic[2] >> 27 & 3) == 3 && (_xgetbv(0) & 6) == 6 && extended[1] >> 5 & 1) return walks::kAvx2;
#elif defined(FMSE_HAS_AVX2)
  if (__builtin_cpu_supports("avx2")) return walks::kAvx2;
#endif
  return walks::kPortable;
}

// The sum of stride * value for each point of some axes, in row-major order.
std::vector<Word> offsets(const std::vector<Axis>& axes, const std::vector<size_t>& strides, size_t first, size_t end) {
  std::vector<Word> sums{0}, longer;
  for (size_t j = first; j < end; ++j, sums.swap(longer), longer.clear())
    for (Word sum : sums)
      for (size_t v = 0; v < axes[j].arity; ++v) longer.push_back(Word(sum + v * strides[j]));
  return sums;
}

}  // namespace

Trie::Trie(SharedBudget budget, std::vector<Axis> axes, size_t first_wide, const int32_t* places, size_t blocks,
           const Actions& actions, size_t threads, bool portable)
    : axes_(std::move(axes)), tables_(axes_.size()), lane_(actions.lane), places_(budget), order_(budget, blocks),
      kinds_(budget), rewards_(budget), threads_(threads), discount_(actions.discount), walks_(portable ? walks::kPortable : best_walks()) {
  auto parts = [](size_t count, size_t each) { return (count + each - 1) / each; };
  const size_t packs = parts(lane_.size(), walks::kPack), chunks = parts(packs, walks::kMostPacks);
  packs_ = parts(packs, chunks), width_ = chunks * packs_ * walks::kPack;
  for (const Axis& axis : axes_) size_ *= axis.arity;
  if (places) places_.append(reinterpret_cast<const Word*>(places), blocks);
  std::fill_n(rewards_.extend(actions.kinds * width_), actions.kinds * width_, -HUGE_VAL);
  for (size_t kind = 0; kind < actions.kinds; ++kind)
    std::copy_n(actions.rewards + kind * lane_.size(), lane_.size(), &rewards_[kind * width_]);
  narrow_ = lane_;
  for (size_t j = axes_.size(); j-- > 0;) {
    prepare_rows(j), prepare_classes(j);
    if (j < first_wide) continue;
    prepare_wide(j, narrow_);
    for (Word& lane : narrow_) lane = axes_[j].parent[lane];
  }
  narrow_.resize(width_);
  lay_out(all_actions_, first_wide), lay_out(by_lane_, axes_.size());
  spare_.reserve(threads + 2);
  build(actions.kind);
}

void Trie::prepare_rows(size_t j) {
  const Axis& axis = axes_[j];
  Tables& own = tables_[j];
  std::vector<walks::Row> distinct;
  for (const double* row = axis.rows.data(); row < axis.rows.data() + axis.rows.size(); row += axis.contexts * axis.arity) {
    const Word first = Word(own.values.size());
    for (Word v = 0; v < axis.arity; ++v) {
      bool possible = v + 1 == axis.arity && own.values.size() == first;  // no row is empty
      for (size_t c = 0; c < axis.contexts; ++c) possible |= row[c * axis.arity + v] != 0;
      if (!possible) continue;
      own.values.push_back(v);
      for (size_t c = 0; c < axis.contexts; ++c) own.weights.push_back(row[c * axis.arity + v]);
    }
    const Word terms = Word(own.values.size()) - first;
    const bool certain = terms == 1 && std::all_of(own.weights.end() - ptrdiff_t(axis.contexts), own.weights.end(), [](double w) { return w == 1; });
    distinct.push_back(certain ? walks::Row{own.values.back(), 0} : walks::Row{first, terms});
  }
  for (int32_t row : axis.row_of) own.rows.push_back(distinct[size_t(row)]);
  for (size_t i = 0; i < axis.noise.size(); ++i) own.transposed_noise.push_back(axis.noise[i % axis.arity * axis.arity + i / axis.arity]);
}

void Trie::prepare_wide(size_t j, const std::vector<Word>& lanes) {
  const Axis& axis = axes_[j];
  Tables& own = tables_[j];
  own.wide_first.push_back(0);
  for (const int32_t* rows = axis.row_of.data(); rows < axis.row_of.data() + axis.row_of.size(); rows += axis.tables) {
    for (Word v = 0; v < axis.arity; ++v) {
      auto weight = [&](size_t table) { return axis.rows[size_t(rows[table]) * axis.arity + v]; };
      bool possible = v + 1 == axis.arity && own.wide_values.size() == own.wide_first.back();
      for (size_t table = 0; table < axis.tables; ++table) possible |= weight(table) != 0;
      if (!possible) continue;
      own.wide_values.push_back(v);
      for (size_t a = 0; a < width_; ++a) own.wide_weights.push_back(a < lanes.size() ? weight(axis.table[lanes[a]]) : 0);
    }
    own.wide_first.push_back(Word(own.wide_values.size()));
  }
}

void Trie::prepare_classes(size_t j) {
  size_t middle = axes_.size();
  for (low_size_ = 1; middle > 0 && low_size_ * low_size_ < size_;) low_size_ *= axes_[--middle].arity;
  tables_[j].high = offsets(axes_, axes_[j].strides, 0, middle);
  tables_[j].low = offsets(axes_, axes_[j].strides, middle, axes_.size());
}

void Trie::lay_out(Layout& layout, size_t first_wide) const {
  size_t rest = size_, lanes = 0, widened = 1;
  for (size_t j = 0; j < axes_.size(); ++j) {
    const Axis& axis = axes_[j];
    const Tables& own = tables_[j];
    if (j == first_wide) widened = rest;
    rest /= axis.arity;
    layout.levels.push_back({axis.arity, rest, axis.parent.size(), axis.tables, axis.parent.data(), axis.table.data(), own.rows.data(),
                             own.values.data(), own.weights.data(), axis.contexts, axis.context.empty() ? nullptr : axis.context.data(),
                             lanes, layout.scratch, own.wide_first.data(), own.wide_values.data(), own.wide_weights.data()});
    const bool sums = std::any_of(own.rows.begin(), own.rows.end(), [](walks::Row row) { return row.terms; });
    layout.scratch += ((j >= first_wide ? width_ : sums * axis.parent.size()) * rest + 7) / 8 * 8;
    lanes += axis.parent.size();
  }
  layout.levels.emplace_back();
  layout.levels.back().rest = widened, layout.levels.back().buffer = layout.scratch;
  layout.scratch += widened * width_;
  layout.shape = {layout.levels.data(), axes_.size(), first_wide, lane_.size(), width_, packs_, lane_.data(), narrow_.data(), lanes, rewards_.data(), discount_};
}

Word Trie::class_of(size_t j, Word block) const {
  const Word place = places_.size() ? places_[block] : block, high = place / Word(low_size_);
  return Word(axes_[j].classes[tables_[j].high[high] + tables_[j].low[place - high * Word(low_size_)]]);
}

// Leaves each block's class in the high half of its key.
void Trie::sort_by_class(size_t j, Range range, uint64_t* all_keys) {
  Word* blocks = &order_[range.first];
  uint64_t* keys = all_keys + range.first;
  bool sorted = true;
  for (size_t i = 0; i < range.count; ++i) {
    keys[i] = uint64_t(class_of(j, blocks[i])) << 32 | blocks[i];
    sorted &= i == 0 || keys[i - 1] < keys[i];
  }
  if (sorted) return;
  const size_t classes = axes_[j].row_of.size() / axes_[j].tables;
  if (range.count <= std::max<size_t>(8, classes / 4)) {
    std::sort(keys, keys + range.count);
    for (size_t i = 0; i < range.count; ++i) blocks[i] = Word(keys[i]);
    return;
  }
  Scratch<Word, 256> starts(classes + 1);
  std::fill_n(starts.data(), classes + 1, 0);
  for (size_t i = 0; i < range.count; ++i) ++starts[(keys[i] >> 32) + 1];
  for (size_t c = 1; c < classes; ++c) starts[c] += starts[c - 1];
  for (size_t i = 0; i < range.count; ++i) blocks[starts[keys[i] >> 32]++] = Word(keys[i]);
  for (size_t c = 0, i = 0; c < classes; ++c)
    for (; i < starts[c]; ++i) keys[i] = uint64_t(c) << 32;
}

template <class Visit>
static void for_each_class(const uint64_t* keys, size_t first, size_t end, Visit visit) {
  for (size_t next = first; first < end; first = next) {
    const Word number = Word(keys[first] >> 32);
    while (next < end && keys[next] >> 32 == number) ++next;
    visit(number, first, next - first);
  }
}

// Sorts the top of the trie, down to subtries of at most so many blocks.
void Trie::divide(size_t j, Range range, size_t most, uint64_t* keys, std::vector<std::pair<size_t, Range>>& pieces) {
  if (j == axes_.size() || range.count <= most) return pieces.emplace_back(j, range), void();
  poll();
  sort_by_class(j, range, keys);
  for_each_class(keys, range.first, range.first + range.count, [&](Word, size_t first, size_t count) { divide(j + 1, {first, count}, most, keys, pieces); });
}

// `from` is the first level of `path` that has changed since the last leaf.
void Trie::grow(size_t j, Range range, uint64_t* keys, Word* path, size_t& from, Vec<uint16_t>& stream) {
  const size_t depth = axes_.size();
  if (j == depth || range.count == 1) {
    for (; j < depth; ++j) path[j] = class_of(j, order_[range.first]);
    uint16_t* entry = stream.extend(1 + depth - from);
    *entry++ = uint16_t(from);
    for (; from < depth; ++from) *entry++ = uint16_t(path[from]);
    order_[range.first] |= walks::kNewLeaf;
    return;
  }
  if (range.count > 4096) poll();
  sort_by_class(j, range, keys);
  for_each_class(keys, range.first, range.first + range.count, [&](Word number, size_t first, size_t count) {
    path[j] = number, from = std::min(from, j);
    grow(j + 1, {first, count}, keys, path, from, stream);
  });
}

void Trie::build(const int32_t* kind) {
  const size_t count = blocks(), most = std::max(count / kTasks, kSmallestTask);
  Vec<uint64_t> keys(budget(), count);
  for (Word block = 0; block < count; ++block) order_[block] = block;
  std::vector<std::pair<size_t, Range>> pieces;
  divide(0, {0, count}, most, keys.data(), pieces);
  std::vector<size_t> first_piece;
  for (size_t p = 0; p < pieces.size(); ++p) {
    const Range range = pieces[p].second;
    if (ranges_.empty() || ranges_.back().count + range.count > most)
      ranges_.push_back({range.first, 0}), first_piece.push_back(p), streams_.emplace_back(budget());
    ranges_.back().count += range.count;
  }
  first_piece.push_back(pieces.size());
  if (kind) kinds_ = Vec<Word>(budget(), count);
  std::atomic<size_t> nodes{0};
  run_tasks(threads_, ranges_.size(), [&](size_t, size_t t) {
    Word path[walks::kMostLevels] = {};
    Vec<uint16_t> stream(budget());
    for (size_t p = first_piece[t], from = 0; p < first_piece[t + 1]; ++p) {
      const auto [level, range] = pieces[p];
      for (size_t j = 0; j < level; ++j)
        if (Word number = class_of(j, order_[range.first]); std::exchange(path[j], number) != number) from = std::min(from, j);
      grow(level, range, keys.data(), path, from, stream);
    }
    streams_[t].append(stream.data(), stream.size());  // without the room that it grew into
    size_t leaves = 0;
    for (size_t i = ranges_[t].first; i < ranges_[t].first + ranges_[t].count; ++i) {
      leaves += order_[i] >> 31;
      if (kind) kinds_[i] = Word(kind[order_[i] & ~walks::kNewLeaf]);
    }
    nodes += stream.size() - leaves;
  });
  nodes_ = nodes;
}

}  // namespace fmse
