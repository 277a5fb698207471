// A POMDP on listed states, which fall into classes such that a belief always lies within one.
//
// A move is an action in a class. It leads from a state to an arrival, which is a next state together with a kind, and
// each kind has its own distribution over the move's outcomes. An outcome is an observation, and decides the next class.
// A stage is a class with so many steps left, numbered steps left * classes + class. With no horizon it is the class.
#pragma once

#include <vector>

#include "tables.hpp"

namespace fmse {

struct SparseRows {
  const int32_t *ends, *columns;
  const double* weights;
  size_t rows;
};

struct PomdpMove {
  SparseRows transition{}, emission{};  // by row and arrival, and by kind and outcome
  const int32_t* row = nullptr;                     // of each state
  const int32_t *state = nullptr, *kind = nullptr;  // of each arrival
  const int32_t* next_class = nullptr;              // of each outcome
  size_t arrivals = 0, outcomes = 0;                // none, if the action is forbidden

  Word class_of_kind(size_t k) const { return Word(next_class[emission.columns[emission.ends[k]]]); }
  size_t work() const { return size_t(transition.ends[transition.rows] + emission.ends[emission.rows]) + arrivals + transition.rows; }
};

struct Pomdp {
  size_t classes() const { return first.size() - 1; }
  size_t stages() const { return classes() * levels; }
  size_t states() const { return first.back(); }
  size_t size(size_t stage) const { return first[stage % classes() + 1] - first[stage % classes()]; }
  bool is_last(size_t stage) const { return levels > 1 && stage < classes(); }
  size_t next_stage(size_t stage, size_t next_class) const { return levels > 1 ? (stage / classes() - 1) * classes() + next_class : next_class; }
  const PomdpMove& move(size_t stage, size_t action) const { return moves[stage % classes() * actions + action]; }
  const double* reward(size_t stage, size_t action) const { return rewards + action * states() + first[stage % classes()]; }

  SharedBudget budget;
  std::vector<size_t> first;  // each class's first state, and then their number
  size_t actions, levels;     // one more level than the horizon, or 1 with none
  double discount;
  const double* rewards;  // by action and state
  std::vector<PomdpMove> moves;
  size_t most_outcomes = 1;
};

struct Weight {
  Word at;
  double weight;
};
// States of one class, each once, with positive weights.
using Weights = std::vector<Weight>;

inline double mean(const Weights& belief, const double* values) {
  double sum = 0;
  for (const Weight& each : belief) sum += each.weight * values[each.at];
  return sum;
}

// Drops the least likely states, which have at `most` that share of the weight, and rescales the rest to sum to 1.
void trim(Weights& belief, double most = 0.1);
Weights trimmed(const double* weights, size_t size, double most = 0.1);

// Where a belief goes under one move. The arrivals of one kind are a group.
class Prediction {
 public:
  struct Group {
    Word kind, next_class, first, end;
    double chance;
  };
  struct Outcome {
    Word number, next_class, first, end;
    double chance;
  };

  // Returns the work that it took.
  size_t make(const PomdpMove& move, const Weights& belief);
  // P(s', outcome), not rescaled.
  void joint(const Outcome& outcome, Weights& result);

  Weights arrivals;               // by group, as next states
  std::vector<Group> groups;
  std::vector<Outcome> outcomes;  // the possible ones
  Weights emitting;               // by outcome: groups, each with its chance of that outcome
  std::vector<Word> next_classes;

 private:
  std::vector<double> mass_;
  std::vector<Word> touched_, group_of_, outcome_of_, place_;  // but for the first, all 0 between calls
};

// What follows each kind of arrival, when each outcome has a successor and many have the same one.
struct Mixtures {
  void make(const PomdpMove& move, const Word* successors);

  std::vector<Word> ends;
  Weights terms;  // by kind: an outcome, with the chance of all those that have its successor
};

}  // namespace fmse
