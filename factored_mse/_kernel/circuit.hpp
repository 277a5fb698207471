// A sparse linear circuit: each row is a weighted sum of earlier slots.
//
// Slot 0 is always 0, slots 1 to `inputs` are the inputs, and each row adds one slot. The outputs are a
// table of slots, a row for each cell and a column for each lane. A term takes 12 bytes, an output 4.
// A circuit never changes once built, so threads may share it.
#pragma once

#include <vector>

#include "tables.hpp"

namespace fmse {

struct Rows {
  Rows(const SharedBudget& budget, size_t inputs) : inputs(inputs), ends(budget, 1), sources(budget), weights(budget) {}

  void add_term(Word source, double weight) {
    sources.push(source);
    weights.push(weight);
  }
  // Returns the new row's slot.
  size_t end_row() {
    if (sources.size() > UINT32_MAX) throw OutOfMemory{};
    ends.push(Word(sources.size()));
    return slots() - 1;
  }
  size_t slots() const { return inputs + ends.size(); }
  Word first(size_t slot) const { return ends[slot - inputs - 1]; }
  Word last(size_t slot) const { return ends[slot - inputs]; }

  size_t inputs;
  Vec<Word> ends, sources;
  Vec<double> weights;
};

// A reward for each cell and lane, as a table with one row for each kind of cell.
struct Rewards {
  const double* table;
  const int32_t* kinds;
};

class Circuit {
 public:
  // Keeps the rows that the outputs need, sorted so that rows of one length run together.
  // `rows` may leave room for more than the `inputs` that are used.
  Circuit(const Rows& rows, size_t inputs, Vec<Word> outputs, size_t lanes);

  size_t inputs() const { return rows_.inputs; }
  size_t lanes() const { return lanes_; }
  size_t cells() const { return outputs_.size() / lanes_; }
  size_t terms() const { return rows_.sources.size(); }
  // The most terms on any path from an input to an output, which bounds the rounding error.
  size_t depth() const { return depth_; }
  const SharedBudget& budget() const { return outputs_.budget(); }

  // best[cell] = max over lanes of reward + discount * output.
  void maximum(const double* values, Rewards rewards, double discount, double* best, size_t threads) const;
  // The same, and the first lane of each cell that comes within `tolerance` of that maximum.
  void greedy(const double* values, Rewards rewards, double discount, double tolerance, double* best, int32_t* chosen, size_t threads) const;
  // result = immediate + discount * outputs, for `columns` vectors at once.
  void affine(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const;
  // The transpose: the weight that reaches each input from the weights on the outputs.
  void spread(const double* output_weights, double* input_weights) const;
  // The outputs of one cell, from only the rows that they need.
  void cell_outputs(size_t cell, const double* values, size_t columns, double* result) const;
  // A circuit with one lane, whose i-th output mixes `width` of our outputs: picks[i], by weights[i].
  Circuit mix(const int64_t* picks, const double* weights, size_t count, size_t width) const;
  // With one output for each input, the circuit is a graph. This is its part on the inputs that the seeds
  // can lead to, which are appended to `reached` in order.
  Circuit reached_from(const int32_t* seeds, size_t count, Vec<int32_t>& reached) const;
  // A sparse matrix with a row for each output and then for each of our rows, and a column for each slot from 1.
  Rows equations() const;

 private:
  struct Run {
    Word rows, length, stage;  // no row reads another of its stage
  };
  // One lane of another circuit's slots, with the rows that they need, in the same order.
  // With `kept_inputs`, which must hold all that those rows read, only these inputs remain.
  Circuit(const Circuit& whole, Vec<Word> outputs, const Vec<int32_t>* kept_inputs);
  template <size_t kColumns>
  void run_rows(double* slots, size_t threads) const;
  template <size_t kColumns>
  void affine_columns(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const;
  Vec<double> evaluate(const double* values, double scale, size_t threads) const;

  Rows rows_;
  Vec<Run> runs_;
  Vec<Word> outputs_;
  size_t lanes_, depth_ = 0;
};

}  // namespace fmse
