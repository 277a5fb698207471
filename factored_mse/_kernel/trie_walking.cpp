// Using a trie: scratch space, threads, the noise that is applied to the whole tensor first, and the passes over blocks.
#include <numeric>

#include "trie.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kCached = 1 << 15;  // doubles that stay near the processor
constexpr size_t kAhead = 32;        // blocks whose leaves are being fetched
constexpr size_t kLarge = 1 << 22;   // points of a tensor

template <class Work>
void in_chunks(size_t threads, size_t count, Work work) {
  run_tasks(count < 4 * kCached ? 1 : threads, (count + kCached - 1) / kCached,
            [&](size_t, size_t t) { work(t * kCached, std::min(count, (t + 1) * kCached)); });
}

}  // namespace

class Trie::Walker {
 public:
  Walker(const Trie& trie, const Layout& layout, size_t columns)
      : scratch_(trie.spares_, layout.scratch * columns + 8), slots_(trie.budget(), layout.shape.lanes), stamps_(trie.budget(), layout.shape.lanes),
        gathered_(trie.budget(), layout.shape.lanes) {
    path.scratch = scratch_.data() + (64 - reinterpret_cast<uintptr_t>(scratch_.data()) % 64) % 64 / sizeof(double);
    path.slots = slots_.data(), path.stamps = stamps_.data(), path.gathered = gathered_.data();
  }

  alignas(128) walks::Path path{};

 private:
  Loan scratch_;
  Vec<double*> slots_;
  Vec<uint64_t> stamps_;
  Vec<walks::Gathered> gathered_;
};

// One block as a task, with an entry for each action.
struct Trie::Leaf {
  Leaf(const Trie& trie, size_t block) : stream{0}, actions(trie.actions()), ends{0, Word(trie.actions())} {
    for (size_t j = 0; j < trie.axes_.size(); ++j) stream.push_back(uint16_t(trie.class_of(j, trie.halves(Word(block)))));
    std::iota(actions.begin(), actions.end(), uint16_t{0});
  }
  walks::Task task() const { return {stream.data(), 0, 1}; }
  walks::Entries entries() const { return {actions.data(), ends}; }

  std::vector<uint16_t> stream, actions;
  Word ends[2];
};

// Columns go through a walk together, as far as memory is spared. That changes no result.
std::vector<Trie::Batch> Trie::batches(size_t columns) const {
  size_t most = 8;
  const size_t each = sizeof(double) * (2 * size_ + leaves() + threads_ * by_lane_.scratch);
  while (most > 1 && most * each > std::min<size_t>((budget()->limit - budget()->used + spares_->bytes()) / 2, size_t{1} << 31)) most /= 2;
  std::vector<Batch> all;
  for (size_t first = 0; first < columns; first += all.back().count) {
    const size_t left = columns - first, count = std::min(left == 5 || left == 6 ? 4 : left, most);
    all.push_back({columns, first, count, count <= 2 ? count : count <= 4 ? size_t{4} : 8});
  }
  return all;
}

// Calls work(part, path) for each part.
template <class Work>
void Trie::walk(const Layout& layout, size_t columns, size_t parts, Work work) const {
  // Scratch space may be several tensors, so a thread that would not have room is not started.
  const size_t room = budget()->limit - budget()->used, each = layout.scratch * columns * sizeof(double) + (4 << 20);
  std::vector<std::optional<Walker>> walkers(std::clamp<size_t>(room / each, 1, threads_));
  run_tasks(walkers.size(), parts, [&](size_t thread, size_t part) {
    if (!walkers[thread]) walkers[thread].emplace(*this, layout, columns);
    work(part, walkers[thread]->path);
  });
}

double* Trie::as_tensor(const double* values, Batch batch, std::optional<Loan>& storage) const {
  const bool as_it_is = !places_.size() && batch.width == batch.columns;
  if (as_it_is && !noisy_) return const_cast<double*>(values);  // expectations only read it
  // Without noise, only the blocks' places are ever written, so the others stay 0 from one loan to the next.
  double* tensor = storage.emplace(spares_, size_ * batch.width, places_.size() && !noisy_).data();
  if (places_.size() && noisy_)
    in_chunks(threads_, size_ * batch.width, [&](size_t first, size_t end) { std::fill(tensor + first, tensor + end, 0.0); });
  unrolling(batch.width, [&](auto width) {
    in_chunks(threads_, as_it_is ? 0 : blocks(), [&](size_t first, size_t end) {
      for (size_t b = first; b < end; ++b)
        for (size_t c = 0; c < width; ++c)
          tensor[(places_.size() ? places_[b] : b) * width + c] = c < batch.count ? values[b * batch.columns + batch.first + c] : 0;
    });
  });
  add_noise(tensor, batch.width, false, as_it_is ? values : nullptr);
  return tensor;
}

