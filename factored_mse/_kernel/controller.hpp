// A finite-state controller: each node has a stage and an action, and a successor node for each outcome.
//
// A block is a node with a state of its class, and blocks are numbered node by node. They form a Markov chain, so what a
// node earns is the solution of a linear system. Threads may share a controller, and change no result.
#pragma once

#include <map>

#include "alphas.hpp"

namespace fmse {

class Controller {
 public:
  // `successors` has `most_outcomes` entries for each node. A node with no steps left has no action, and leads nowhere.
  Controller(const Pomdp& pomdp, size_t nodes, const int32_t* stages, const int32_t* actions, const int32_t* successors);
  Controller(const Controller&) = delete;

  size_t blocks() const { return first_.back(); }
  // Of one step, for one column.
  size_t work() const { return work_; }
  // The most roundings in one entry of a step.
  size_t depth() const { return depth_; }

  // result = immediate + discount * P values. If `result` is `values`, that is a Gauss-Seidel sweep, in which nodes with
  // fewer steps left go first. Returns the largest difference between the two.
  double affine(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const;
  // result = P' weights.
  void spread(const double* weights, size_t columns, double* result, size_t threads) const;
  // Moves each weight of at least `least` from `waiting` to `visits`, and adds what it leads to, discounted, to `waiting`.
  // Returns the sum of those weights.
  double push(double* waiting, double least, double discount, double* visits) const;
  // The blocks that a belief leads to under an action with these successors. A block may come more than once.
  Weights first_step(size_t stage, size_t action, const int32_t* successors, const Weights& belief) const;

  const Pomdp& pomdp;

 private:
  // Arrivals of one kind, in consecutive states.
  struct Run {
    Word first, count, kind, state;
  };
  struct Node {
    const PomdpMove* move;
    const std::vector<Run>* runs;
    size_t first_kind;
  };
  // Some nodes that share a transition matrix, and so one pass over it.
  struct Batch {
    const Word* nodes;
    size_t count;
  };
  const std::vector<Run>* runs_of(const PomdpMove& move);
  size_t level(size_t node) const { return stages_[node] / pomdp.classes(); }
  const void* matrix(size_t node) const { return nodes_[node].move ? nodes_[node].move->transition.ends : nullptr; }
  void add_mixtures(size_t stage, const PomdpMove& move, const int32_t* successors, Mixtures& mixtures) const;
  void expect(Batch batch, const double* values, size_t columns, double* by_row, std::vector<double>& scratch) const;
  double settle(Batch batch, const double* by_row, const double* values, size_t columns, const double* immediate, double discount, double* result) const;
  template <class Columns>
  void spread_rows(size_t node, Columns columns, double* result, double* arriving) const;

  std::vector<Node> nodes_;
  std::vector<size_t> stages_, first_;
  std::vector<Word> order_;  // by steps left and matrix
  std::map<std::pair<const int32_t*, const int32_t*>, std::vector<Run>> runs_;
  Vec<Word> ends_;     // by node and kind
  Vec<Weight> terms_;  // the first block of a successor, and the chance of it
  size_t work_ = 0, depth_ = 0, most_arrivals_ = 0;  // with the rows
};

// Some nodes' values, for looking one step ahead from any belief. Every stage must have a node.
class Plans {
 public:
  Plans(const Pomdp& pomdp, size_t nodes, const int32_t* stages, const double* values);
  Plans(const Plans&) = delete;

  // For each action, its Q (-inf if it is forbidden), and the best successor for each outcome.
  void look(size_t stage, const Weights& belief, double* q, int32_t* successors) const;
  // For each node, the best action and successors at the belief that its blocks' weights are in proportion to, and
  // what that gains there. A node with no weight is given the uniform belief. Returns the work.
  size_t back_up(const double* weights, int32_t* actions, int32_t* successors, double* values, size_t threads) const;

  const Pomdp& pomdp;
  std::vector<size_t> stages, first;

 private:
  struct Scratch {
    Prediction next;
    Lookahead<double> lookahead;
    size_t work = 0;
  };
  double q(size_t stage, size_t action, const Weights& belief, Scratch& scratch) const;
  void write_successors(size_t stage, size_t action, const Scratch& scratch, int32_t* successors) const;

  std::vector<Alphas<double>> alphas_;       // by stage
  std::vector<std::vector<int32_t>> nodes_;  // the same
};

}  // namespace fmse
