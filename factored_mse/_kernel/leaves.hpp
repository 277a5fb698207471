// Reading diagrams: their nodes, their leaves and the partitions that they induce.
//
// A partition is a diagram over current variables whose leaves number its blocks from 1. Leaf 0 marks
// the states outside every block. In arrays, the block with leaf k is at index k - 1.
#pragma once

#include "manager.hpp"

namespace fmse {

// Diagrams as plain data. A reference r is leaf -1 - r when negative, and otherwise node r.
// Nodes come after their children; `children` holds each node's references in turn.
struct Listing {
  explicit Listing(const SharedBudget& budget) : variables(budget), children(budget), roots(budget), leaves(budget) {}
  Vec<int32_t> variables, children, roots;
  Vec<double> leaves;
};

Listing list_nodes(Manager& manager, const std::vector<Id>& roots, bool with_children = true);
// Checks every reference, since listings are read from files.
std::vector<Id> build_nodes(Manager& manager, const Listing& listing);

// The function of `variables` whose values, in row-major order, are `values`.
Id from_table(Manager& manager, const std::vector<Word>& variables, const double* values);

// `assignment` holds the values of variables 0 to width - 1.
double evaluate(const Manager& manager, Id f, const int32_t* assignment, size_t width);
// Replaces each leaf, which must be in the sorted `from`, with its counterpart in `to`.
Id map_leaves(Manager& manager, Id f, const double* from, const double* to, size_t count);
// Replaces the leaf of each block with that block's entry in `values`.
Id fill_blocks(Manager& manager, Id partition, const double* values, size_t count);
// Numbers the blocks that occur from 1 without gaps, and appends the old index of each to `used`.
Id renumber_blocks(Manager& manager, Id partition, Vec<Word>& used);
// The coarsest partition of the states where `within` is nonzero on whose blocks every function is
// constant. Appends to `table` each block's row of function values.
Id common_partition(Manager& manager, Id within, const std::vector<Id>& functions, Vec<double>& table);
// Gives each state of a partition a block of its own, and appends the block that it came from.
Id single_states(Manager& manager, Id partition, Vec<int32_t>& parents);
// Every state where `set` is nonzero, a row each.
Vec<int32_t> list_states(Manager& manager, Id set);

}  // namespace fmse