void Trie::from_tensor(double* tensor, Batch batch, double* result) const {
  add_noise(tensor, batch.width, true, nullptr);
  unrolling(batch.count, [&](auto count) {
    in_chunks(threads_, tensor == result ? 0 : blocks(), [&](size_t first, size_t end) {
      for (size_t b = first; b < end; ++b)
        for (size_t c = 0; c < count; ++c) result[b * batch.columns + batch.first + c] = tensor[(places_.size() ? places_[b] : b) * batch.width + c];
    });
  });
}

// The Kronecker product of the noise matrices, a few axes at a time, on tiles that fit the cache.
// With a `source`, the first pass copies each tile from there.
void Trie::add_noise(double* tensor, size_t columns, bool transposed, const double* source) const {
  for (size_t end = axes_.size(), first, inner = columns; end > 0; end = first, source = nullptr) {
    const size_t tile = std::min(inner, std::max<size_t>(kCached / (size_ * columns / inner), 16));
    size_t height = axes_[first = end - 1].arity;
    while (first > 0 && height * axes_[first - 1].arity * tile <= kCached) height *= axes_[--first].arity;
    const size_t stride = std::exchange(inner, inner * height), across = (stride + tile - 1) / tile, tiles = size_ * columns / inner * across;
    if (!source && std::all_of(&axes_[first], &axes_[end - 1] + 1, [](const Axis& axis) { return axis.noise.empty(); })) continue;
    auto apply = [&](double* part, size_t width) {
      auto matrix = [&](size_t j) { return (transposed ? tables_[j].transposed_noise : axes_[j].noise).data(); };
      for (size_t j = end, rest = width; j-- > first; rest *= axes_[j].arity) {
        if (axes_[j].noise.empty()) continue;
        const bool two = j > first && axes_[j].noise.size() == 4 && axes_[j - 1].noise.size() == 4 && rest % walks::kPack == 0;
        walks_.apply({axes_[j].arity, rest, matrix(j), two ? matrix(j - 1) : nullptr}, part, height * width);
        if (two) rest *= axes_[j--].arity;
      }
    };
    const size_t batch = ((size_ < kLarge ? 1 : 16) * kCached - 1) / (height * tile) + 1;
    run_tasks(size_ * columns < 2 * kCached ? 1 : threads_, (tiles + batch - 1) / batch, [&](size_t, size_t t) {
      std::vector<double> copy(stride > tile ? height * tile : 0);
      for (size_t at = t * batch; at < std::min(tiles, (t + 1) * batch); ++at) {
        const size_t offset = at % across * tile, width = std::min(tile, stride - offset), start = at / across * inner + offset;
        double* corner = tensor + start;
        if (source) std::copy_n(source + start, inner, corner);
        for (size_t row = 0; stride > tile && row < height; ++row) {
          for (size_t i = 0; row + 8 < height && i < width; i += 8) prefetch(corner + (row + 8) * stride + i);
          std::copy_n(corner + row * stride, width, &copy[row * width]);
        }
        apply(stride > tile ? copy.data() : corner, width);
        for (size_t row = 0; stride > tile && row < height; ++row) std::copy_n(&copy[row * width], width, corner + row * stride);
      }
    });
  }
}

template <class Action>
void Trie::best(const double* values, const double* shared, double* maxima, Action* chosen, double tolerance) const {
  std::optional<Loan> storage;
  const Loan most(spares_, leaves() + leaves() / 4 + 1);
  uint16_t* first_best = chosen ? new (most.data() + leaves()) uint16_t[leaves()] : nullptr;
  double* tensor = as_tensor(values, {1, 0, 1, 1}, storage);
  walk(all_actions_, 1, streams_.size(), [&](size_t t, walks::Path& path) {
    walks_.best(all_actions_.shape, task(t), path, tensor, kinds_.data(), most.data(), first_best, tolerance);
  });
  in_chunks(threads_, blocks(), [=, by_leaf = most.data(), leaf_of = leaf_of_.data()](size_t first, size_t end) {
    for (size_t b = first; b < end; ++b) {
      if (b + kAhead < end) prefetch(by_leaf + leaf_of[b + kAhead]);
      maxima[b] = by_leaf[leaf_of[b]] + shared[b];
      if (chosen) chosen[b] = Action(first_best[leaf_of[b]]);
    }
  });
}

