// A trie of distributions: the expectation of a dense tensor under a product of distributions, for many points at once.
//
// A block is a point of the tensor. For each axis it has a class, which gives a distribution over that axis in each of
// the axis's tables. Blocks are sorted into a trie by their classes. A node holds the tensor with the axes so far summed
// out, so tensors shrink on the way down, and only one path is in memory. Actions that have used the same tables so
// far share a lane. Near the leaves the tensors are tiny, and the actions become their last axis instead.
//
// Blocks with the same classes and the same kind of reward share a leaf. A walk reads and writes only by leaf, in order,
// and a separate pass copies between leaves and blocks.
//
// A block takes 4 bytes, a node 2, and a leaf 2, or 6 if there are several kinds. Threads may share a trie.
// No result depends on the number of threads.
#pragma once

#include <optional>
#include <vector>

#include "spares.hpp"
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

  // A decision rule, laid out by leaf.
  struct Rule {
    const Trie* trie;
    size_t width;
    Vec<uint16_t> actions;      // by entry
    Vec<Word> ends, first;      // of each leaf's entries, and each block's; both empty if a leaf has one entry
    Vec<double> probabilities;  // by block and choice; empty if all are 1
    Vec<Word> places;           // by entry, if every row is certain, so that an expectation is one look-up
  };

  // `places` has each block's index in the tensor, or is null if the blocks are all its points in order.
  Trie(SharedBudget budget, std::vector<Axis> axes, size_t first_wide, const int32_t* places, size_t blocks,
       const Actions& actions, size_t threads, bool portable);
  Trie(const Trie&) = delete;

  size_t blocks() const { return leaf_of_.size(); }
  size_t actions() const { return lane_.size(); }
  const std::shared_ptr<Spares>& spares() const { return spares_; }
  size_t nodes() const { return nodes_; }
  const SharedBudget& budget() const { return leaf_of_.budget(); }

  // For each block, `shared` + the greatest reward + discount * expectation; and with `chosen`, the first action within
  // `tolerance` of that. An Action has 8 or 16 bits.
  template <class Action>
  void best(const double* values, const double* shared, double* maxima, Action* chosen, double tolerance) const;
  // In block b, take actions[b * width + i] with probabilities[b * width + i], or surely if those are null.
  template <class Action>
  Rule rule(const Action* actions, const double* probabilities, size_t width) const;
  // result = immediate + discount * P values, and result = P' weights, with so many columns in each.
  void affine(const Rule& rule, const double* values, size_t columns, const double* immediate, double discount, double* result) const;
  void spread(const Rule& rule, const double* weights, size_t columns, double* result) const;
  // For one block: an expectation for each action and column, and where a weight for each action goes.
  void expect_at(size_t block, const double* values, size_t columns, double* result) const;
  void spread_at(size_t block, const double* weights, double* result) const;

 private:
  struct Tables {
    std::vector<walks::Row> rows;
    std::vector<Word> values, wide_first, wide_values;
    std::vector<double> weights, wide_weights, pairs, transposed_noise;
    std::vector<walks::Patch> patches;
    bool sums = false;  // whether some row is not certain
    std::vector<Word> high, low;  // the two parts of the index of a place's class
  };
  struct Layout {
    std::vector<walks::Level> levels;
    walks::Shape shape;
    size_t scratch = 0;
  };
  // Some neighbouring columns of an array, and the `width` to which a walk pads them.
  struct Batch {
    size_t columns, first, count, width;
  };
  using Loan = Spares::Loan;
  class Walker;
  class Sorter;
  struct Leaf;

  void prepare_rows(size_t j);
  walks::Patch patch(const Tables& own, size_t actions) const;
  void prepare_wide(size_t j, const std::vector<Word>& lanes);
  void prepare_classes(size_t j);
  void lay_out(Layout& layout, size_t first_wide) const;
  // A block's place, as one among the points of the earlier axes and one among those of the later ones.
  std::pair<Word, Word> halves(Word block) const {
    const Word place = places_.size() ? places_[block] : block;
    return {place / low_size_, place % low_size_};
  }
  Word class_of(size_t j, std::pair<Word, Word> place) const {
    return Word(axes_[j].classes[tables_[j].high[place.first] + tables_[j].low[place.second]]);
  }
  void build(const int32_t* kind, size_t kinds);
  walks::Task task(size_t number) const { return {streams_[number].data(), first_leaves_[number], first_leaves_[number + 1]}; }
  size_t leaves() const { return first_leaves_.back(); }
  std::vector<Batch> batches(size_t columns) const;
  template <class Work>
  void walk(const Layout& layout, size_t columns, size_t parts, Work work) const;
  double* as_tensor(const double* values, Batch batch, std::optional<Loan>& storage) const;
  void from_tensor(double* tensor, Batch batch, double* result) const;
  void add_noise(double* tensor, size_t columns, bool transposed, const double* source) const;
  Rule with_places(Rule rule) const;
  void by_entry(const Rule& rule, const double* weights, Batch batch, double* entries) const;

  std::vector<Axis> axes_;
  std::vector<Tables> tables_;
  std::vector<Word> lane_, narrow_, unusual_, unusual_ends_;
  std::vector<walks::Step> steps_;
  Layout all_actions_, by_lane_;
  Vec<Word> places_, leaf_of_;
  Vec<Word> firsts_, kinds_;  // by leaf: one of its blocks, if some have several; and its kind, if there are several
  Vec<double> rewards_;
  std::shared_ptr<Spares> spares_;
  std::vector<size_t> first_leaves_;  // of each task, and then their number
  std::vector<Vec<uint16_t>> streams_;
  size_t size_ = 1, nodes_ = 0, tail_ = 0, width_, packs_, threads_;
  Word low_size_ = 1;
  double discount_;
  bool noisy_ = false;
  const walks::Functions& walks_;
};

}  // namespace fmse
