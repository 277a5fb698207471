// The tables of a trie.
#include "trie.hpp"

#include <bitset>
#include <cmath>

#if defined(FMSE_HAS_AVX2) && defined(_MSC_VER)
#include <intrin.h>
#endif

namespace fmse {
namespace {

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
    : axes_(std::move(axes)), tables_(axes_.size()), lane_(actions.lane), places_(budget), leaf_of_(budget, blocks),
      firsts_(budget), kinds_(budget), rewards_(budget), spares_(std::make_shared<Spares>(budget, threads + 6)),
      threads_(threads), discount_(actions.discount), walks_(portable ? walks::kPortable : best_walks()) {
  auto parts = [](size_t count, size_t each) { return (count + each - 1) / each; };
  const size_t packs = parts(lane_.size(), walks::kPack), chunks = parts(packs, walks::kMostPacks);
  packs_ = parts(packs, chunks), width_ = chunks * packs_ * walks::kPack;
  for (const Axis& axis : axes_) size_ *= axis.arity, noisy_ |= !axis.noise.empty();
  if (places) places_.append(reinterpret_cast<const Word*>(places), blocks);
  std::fill_n(rewards_.extend(actions.kinds * width_), actions.kinds * width_, -HUGE_VAL);
  for (size_t kind = 0; kind < actions.kinds; ++kind)
    std::copy_n(actions.rewards + kind * lane_.size(), lane_.size(), &rewards_[kind * width_]);
  steps_.resize(lane_.size() * axes_.size());
  for (size_t a = 0; a < lane_.size(); ++a)
    for (Word j = Word(axes_.size()), lane = lane_[a]; j-- > 0; lane = axes_[j].parent[lane]) steps_[a * axes_.size() + j] = {lane, axes_[j].table[lane]};
  narrow_ = lane_;
  for (size_t j = axes_.size(); j-- > 0;) {
    prepare_rows(j), prepare_classes(j);
    if (j < first_wide) continue;
    prepare_wide(j, narrow_);
    for (Word& lane : narrow_) lane = axes_[j].parent[lane];
  }
  narrow_.resize(width_);
  unusual_ends_ = {0};
  for (size_t a = 0; a < lane_.size(); ++a, unusual_ends_.push_back(Word(unusual_.size())))
    for (Word j = 0; j < axes_.size(); ++j)
      if (steps_[a * axes_.size() + j].table) unusual_.push_back(j);
  lay_out(all_actions_, first_wide), lay_out(by_lane_, axes_.size());
  build(actions.kind, actions.kinds);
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
  for (int32_t row : axis.row_of) own.rows.push_back(distinct[size_t(row)]), own.sums |= own.rows.back().terms > 0;
  if (j + tail_ + 1 == axes_.size() && tail_ < walks::kLongestTail && axis.arity == 2 && axis.context.empty()) {
    ++tail_;
    for (int32_t row : axis.row_of) own.pairs.insert(own.pairs.end(), {axis.rows[2 * size_t(row)], axis.rows[2 * size_t(row) + 1]});
  }
  for (size_t i = 0; i < axis.noise.size(); ++i) own.transposed_noise.push_back(axis.noise[i % axis.arity * axis.arity + i / axis.arity]);
}

// For the class whose wide terms were added last.
walks::Patch Trie::patch(const Tables& own, size_t actions) const {
  const size_t packs = width_ / walks::kPack;
  walks::Patch best{0, walks::kNoPatch};
  size_t fewest = packs / 2 + 1;
  for (size_t k = own.wide_first.end()[-2]; packs < 32 && own.wide_first.back() - own.wide_first.end()[-2] <= 16 && k < own.wide_first.back(); ++k) {
    Word bits = 0;
    for (size_t other = own.wide_first.end()[-2]; other < own.wide_first.back(); ++other)
      for (size_t a = 0; a < actions; ++a) bits |= Word{own.wide_weights[other * width_ + a] != (other == k)} << a / walks::kPack;
    const size_t count = std::bitset<32>(bits).count();
    if (count < fewest) fewest = count, best = {own.wide_values[k], bits};
  }
  return best;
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
    own.patches.push_back(patch(own, lanes.size()));
  }
}

void Trie::prepare_classes(size_t j) {
  size_t middle = axes_.size();
  for (low_size_ = 1; middle > 0 && size_t(low_size_) * low_size_ < size_;) low_size_ *= Word(axes_[--middle].arity);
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
                             lanes, layout.scratch, own.wide_first.data(), own.wide_values.data(), own.wide_weights.data(), own.patches.data(), own.pairs.data()});
    layout.scratch += ((j >= first_wide ? width_ : own.sums * axis.parent.size()) * rest + 7) / 8 * 8;
    lanes += axis.parent.size();
  }
  layout.levels.emplace_back();
  layout.levels.back().rest = widened, layout.levels.back().buffer = layout.scratch;
  layout.scratch += widened * width_;
  layout.shape = {layout.levels.data(), axes_.size(), first_wide, lane_.size(), width_, packs_, steps_.data(), narrow_.data(), tail_,
                  unusual_.data(), unusual_ends_.data(), lanes, rewards_.data(), discount_};
}

}  // namespace fmse
