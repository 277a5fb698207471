// Diagrams copied out of their manager, to be walked for many states at once. Nothing changes after construction,
// so threads need no lock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace fmse {

// Number `place` of the stream that `key` names, in [0, 1): the output function of SplitMix64 (Steele, Lea and Flood).
inline double uniform(uint64_t key, uint64_t place) {
  uint64_t z = key + (place + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return static_cast<double>(static_cast<int64_t>((z ^ z >> 31) >> 11)) * 0x1p-53;
}

class Forest {
 public:
  // From a listing of nodes over n variables and their n next values. The roots are a table with `width` columns.
  Forest(std::vector<int32_t> arities, const std::vector<int32_t>& variables, const std::vector<int32_t>& children,
         std::vector<double> leaves, const std::vector<int32_t>& roots, size_t width);

  size_t variables() const { return arities_.size(); }
  size_t width() const { return width_; }
  size_t kinds() const { return kinds_; }

  // out[i, into[j]] += the diagram (kinds[i], j) at row i. A row has n values, or 2n with the next ones.
  void add_up(const int32_t* rows, size_t count, size_t length, const int32_t* kinds, const int32_t* into, size_t sums,
              double* out) const;

  // Where the diagram (a, x) is the CPT of x under action a, and row a of `orders` has parents before children:
  // draws each next value, that of x in row i with uniform(keys[i], first + x).
  void draw(const int32_t* rows, size_t count, const int32_t* actions, const int32_t* orders, const uint64_t* keys,
            uint64_t first, int32_t* out) const;

  // For walks of one's own.
  int32_t arity(size_t x) const { return arities_[x]; }
  int32_t root(size_t column) const { return roots_[column]; }
  size_t tested(int32_t node) const { return size_t(cells_[node]); }
  int32_t child(int32_t node, int32_t value) const { return cells_[node + 1 + value]; }
  bool is_leaf(int32_t node) const { return tested(node) == 2 * variables(); }
  double leaf(int32_t node) const { return leaves_[node / 2]; }
  // Past the tests of the variables below that number.
  int32_t descend(int32_t node, const int32_t* row, size_t below) const {
    while (tested(node) < below) node = child(node, row[tested(node)]);
    return node;
  }

 private:
  static constexpr size_t kLanes = 8;  // walks that go side by side, so that their loads overlap

  void load(const int32_t* rows, size_t lanes, size_t length, const int32_t* kinds, int32_t* work, size_t* roots) const;
  void walk(int32_t* nodes, const int32_t* work) const;
  int32_t later_value(int32_t root, int32_t* row, size_t x, double left) const;
  size_t stride() const { return 2 * variables() + 1; }

  std::vector<int32_t> arities_, roots_;
  // A node is the place of its variable, which its children follow. The leaves come first: each tests a last
  // variable that is always 0, and is its own child, so a walk that has arrived can go on without a branch.
  std::vector<int32_t> cells_;
  std::vector<double> leaves_;
  size_t width_, kinds_;
};

}  // namespace fmse
