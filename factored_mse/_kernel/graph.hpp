// Loops over an MDP that is listed as a sparse matrix. Each row is a choice, which belongs to one node.
#pragma once

#include "tables.hpp"

namespace fmse {

// Marks every node that the rows of a square matrix lead to from those already marked.
void mark_reachable(const SharedBudget& budget, size_t nodes, const int32_t* ends, const int32_t* targets, bool* marked);

class Graph {
 public:
  // The arrays must outlive it. Row r has the entries from ends[r] up to ends[r + 1].
  Graph(const SharedBudget& budget, size_t nodes, size_t rows, const int32_t* owners, const int32_t* ends, const int32_t* targets,
        const double* probabilities);

  // Walks back from the seeds over the usable rows. A node joins once one of its rows can lead to a node that has
  // joined, or with `every`, once all can. Appends the nodes in turn, and the row that made each join.
  void attract(const bool* usable, const bool* seeds, bool every, Vec<int32_t>& joined, Vec<int32_t>& via) const;

  // Numbers the strongly connected components over the usable rows, each after all that it leads to (Tarjan 1972).
  void components(const bool* usable, int32_t* component) const;

  // Gauss-Seidel: each node of `order` in turn takes the greatest reward + expectation of its usable rows.
  // It settles one component at a time, with at most so many sweeps.
  void sweep(const int32_t* order, size_t count, const bool* usable, const double* rewards, double* values, size_t sweeps) const;

  // For each row, the expectation of `values` + `added` + `own` * the value of its node.
  void expect(const double* values, const double* added, double own, size_t threads, double* result) const;

  const SharedBudget& budget() const { return owned_.ends.budget(); }
  const size_t nodes, rows;

 private:
  template <class Item>
  struct ByNode {
    Vec<int32_t> ends;
    Vec<Item> items;
  };
  struct Entering {
    int32_t row, owner;
  };
  template <class Item, class EachPair>
  ByNode<Item> grouped(const SharedBudget& budget, size_t pairs, EachPair each_pair) const;

  const int32_t *owners_, *ends_, *targets_;
  const double* probabilities_;
  ByNode<int32_t> owned_;
  ByNode<Entering> entering_;
};

}  // namespace fmse
