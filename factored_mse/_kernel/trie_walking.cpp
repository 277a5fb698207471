// Using a trie: scratch space, threads, and the noise that is applied to the whole tensor first.
#include "trie.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kCached = 1 << 14;  // doubles that stay near the processor
constexpr size_t kSpreadParts = 4;   // each sums into its own tensor, so their number must not follow the threads'

template <class Work>
void in_chunks(size_t threads, size_t count, Work work) {
  run_tasks(count < 8 * kCached ? 1 : threads, (count + 4 * kCached - 1) / (4 * kCached),
            [&](size_t, size_t t) { work(t * 4 * kCached, std::min(count, (t + 1) * 4 * kCached)); });
}

}  // namespace

// Unset numbers, from an earlier walk if one left enough, since fresh pages are slow.
class Trie::Borrowed {
 public:
  Borrowed(const Trie& trie, size_t size) : trie_(trie), numbers_(trie.budget()) {
    {
      std::lock_guard lock(trie.spare_mutex_);
      auto fits = std::find_if(trie.spare_.begin(), trie.spare_.end(), [&](const Vec<double>& spare) { return spare.size() == size; });
      if (fits != trie.spare_.end()) numbers_ = std::move(*fits), trie.spare_.erase(fits);
      else if (trie.spare_.size() > trie.threads_ || !affordable()) trie.spare_.clear();
    }
    if (!numbers_.size()) numbers_ = Vec<double>(trie.budget(), size);
  }
  ~Borrowed() {
    std::lock_guard lock(trie_.spare_mutex_);
    if (affordable() && trie_.spare_.size() < trie_.spare_.capacity()) trie_.spare_.push_back(std::move(numbers_));
  }

  double* data() const { return numbers_.data(); }

 private:
  bool affordable() const { return trie_.budget()->used < trie_.budget()->limit / 4 * 3; }

  const Trie& trie_;
  Vec<double> numbers_;
};

class Trie::Walker {
 public:
  Walker(const Trie& trie, const Layout& layout, size_t columns)
      : scratch_(trie, layout.scratch * columns + 8), slots_(trie.budget(), layout.shape.lanes), stamps_(trie.budget(), layout.shape.lanes) {
    path.scratch = scratch_.data() + (64 - reinterpret_cast<uintptr_t>(scratch_.data()) % 64) % 64 / sizeof(double);
    path.slots = slots_.data(), path.stamps = stamps_.data();
  }

  alignas(128) walks::Path path{};

 private:
  Borrowed scratch_;
  Vec<double*> slots_;
  Vec<uint64_t> stamps_;
};

// One block as a task. Each action is given a "block" of its own.
struct Trie::Leaf {
  Leaf(const Trie& trie, size_t block) : stream{0} {
    for (size_t j = 0; j < trie.axes_.size(); ++j) stream.push_back(uint16_t(trie.class_of(j, Word(block))));
    for (Word a = 0; a < trie.actions(); ++a) blocks.push_back(a ? a : walks::kNewLeaf), actions.push_back(int32_t(a));
  }
  walks::Task task() const { return {stream.data(), blocks.data(), nullptr, blocks.size()}; }
  walks::Rule rule() const { return {actions.data(), nullptr, 1}; }

  std::vector<uint16_t> stream;
  std::vector<Word> blocks;
  std::vector<int32_t> actions;
};

walks::Task Trie::task(size_t number) const {
  const Range range = ranges_[number];
  return {streams_[number].data(), &order_[range.first], kinds_.size() ? &kinds_[range.first] : nullptr, range.count};
}

template <class Work>
void Trie::walk(const Layout& layout, size_t columns, Work work) const {
  // Scratch space may be several tensors, so a thread that would not have room is not started.
  const size_t room = budget()->limit - budget()->used, each = layout.scratch * columns * sizeof(double) + (4 << 20);
  std::vector<std::optional<Walker>> walkers(std::clamp<size_t>(room / each, 1, threads_));
  run_tasks(walkers.size(), ranges_.size(), [&](size_t thread, size_t number) {
    if (!walkers[thread]) walkers[thread].emplace(*this, layout, columns);
    work(task(number), walkers[thread]->path);
  });
}

double* Trie::as_tensor(const double* values, size_t columns, std::optional<Borrowed>& storage) const {
  const bool noisy = std::any_of(axes_.begin(), axes_.end(), [](const Axis& axis) { return !axis.noise.empty(); });
  if (!noisy && !places_.size()) return const_cast<double*>(values);  // expectations only read it
  double* tensor = storage.emplace(*this, size_ * columns).data();
  if (places_.size()) in_chunks(threads_, size_ * columns, [&](size_t first, size_t end) { std::fill(tensor + first, tensor + end, 0.0); });
  in_chunks(threads_, blocks(), [&](size_t first, size_t end) {
    if (!places_.size()) std::copy(values + first * columns, values + end * columns, tensor + first * columns);
    else if (columns == 1) for (size_t b = first; b < end; ++b) tensor[places_[b]] = values[b];
    else for (size_t b = first; b < end; ++b) std::copy_n(values + b * columns, columns, tensor + places_[b] * columns);
  });
  add_noise(tensor, columns, false);
  return tensor;
}

