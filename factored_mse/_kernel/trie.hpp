// A trie of distributions: the expectation of a dense tensor under a product of distributions, for many points at once.
//
// A block is a point of the tensor. For each axis it has a class, which gives a distribution over that axis in each of
// the axis's tables. Blocks are sorted into a trie by their classes. A node holds the tensor with the axes so far summed
// out, so tensors shrink on the way down, and only one path is in memory. Actions that have used the same tables so
// far share a lane. Near the leaves the tensors are tiny, and the actions become their last axis instead.
//
// A block takes 4 bytes, or 8 if there are several kinds, and a node 2. Threads may share a trie.
// No result depends on the number of threads.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "tables.hpp"
#include "walks.hpp"

namespace fmse {

struct Axis {
  size_t arity, contexts;
  std::vector<size_t> strides;  // a block's class is at the sum of stride * its value, over all axes
  std::vector<int32_t> classes;
  std::vector<int32_t> row_of;     // by class and table
  std::vector<double> rows;        // by row, context and value
  std::vector<int32_t> context;    // for each point of the later axes, or empty
  std::vector<double> noise;       // a square matrix by which the axis is multiplied first, or empty
  std::vector<Word> parent, table; // of each lane
  size_t tables;
};

class Trie {
 public:
  struct Actions {
    std::vector<Word> lane;  // at the last axis
    const double* rewards;   // by kind and action
    size_t kinds;
    const int32_t* kind;     // of each block, or null
    double discount;
  };

  // `places` has each block's index in the tensor, or is null if the blocks are all its points in order.
  Trie(SharedBudget budget, std::vector<Axis> axes, size_t first_wide, const int32_t* places, size_t blocks,
       const Actions& actions, size_t threads, bool portable);
  Trie(const Trie&) = delete;

  size_t blocks() const { return order_.size(); }
  size_t actions() const { return lane_.size(); }
  size_t nodes() const { return nodes_; }
  const SharedBudget& budget() const { return order_.budget(); }

  // For each block, the greatest reward + discount * expectation; or the first action within `tolerance` of that.
  void best(const double* values, double* maxima, int32_t* chosen, double tolerance) const;
  void expect(const double* values, size_t columns, const walks::Rule& rule, double* result) const;
  void spread(const double* weights, const walks::Rule& rule, double* result) const;
  // The same two for one block: an expectation for each action and column, and a weight for each action.
  void expect_at(size_t block, const double* values, size_t columns, double* result) const;
  void spread_at(size_t block, const double* weights, double* result) const;

 private:
  struct Tables {
    std::vector<walks::Row> rows;
    std::vector<Word> values, wide_first, wide_values;
    std::vector<double> weights, wide_weights, transposed_noise;
    std::vector<Word> high, low;  // the two parts of the index of a place's class
  };
  struct Range {
    size_t first, count;
  };
  struct Layout {
    std::vector<walks::Level> levels;
    walks::Shape shape;
    size_t scratch = 0;
  };
  class Borrowed;
  class Walker;
  struct Leaf;

  void prepare_rows(size_t j);
  void prepare_wide(size_t j, const std::vector<Word>& lanes);
  void prepare_classes(size_t j);
  void lay_out(Layout& layout, size_t first_wide) const;
  Word class_of(size_t j, Word block) const;
  void sort_by_class(size_t j, Range range, uint64_t* keys);
  void divide(size_t j, Range range, size_t most, uint64_t* keys, std::vector<std::pair<size_t, Range>>& pieces);
  void grow(size_t j, Range range, uint64_t* keys, Word* path, size_t& from, Vec<uint16_t>& stream);
  void build(const int32_t* kind);
  walks::Task task(size_t number) const;
  template <class Work>
  void walk(const Layout& layout, size_t columns, Work work) const;
  double* as_tensor(const double* values, size_t columns, std::optional<Borrowed>& storage) const;
  void from_tensor(Vec<double>& tensor, double* result) const;
  void add_noise(double* tensor, size_t columns, bool transposed) const;

  std::vector<Axis> axes_;
  std::vector<Tables> tables_;
  std::vector<Word> lane_, narrow_;
  Layout all_actions_, by_lane_;
  Vec<Word> places_, order_, kinds_;
  Vec<double> rewards_;
  std::vector<Range> ranges_;
  std::vector<Vec<uint16_t>> streams_;
  size_t size_ = 1, low_size_ = 1, nodes_ = 0, width_, packs_, threads_;
  double discount_;
  mutable std::vector<Vec<double>> spare_;
  mutable std::mutex spare_mutex_;
  const walks::Functions& walks_;
};

}  // namespace fmse
