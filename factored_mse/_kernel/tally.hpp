// Sums by scenario, over many blocks. In block b and under action a, component k is in the scenario
//
//     scenarios[offsets[a, k] + classes[b, columns[a, k]]]
//
// Several components can share one column of classes. Those that ignore the action are then summed together, by class.
// No result depends on the number of threads.
#pragma once

#include <vector>

#include "tables.hpp"

namespace fmse {

struct Tallier {
  // Row i is for block `blocks[i]`, or i if that is null. It takes actions[i * width + j] with that probability, or surely.
  struct Choices {
    const int32_t* blocks;
    const uint16_t* actions;
    const double* probabilities;
    size_t count, width;
  };

  // totals[scenario, c] = the sum of weights[block, c] over the rows in which one of these components is in that scenario.
  void total(const std::vector<Word>& chosen, Choices choices, const double* weights, size_t columns, size_t threads, double* totals) const;
  // added[i, into[s]] = the sum of amounts[s] over the scenarios s of those components in row i, where into[s] is not negative.
  void add(const std::vector<Word>& chosen, Choices choices, const int32_t* into, const double* amounts, size_t columns, size_t threads, double* added) const;

  SharedBudget budget;
  const int32_t *classes, *columns, *offsets, *scenarios;  // which must outlive it
  std::vector<size_t> class_counts;                        // of each column
  size_t blocks, actions, components, size;

 private:
  struct Grouping;
  template <class Visit>
  void each_choice(Choices choices, size_t first, size_t end, Visit visit) const;
};

}  // namespace fmse
