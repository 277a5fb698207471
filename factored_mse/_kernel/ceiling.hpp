// An upper bound on a POMDP's optimal values.
//
// It has a bound on each Q in each single state, and bounds at some beliefs, called points. V is convex, so for a point
// p with r * p <= b, V(b) <= r * V(p) + V(b - r * p), and the states' Qs bound the last term.
#pragma once

#include "pomdp.hpp"

namespace fmse {

class Points {
 public:
  struct Point {
    uint64_t states;  // a bit for each, modulo 64
    double value, gain;
    Word first, end;
  };

  explicit Points(const SharedBudget& budget) : points(budget), weights(budget), q(budget) {}

  void add(Weights belief, double value, const std::vector<double>& own_q);
  Weights belief(size_t number) const { return {weights.data() + points[number].first, weights.data() + points[number].end}; }
  void clear() { points.truncate(0), weights.truncate(0), q.truncate(0); }

  Vec<Point> points;
  Vec<Weight> weights;  // each point's, the largest first
  Vec<double> q;        // by point and action: what the states' Qs give there
  size_t after_pruning = 0;
};

class Ceiling {
 public:
  // `q` is by steps left, state and action. Where an action is forbidden, it must be no more than the others'.
  Ceiling(const Pomdp& pomdp, const double* q);
  Ceiling(const Ceiling&) = delete;

  const double* q(size_t stage) const { return &q_[(stage / pomdp.classes() * pomdp.states() + pomdp.first[stage % pomdp.classes()]) * pomdp.actions]; }
  const Vec<double>& table() const { return q_; }
  // Backs up every single state once. With no points, that is an iteration of the fast informed bound (Hauskrecht 2000).
  // Returns the largest fall, and stops early past so much `work`, which it counts down. It cannot be interrupted.
  double tighten(double& work);
  // Drops the points that later ones make useless.
  size_t prune(size_t stage);

  const Pomdp& pomdp;
  std::vector<Points> points;  // by stage

 private:
  Vec<double> q_;
};

// One thread's reading of a ceiling, with perhaps some more points of its own.
class CeilingReader {
 public:
  explicit CeilingReader(const Ceiling& ceiling, const std::vector<Points>* own = nullptr) : ceiling_(ceiling), own_(own) {}

  // What the states' Qs give at a belief, which need not sum to 1.
  const std::vector<double>& informed(size_t stage, const Weights& belief);
  // The bound there, from the points from number `first` on.
  double value(size_t stage, const Weights& belief, size_t first = 0);
  // The expected bound after a move. `values` gets each possible outcome's part.
  double expected(size_t stage, Prediction& next);
  // The bound on one Q, by a step of lookahead.
  double q(size_t stage, size_t action, const Weights& belief, Prediction& next);

  std::vector<double> values;
  size_t work = 0;

 private:
  double lowered(size_t stage, const Weights& belief, size_t first);

  const Ceiling& ceiling_;
  const std::vector<Points>* own_;
  std::vector<double> q_, by_group_, dense_;
  Weights joint_;
};

}  // namespace fmse
