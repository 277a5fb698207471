// Regression of a partition through every product at once: the compiled multiply-and-sum-out.
//
// The partition's leaves are slots in a vector, not numbers. One recursion walks down the current
// variables. For each product (a lane) it carries what is left of the partition, as a diagram over
// next-step variables, and sums a variable out as soon as its factor is released. Summing out records
// a circuit row, "this slot is that weighted sum of slots", and equal rows share a slot. At the bottom
// each lane is a single slot. States of one block that agree on every lane's slot form a cell.
#pragma once

#include <cmath>

#include "circuit.hpp"
#include "products.hpp"

namespace fmse {

struct Regression {
  Id cells;                  // a partition that refines the given one
  Vec<int32_t> cell_blocks;  // the block of each cell
  Circuit circuit;           // from a value for each block to an expectation for each cell and lane
  size_t work;               // how many frames had to be split
  size_t steps;              // all the work, in units of about one look-up
};

// The walk is on course to take this many bytes.
struct Hopeless {
  double bytes;
};

// Regresses one partition after another. Whatever involves only blocks that kept both their number
// and their states is remembered, so a few splits cost little.
class Regressor {
 public:
  explicit Regressor(Products& products);
  ~Regressor();

  // `wanted`, unless null, has a row of flags for each block; a lane that is not wanted gets slot 0.
  // A block number's flags must not change between calls, and wanted lanes must not leave the partition.
  // `single` promises that each block is one state, so that no frame can come up twice. Then the cells are the blocks,
  // and many are compiled in two halves. That is so for any number of `threads`, which thus changes no result.
  // Past `most_steps`, it throws OutOfWork.
  Regression regress(Id partition, size_t blocks, const bool* wanted, bool single, size_t most_steps, size_t threads);

  Products& products;
  // A walk that starts afresh and has grown large projects its memory from the share of the states that it has done.
  // It throws Hopeless if that passes this many bytes.
  double most_bytes = HUGE_VAL;

 private:
  class Walk;
  Regression regress_single(Id partition, size_t blocks, const bool* wanted, size_t most_steps, size_t threads);

  std::unique_ptr<Walk> walk_;
};

}  // namespace fmse
