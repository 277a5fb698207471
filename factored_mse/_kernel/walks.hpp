// The loops that walk a trie of distributions (trie.hpp), over plain arrays.
//
// walks.cpp is compiled once for each instruction set. So it uses no template or inline function of the standard
// library, whose copies the linker would mix. Products are rounded before they are added, so all sets agree exactly.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fmse::walks {

constexpr size_t kPack = 4, kMostPacks = 8;  // doubles in a vector, and vectors in a chunk
constexpr size_t kMostLevels = 32, kWidestNoise = 16;
constexpr uint32_t kNewLeaf = 1u << 31;

// A distribution over one axis. With no terms it is certain, and `first` is its value.
struct Row {
  uint32_t first, terms;
};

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
};

struct Shape {
  const Level* levels;
  size_t depth, first_wide;
  size_t actions, width;    // the width is a whole number of chunks
  size_t packs;             // in a chunk
  const uint32_t* lane;     // of each action, at the last level
  const uint32_t* narrow;   // the same at the level above the first wide one
  size_t lanes;             // of all levels
  const double* rewards;    // by kind, `width` each
  double discount;
};

// Some leaves in a row. For each, the stream has the first level at which it leaves the one before, and its classes
// from there down. The first leaf has them all. A block with kNewLeaf set begins the next leaf.
struct Task {
  const uint16_t* stream;
  const uint32_t *blocks, *kinds;
  size_t count;
};

// One thread's path from the root, and the partial sums along it.
struct Path {
  double* scratch;
  double** slots;    // by level and lane
  uint64_t* stamps;  // the same: the node that each slot was computed for
  uint16_t classes[kMostLevels];
  uint64_t node[kMostLevels], nodes;
};

// In block b, take actions[b * width + i] with probabilities[b * width + i], or surely if those are null.
struct Rule {
  const int32_t* actions;
  const double* probabilities;
  size_t width;
};

struct Noise {
  size_t arity, rest;
  const double* matrix;
};

struct Functions {
  // The greatest reward + discount * expectation in each block, or with `chosen`, the first action within `tolerance`.
  void (*best)(const Shape&, const Task&, Path&, double* tensor, double* maxima, int32_t* chosen, double tolerance);
  // The expectation of each column under a rule.
  void (*expect)(const Shape&, const Task&, Path&, double* tensor, size_t columns, const Rule&, double* result);
  // Its transpose for one column, added to `tensor`.
  void (*spread)(const Shape&, const Task&, Path&, double* tensor, const Rule&, const double* weights);
  // Multiplies one axis of a tensor by a matrix, in place.
  void (*apply)(const Noise&, double* tensor, size_t size);
};

extern const Functions kPortable, kAvx2;

}  // namespace fmse::walks

namespace fmse {
void poll();
}
