// Gauss-Seidel sweeps on x = b + discount * P x, for a square sparse matrix P.
//
// Rows are taken in the order in which a depth-first search leaves them, so that most come after those that they read.
// Where P has no cycle but a row's own loop, one sweep is exact.
#pragma once

#include "budget.hpp"

namespace fmse {

class Relaxation {
 public:
  Relaxation(const SharedBudget& budget, size_t size, const int32_t* ends, const int32_t* targets, const double* probabilities, double discount);

  size_t size() const { return rows_.size(); }
  const SharedBudget& budget() const { return rows_.budget(); }
  // In place, on each of the columns.
  void sweep(const double* b, size_t columns, double* x) const;

 private:
  struct Row {
    int32_t number, terms;
    double repeats;  // 1 / (1 - the weight of its own loop), which its terms leave out
  };
  template <size_t kColumns>
  void sweep_columns(const double* b, size_t columns, double* x) const;

  Vec<Row> rows_;
  Vec<int32_t> targets_;
  Vec<double> weights_;
};

}  // namespace fmse
