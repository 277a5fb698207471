#include "forest.hpp"

#include <algorithm>
#include <stdexcept>

namespace fmse {
namespace {

void check(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

bool within(int32_t number, size_t count) { return number >= 0 && static_cast<size_t>(number) < count; }

}  // namespace

Forest::Forest(std::vector<int32_t> arities, const std::vector<int32_t>& tested, const std::vector<int32_t>& children,
               std::vector<double> leaves, const std::vector<int32_t>& roots, size_t width)
    : arities_(std::move(arities)), leaves_(std::move(leaves)), width_(width), kinds_(width ? roots.size() / width : 0) {
  check(kinds_ * width == roots.size(), "the roots must fill their table");
  check(2 * leaves_.size() + tested.size() + children.size() < INT32_MAX, "too many nodes");
  check(std::all_of(arities_.begin(), arities_.end(), [](int32_t arity) { return arity > 0; }), "an arity is not positive");
  const size_t n = variables();
  for (size_t i = 0; i < leaves_.size(); ++i) cells_.insert(cells_.end(), {int32_t(2 * n), int32_t(2 * i)});
  std::vector<int32_t> places;
  auto place = [&](int32_t reference) {
    check(reference < 0 ? within(-1 - reference, leaves_.size()) : within(reference, places.size()), "no such node");
    return reference < 0 ? 2 * (-1 - reference) : places[reference];
  };
  size_t used = 0;
  for (int32_t variable : tested) {
    check(within(variable, 2 * n) && used + arities_[variable % n] <= children.size(), "no such variable");
    const auto here = static_cast<int32_t>(cells_.size());
    cells_.push_back(variable);
    for (int32_t value = 0; value < arities_[variable % n]; ++value) cells_.push_back(place(children[used++]));
    places.push_back(here);
  }
  for (int32_t root : roots) roots_.push_back(place(root));
}

// Lanes past the last row keep what they held, which is sound, and their results are dropped.
void Forest::load(const int32_t* rows, size_t lanes, size_t length, const int32_t* kinds, int32_t* work, size_t* roots) const {
  const size_t n = variables();
  for (size_t lane = 0; lane < lanes; ++lane) {
    const int32_t* row = rows + lane * length;
    uint32_t unsound = !within(kinds[lane], kinds_);
    for (size_t half = 0; half < length; half += n)
      for (size_t x = 0; x < n; ++x) unsound |= uint32_t(row[half + x]) >= uint32_t(arities_[x]);
    check(!unsound, "a value is out of range");
    std::copy_n(row, length, work + lane * stride());
    roots[lane] = kinds[lane] * width_;
  }
}

inline void Forest::walk(int32_t* nodes, const int32_t* work) const {
  const int32_t* cells = cells_.data();
  const size_t step = stride();
  for (int32_t highest = INT32_MAX; highest >= static_cast<int32_t>(2 * leaves_.size());) {
    highest = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const int32_t* node = cells + nodes[lane];
      highest = std::max(highest, nodes[lane] = node[1 + work[lane * step + *node]]);
    }
  }
}

// The value that a uniform number picks. Whatever the rounding, it is one that can happen.
int32_t Forest::later_value(int32_t root, int32_t* row, size_t x, double left) const {
  const size_t n = variables();
  const int32_t next_values = descend(root, row, n);
  int32_t chosen = 0;
  for (int32_t value = 0; value < arities_[x] && left >= 0; ++value) {
    row[n + x] = value;
    if (const double probability = leaf(descend(next_values, row, 2 * n))) chosen = value, left -= probability;
  }
  return chosen;
}

void Forest::add_up(const int32_t* rows, size_t count, size_t length, const int32_t* kinds, const int32_t* into,
                    size_t sums, double* out) const {
  check(length == variables() || length == 2 * variables(), "a row needs a value for each variable");
  check(std::all_of(into, into + width_, [&](int32_t sum) { return within(sum, sums); }), "no such sum");
  std::fill_n(out, count * sums, 0.0);
  std::vector<int32_t> work(kLanes * stride());
  size_t roots[kLanes] = {};
  for (size_t i = 0; i < count && width_; i += kLanes) {
    const size_t lanes = std::min(kLanes, count - i);
    load(rows + i * length, lanes, length, kinds + i, work.data(), roots);
    for (size_t j = 0; j < width_; ++j) {
      int32_t nodes[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) nodes[lane] = roots_[roots[lane] + j];
      walk(nodes, work.data());
      for (size_t lane = 0; lane < lanes; ++lane) out[(i + lane) * sums + into[j]] += leaf(nodes[lane]);
    }
  }
}

void Forest::draw(const int32_t* rows, size_t count, const int32_t* actions, const int32_t* orders, const uint64_t* keys,
                  uint64_t first, int32_t* out) const {
  const size_t n = variables(), step = stride();
  check(width_ == n, "each variable needs a table");
  std::vector<int32_t> work(kLanes * step);
  size_t roots[kLanes] = {};
  for (size_t i = 0; i < count; i += kLanes) {
    const size_t lanes = std::min(kLanes, count - i);
    load(rows + i * n, lanes, n, actions + i, work.data(), roots);
    for (size_t j = 0; j < n; ++j) {
      int32_t nodes[kLanes], drawn[kLanes];
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const int32_t x = drawn[lane] = orders[roots[lane] + j];
        check(within(x, n), "no such variable");
        nodes[lane] = roots_[roots[lane] + x];
        work[lane * step + n + x] = 0;
      }
      walk(nodes, work.data());  // to the probability of the first value, which settles a variable that has two
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t x = drawn[lane];
        int32_t* row = work.data() + lane * step;
        const double u = uniform(keys[i + lane], first + x);
        row[n + x] = arities_[x] == 2 ? u >= leaf(nodes[lane]) : later_value(roots_[roots[lane] + x], row, x, u);
      }
    }
    for (size_t lane = 0; lane < lanes; ++lane) std::copy_n(work.data() + lane * step + n, n, out + (i + lane) * n);
  }
}

}  // namespace fmse
