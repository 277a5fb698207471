#include "relaxation.hpp"

#include <iterator>

namespace fmse {

Relaxation::Relaxation(const SharedBudget& budget, size_t size, const int32_t* ends, const int32_t* targets, const double* probabilities, double discount)
    : rows_(budget), targets_(budget), weights_(budget) {
  constexpr double kLeastLeak = 1e-6;  // of a loop that is solved for. Below it, 1 - its weight would be too inexact.
  struct Visit {
    int32_t row, at;
  };
  Vec<Visit> path(budget);
  Vec<bool> seen(budget, size);
  rows_.reserve(size), targets_.reserve(size_t(ends[size])), weights_.reserve(size_t(ends[size]));
  auto enter = [&](int32_t row) {
    if (!std::exchange(seen[size_t(row)], true)) path.push({row, ends[row]});
  };
  Pulse pulse;
  for (int32_t root = 0; size_t(root) < size; ++root)
    for (enter(root); path.size(); pulse.beat()) {
      const int32_t row = path.end()[-1].row, next = path.end()[-1].at++;
      if (next < ends[row + 1]) {
        enter(targets[next]);
        continue;
      }
      path.truncate(path.size() - 1);
      const size_t before = targets_.size();
      double leak = 1;
      for (int32_t at = ends[row]; at < ends[row + 1]; ++at) {
        const double weight = discount * probabilities[at];
        if (targets[at] == row && leak - weight >= kLeastLeak) leak -= weight;
        else targets_.push(targets[at]), weights_.push(weight);
      }
      rows_.push({row, int32_t(targets_.size() - before), 1 / leak});
    }
}

template <size_t kColumns>
void Relaxation::sweep_columns(const double* b, size_t columns, double* x) const {
  const int32_t* target = targets_.data();
  const double* weight = weights_.data();
  for (const Row row : rows_) {
    double sums[kColumns];
    for (size_t c = 0; c < kColumns; ++c) sums[c] = b[size_t(row.number) * columns + c];
    for (const int32_t* end = target + row.terms; target < end; ++target, ++weight)
      for (size_t c = 0; c < kColumns; ++c) sums[c] += *weight * x[size_t(*target) * columns + c];
    for (size_t c = 0; c < kColumns; ++c) x[size_t(row.number) * columns + c] = row.repeats * sums[c];
  }
}

void Relaxation::sweep(const double* b, size_t columns, double* x) const {
  using Pass = void (Relaxation::*)(const double*, size_t, double*) const;
  static constexpr Pass kPasses[] = {&Relaxation::sweep_columns<1>, &Relaxation::sweep_columns<2>, &Relaxation::sweep_columns<3>,
                                     &Relaxation::sweep_columns<4>, &Relaxation::sweep_columns<5>, &Relaxation::sweep_columns<6>};
  for (size_t c = 0; c < columns; c += std::size(kPasses)) (this->*kPasses[std::min(columns - c, std::size(kPasses)) - 1])(b + c, columns, x + c);
}

}  // namespace fmse
