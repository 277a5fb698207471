// The loops that walk a trie of distributions (trie.hpp), over plain arrays.
//
// walks.cpp is compiled once for each instruction set. So it uses no template or inline function of the standard
// library, whose copies the linker would mix. Products are rounded before they are added, so all sets agree exactly.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fmse::walks {

constexpr size_t kPack = 4, kMostPacks = 8;  // doubles in a vector, and vectors in a chunk
constexpr size_t kMostLevels = 32, kWidestNoise = 16, kLongestTail = 3;
constexpr uint16_t kNoAction = UINT16_MAX;

// A distribution over one axis. With no terms it is certain, and `first` is its value.
struct Row {
  uint32_t first, terms;
};

struct Patch {
  uint32_t value, packs;  // with a bit for each vector that must be summed; or kNoPatch, if all must
};
constexpr uint32_t kNoPatch = UINT32_MAX;

struct Level {
  size_t arity, rest;  // of this axis, and the product of the later ones
  size_t lanes, tables;
  const uint32_t *parent, *table;  // of each lane
  const Row* rows;                 // by class and table
  const uint32_t* values;          // by term
  const double* weights;           // by term and context
  size_t contexts;
  const int32_t* context;  // for each point of the later axes, if a same-step parent is among them
  size_t first_lane;       // the lanes of the earlier levels
  size_t buffer;           // where its partial sums start in the scratch space, for one column
  // For the levels that hold every action in a vector: each class's terms, with a weight for each action.
  const uint32_t *wide_first, *wide_values;
  const double* wide_weights;
  // Where most vectors of actions surely take one value: that value, and the others, by class.
  const Patch* patches;
  const double* pairs;  // in the tail: the chance of each of the two values, by class and table
};

// What one action does at one level.
struct Step {
  uint32_t lane, table;
};

struct Shape {
  const Level* levels;
  size_t depth, first_wide;
  size_t actions, width;    // the width is a whole number of chunks
  size_t packs;             // in a chunk
  const Step* steps;        // by action and level
  const uint32_t* narrow;   // each action's lane at the level above the first wide one
  size_t tail;              // the last levels, all of two values, that a policy sums out in registers
  const uint32_t *unusual, *unusual_ends;  // each action's levels at which its table is not the first
  size_t lanes;             // of all levels
  const double* rewards;    // by kind, `width` each
  double discount;
};

// Some leaves in a row. For each, the stream has the first level at which it leaves the one before, and its classes
// from there down. The first leaf has them all.
struct Task {
  const uint16_t* stream;
  size_t first, end;
};

// A sum that a node has gathered, and has yet to pass up to its parent.
struct Gathered {
  double *above, *sums;
  Row row;
};

// One thread's path from the root, and the partial sums along it.
struct Path {
  double* scratch;
  double** slots;      // by level and lane
  uint64_t* stamps;    // the same: the node that each slot was computed for
  Gathered* gathered;  // the same, but each level's are packed at its start
  uint32_t gathering[kMostLevels];
  uint16_t classes[kMostLevels];
  uint64_t node[kMostLevels], nodes;
  bool begun;  // whether the sums along it are of use to the next task
};

// The actions that are taken at each leaf: one entry each, or those up to the leaf's item of `ends`.
struct Entries {
  const uint16_t* actions;
  const uint32_t* ends;
};

struct Noise {
  size_t arity, rest;
  const double *matrix, *outer;  // the latter, if not null, for the axis above: both then have two values
};

struct Functions {
  // At each leaf, the greatest reward + discount * expectation; and if `chosen`, the first action within `tolerance`.
  void (*best)(const Shape&, const Task&, Path&, double* tensor, const uint32_t* kinds, double* maxima, uint16_t* chosen, double tolerance);
  // For each entry, the expectation of each of 1, 2, 4 or 8 columns.
  void (*expect)(const Shape&, const Task&, Path&, double* tensor, size_t columns, const Entries&, double* result);
  // Its transpose, added to `tensor`. Some of it waits in the path until the `last` task.
  void (*spread)(const Shape&, const Task&, Path&, double* tensor, size_t columns, const Entries&, const double* weights, bool last);
  // Where every row is certain: each entry's place in the tensor.
  void (*look_up)(const Shape&, const Task&, const Entries&, uint32_t* places);
  // Multiplies one axis of a tensor by a matrix, in place.
  void (*apply)(const Noise&, double* tensor, size_t size);
};

extern const Functions kPortable, kAvx2;

}  // namespace fmse::walks

namespace fmse {
void poll();
}