template <class Action>
Trie::Rule Trie::rule(const Action* actions, const double* probabilities, size_t width) const {
  Rule rule{this, width, Vec<uint16_t>(budget(), leaves()), Vec<Word>(budget()), Vec<Word>(budget()), Vec<double>(budget()), Vec<Word>(budget())};
  if (!probabilities) {
    in_chunks(threads_, leaves(), [&](size_t first, size_t end) {
      for (size_t i = first; i < end; ++i) firsts_.size() ? rule.actions[i] = actions[firsts_[i]] : rule.actions[leaf_of_[i]] = actions[i];
    });
    std::atomic<bool> differs{false};
    in_chunks(threads_, leaves() < blocks() ? blocks() : 0, [&](size_t first, size_t end) {
      const uint16_t* by_leaf = rule.actions.data();
      const Word* leaf = leaf_of_.data();
      int bits = 0;
      for (size_t b = first; b < end; ++b) bits |= by_leaf[leaf[b]] ^ actions[b];
      if (bits) differs = true;
    });
    if (!differs) return with_places(std::move(rule));
  }
  if (blocks() * width > UINT32_MAX) throw OutOfMemory{};
  rule.actions = Vec<uint16_t>(budget(), blocks() * width);
  rule.ends = Vec<Word>(budget(), leaves() + 2), rule.first = Vec<Word>(budget(), blocks());
  if (probabilities) rule.probabilities.append(probabilities, blocks() * width);
  for (size_t b = 0; b < blocks(); ++b) rule.ends[leaf_of_[b] + 2] += Word(width);
  std::partial_sum(rule.ends.begin(), rule.ends.end(), rule.ends.begin());
  for (size_t b = 0; b < blocks(); ++b) {
    Word& next = rule.ends[leaf_of_[b] + 1];
    rule.first[b] = next;
    for (size_t at = b * width; at < (b + 1) * width; ++at) rule.actions[next++] = !probabilities || probabilities[at] ? uint16_t{actions[at]} : walks::kNoAction;
  }
  return with_places(std::move(rule));
}

Trie::Rule Trie::with_places(Rule rule) const {
  if (std::any_of(tables_.begin(), tables_.end(), [](const Tables& own) { return own.sums; })) return rule;
  rule.places = Vec<Word>(budget(), rule.actions.size());
  run_tasks(threads_, streams_.size(), [&](size_t, size_t t) {
    walks_.look_up(by_lane_.shape, task(t), {rule.actions.data(), rule.ends.data()}, rule.places.data());
  });
  return rule;
}

template void Trie::best(const double*, const double*, double*, uint8_t*, double) const;
template void Trie::best(const double*, const double*, double*, uint16_t*, double) const;
template Trie::Rule Trie::rule(const uint8_t*, const double*, size_t) const;
template Trie::Rule Trie::rule(const uint16_t*, const double*, size_t) const;

void Trie::affine(const Rule& rule, const double* values, size_t columns, const double* immediate, double discount, double* result) const {
  const Word* first_entry = rule.first.size() ? rule.first.data() : leaf_of_.data();
  for (const Batch batch : batches(columns)) {
    std::optional<Loan> storage;
    const Loan expected(spares_, rule.actions.size() * batch.width);
    double* tensor = as_tensor(values, batch, storage);
    unrolling(batch.width, [&](auto width) {
      in_chunks(threads_, rule.places.size(), [=, places = rule.places.data(), to = expected.data()](size_t first, size_t end) {
        for (size_t entry = first; entry < end; ++entry)
          for (size_t c = 0; c < width; ++c) to[entry * width + c] = tensor[places[entry] * width + c];
      });
    });
    walk(by_lane_, batch.width, rule.places.size() ? 0 : streams_.size(), [&](size_t t, walks::Path& path) {
      walks_.expect(by_lane_.shape, task(t), path, tensor, batch.width, {rule.actions.data(), rule.ends.data()}, expected.data());
    });
    const double *sums = expected.data(), *chances = rule.probabilities.data();
    unrolling(batch.count, [&](auto count) {
      in_chunks(threads_, blocks(), [=, width = rule.width](size_t first, size_t end) {
        for (size_t b = first; b < end; ++b) {
          if (b + kAhead < end) prefetch(sums + first_entry[b + kAhead] * batch.width);
          for (size_t c = 0, at = b * columns + batch.first; c < count; ++c) {
            const double* own = sums + first_entry[b] * batch.width + c;
            double sum = chances ? 0 : *own;
            for (size_t i = 0; chances && i < width; ++i)
              if (const double chance = chances[b * width + i]) sum += chance * own[i * batch.width];
            result[at + c] = immediate[at + c] + discount * sum;
          }
        }
      });
    });
  }
}