void Trie::from_tensor(Vec<double>& tensor, double* result) const {
  add_noise(tensor.data(), 1, true);
  in_chunks(threads_, blocks(), [&](size_t first, size_t end) {
    for (size_t b = first; b < end; ++b) result[b] = tensor[places_.size() ? places_[b] : b];
  });
}

// The Kronecker product of the noise matrices, a few axes at a time, on tiles that fit the cache.
void Trie::add_noise(double* tensor, size_t columns, bool transposed) const {
  for (size_t end = axes_.size(), first, inner = columns; end > 0; end = first) {
    const size_t tile = std::min<size_t>(inner, 16);
    size_t height = axes_[first = end - 1].arity;
    while (first > 0 && height * axes_[first - 1].arity * tile <= kCached) height *= axes_[--first].arity;
    const size_t stride = std::exchange(inner, inner * height), across = (stride + tile - 1) / tile, tiles = size_ * columns / inner * across;
    if (std::all_of(&axes_[first], &axes_[end - 1] + 1, [](const Axis& axis) { return axis.noise.empty(); })) continue;
    auto apply = [&](double* part, size_t width) {
      for (size_t j = end, rest = width; j-- > first; rest *= axes_[j].arity)
        if (!axes_[j].noise.empty())
          walks_.apply({axes_[j].arity, rest, (transposed ? tables_[j].transposed_noise : axes_[j].noise).data()}, part, height * width);
    };
    const size_t batch = kCached / (height * tile) + 1;
    run_tasks(size_ < 4 * kCached ? 1 : threads_, (tiles + batch - 1) / batch, [&](size_t, size_t t) {
      std::vector<double> copy(stride > tile ? height * tile : 0);
      for (size_t at = t * batch; at < std::min(tiles, (t + 1) * batch); ++at) {
        const size_t offset = at % across * tile, width = std::min(tile, stride - offset);
        double* corner = tensor + at / across * inner + offset;
        for (size_t row = 0; stride > tile && row < height; ++row) std::copy_n(corner + row * stride, width, &copy[row * width]);
        apply(stride > tile ? copy.data() : corner, width);
        for (size_t row = 0; stride > tile && row < height; ++row) std::copy_n(&copy[row * width], width, corner + row * stride);
      }
    });
  }
}

void Trie::best(const double* values, double* maxima, int32_t* chosen, double tolerance) const {
  std::optional<Borrowed> storage;
  double* tensor = as_tensor(values, 1, storage);
  walk(all_actions_, 1, [&](const walks::Task& task, walks::Path& path) {
    walks_.best(all_actions_.shape, task, path, tensor, maxima, chosen, tolerance);
  });
}

void Trie::expect(const double* values, size_t columns, const walks::Rule& rule, double* result) const {
  std::optional<Borrowed> storage;
  double* tensor = as_tensor(values, columns, storage);
  walk(by_lane_, columns, [&](const walks::Task& task, walks::Path& path) {
    walks_.expect(by_lane_.shape, task, path, tensor, columns, rule, result);
  });
}

void Trie::spread(const double* weights, const walks::Rule& rule, double* result) const {
  const size_t parts = size_ < kCached ? 1 : kSpreadParts, tasks = ranges_.size();
  std::vector<Vec<double>> sums;
  for (size_t part = 0; part < parts; ++part) sums.emplace_back(budget(), size_);
  run_tasks(threads_, parts, [&](size_t, size_t part) {
    Walker walker(*this, by_lane_, 1);
    for (size_t number = tasks * part / parts; number < tasks * (part + 1) / parts; ++number)
      walks_.spread(by_lane_.shape, task(number), walker.path, sums[part].data(), rule, weights);
  });
  in_chunks(threads_, size_, [&](size_t first, size_t end) {
    for (size_t part = 1; part < parts; ++part)
      for (size_t i = first; i < end; ++i) sums[0][i] += sums[part][i];
  });
  from_tensor(sums[0], result);
}

void Trie::expect_at(size_t block, const double* values, size_t columns, double* result) const {
  std::optional<Borrowed> storage;
  const Leaf leaf(*this, block);
  Walker walker(*this, by_lane_, columns);
  walks_.expect(by_lane_.shape, leaf.task(), walker.path, as_tensor(values, columns, storage), columns, leaf.rule(), result);
}

void Trie::spread_at(size_t block, const double* weights, double* result) const {
  Vec<double> tensor(budget(), size_);
  const Leaf leaf(*this, block);
  Walker walker(*this, by_lane_, 1);
  walks_.spread(by_lane_.shape, leaf.task(), walker.path, tensor.data(), leaf.rule(), weights);
  from_tensor(tensor, result);
}

}  // namespace fmse