// Where blocks share entries, each part of the blocks is added up apart, so that the order of the sums is fixed.
void Trie::by_entry(const Rule& rule, const double* weights, Batch batch, double* entries) const {
  const size_t size = rule.actions.size() * batch.width;
  const Word* first_entry = rule.first.size() ? rule.first.data() : leaf_of_.data();
  auto add = [&](double* to, size_t first, size_t end) {
    unrolling(batch.count, [&](auto count) {
      const double* chances = rule.probabilities.data();
      for (size_t b = first, width = rule.width; b < end; ++b) {
        if (b + kAhead < end) prefetch(to + first_entry[b + kAhead] * batch.width);
        const double* __restrict from = weights + b * batch.columns + batch.first;
        double* __restrict own = to + first_entry[b] * batch.width;
        for (size_t c = 0; !chances && c < count; ++c) own[c] += from[c];
        for (size_t i = 0; chances && i < width; ++i)
          for (size_t c = 0; c < count; ++c) own[i * batch.width + c] += chances[b * width + i] * from[c];
      }
    });
  };
  in_chunks(threads_, size, [&](size_t first, size_t end) { std::fill(entries + first, entries + end, 0.0); });
  if (rule.actions.size() >= blocks()) return in_chunks(threads_, blocks(), [&](size_t first, size_t end) { add(entries, first, end); });
  if (blocks() < kLarge) return add(entries, 0, blocks());
  const Loan loan(spares_, size);
  double* second = loan.data();
  in_chunks(threads_, size, [&](size_t first, size_t end) { std::fill(second + first, second + end, 0.0); });
  run_tasks(threads_, 2, [&](size_t, size_t half) { add(half ? second : entries, blocks() * half / 2, blocks() * (half + 1) / 2); });
  in_chunks(threads_, size, [&](size_t first, size_t end) { std::transform(second + first, second + end, entries + first, entries + first, std::plus()); });
}

void Trie::spread(const Rule& rule, const double* weights, size_t columns, double* result) const {
  // Each part sums into its own tensor, so their number must not follow the threads'. Look-ups are not worth two.
  const size_t tasks = streams_.size(), parts = std::min<size_t>(tasks, size_ < kCached / 2 || rule.places.size() ? 1 : size_ < kLarge ? 4 : 2);
  for (const Batch batch : batches(columns)) {
    const size_t size = size_ * batch.width;
    const Loan entries(spares_, rule.actions.size() * batch.width);
    by_entry(rule, weights, batch, entries.data());
    std::vector<std::optional<Loan>> storage(parts);
    std::vector<double*> sums(parts, result);
    for (size_t part = !places_.size() && batch.width == columns; part < parts; ++part) sums[part] = storage[part].emplace(spares_, size).data();
    in_chunks(threads_, size, [&](size_t first, size_t end) {
      for (double* part : sums) std::fill(part + first, part + end, 0.0);
    });
    unrolling(batch.width, [=, places = rule.places.data(), count = rule.places.size(), from = entries.data(), to = sums[0]](auto width) {
      for (size_t entry = 0; entry < count; ++entry) {
        if (entry + kAhead < count) prefetch(to + places[entry + kAhead] * width);
        for (size_t c = 0; c < width; ++c) to[places[entry] * width + c] += from[entry * width + c];
      }
    });
    walk(by_lane_, batch.width, rule.places.size() ? 0 : parts, [&](size_t part, walks::Path& path) {
      for (size_t t = tasks * part / parts, end = tasks * (part + 1) / parts; t < end; ++t)
        walks_.spread(by_lane_.shape, task(t), path, sums[part], batch.width, {rule.actions.data(), rule.ends.data()}, entries.data(), t + 1 == end);
    });
    in_chunks(threads_, size, [&](size_t first, size_t end) {
      for (size_t part = 1; part < parts; ++part)
        for (size_t i = first; i < end; ++i) sums[0][i] += sums[part][i];
    });
    from_tensor(sums[0], batch, result);
  }
}

void Trie::expect_at(size_t block, const double* values, size_t columns, double* result) const {
  const Leaf leaf(*this, block);
  for (const Batch batch : batches(columns)) {
    std::optional<Loan> storage;
    std::vector<double> expected(actions() * batch.width);
    double* tensor = as_tensor(values, batch, storage);
    Walker walker(*this, by_lane_, batch.width);
    walks_.expect(by_lane_.shape, leaf.task(), walker.path, tensor, batch.width, leaf.entries(), expected.data());
    for (size_t a = 0; a < actions(); ++a) std::copy_n(&expected[a * batch.width], batch.count, result + a * columns + batch.first);
  }
}

void Trie::spread_at(size_t block, const double* weights, double* result) const {
  std::optional<Loan> storage;
  double* tensor = places_.size() ? storage.emplace(spares_, size_).data() : result;
  in_chunks(threads_, size_, [&](size_t first, size_t end) { std::fill(tensor + first, tensor + end, 0.0); });
  const Leaf leaf(*this, block);
  Walker walker(*this, by_lane_, 1);
  walks_.spread(by_lane_.shape, leaf.task(), walker.path, tensor, 1, leaf.entries(), weights, true);
  from_tensor(tensor, {1, 0, 1, 1}, result);
}

}  // namespace fmse
