// Point-based search: runs from a start belief, with backups on the way back.
//
// A run that follows a policy only adds alpha vectors. A run that goes where the two bounds are furthest apart
// (Smith and Simmons, "Heuristic search value iteration", UAI 2004) lowers the ceiling too. The vectors are floats and
// the beliefs are trimmed, so the vectors only guide: what a plan earns is proved by evaluating it (controller.hpp).
//
// A round is a fixed number of tasks. Each reads what earlier rounds found, and adds to sets of its own, which are then
// merged in order. So no result depends on the number of threads.
#pragma once

#include "alphas.hpp"
#include "ceiling.hpp"

namespace fmse {

// The vectors of one stage, each with its first action and a belief at which it was the best.
struct Candidates {
  Candidates(const SharedBudget& budget, size_t states) : alphas(budget, states) {}

  template <class Value>
  void add(const Value* values, Word action, Weights witness) {
    alphas.add(values), actions.push_back(action), witnesses.push_back(std::move(witness));
  }
  void clear() { alphas.clear(), actions.clear(), witnesses.clear(); }

  Alphas<float> alphas;
  std::vector<Word> actions;
  std::vector<Weights> witnesses;  // one with no states keeps its vector for ever
  size_t after_pruning = 0;
};

class Trials {
 public:
  static constexpr size_t kTasks = 4;
  struct Start {
    size_t stage;
    Weights belief;
    int action;     // the first, or -1 for any
    double weight;  // how often it is drawn
    double gap;     // that is narrow enough
  };
  struct Settings {
    double work;       // of each task
    double straying;   // from the vectors' own policy, up to 1. It scales the shares of all other runs and steps
    double slack;      // what a vector must gain at its witness
    size_t length;     // the most steps of a run that follows a policy
  };

  explicit Trials(Ceiling& ceiling);
  Trials(const Trials&) = delete;
  ~Trials();

  // Returns the work done.
  size_t round(const std::vector<Start>& starts, const Settings& settings, size_t threads);
  // Each action's Q by the vectors, or -inf where it is forbidden.
  std::vector<double> q(size_t stage, const Weights& belief);
  // Follows the vectors' policy for about so much work. `visits` gets, by stage and vector, the discounted sum of the
  // beliefs at which each was the best.
  void census(const std::vector<Start>& starts, const Settings& settings, size_t threads);
  // For each two of these vectors, what the first earns on the second's visits.
  void earnings(size_t stage, const int32_t* numbers, size_t count, double* result, size_t threads) const;

  const Pomdp& pomdp;
  std::vector<Candidates> candidates;  // by stage
  std::vector<std::vector<Weights>> visits;

 private:
  class Task;
  size_t merge(size_t stage, double slack);

  Ceiling& ceiling_;
  std::vector<std::unique_ptr<Task>> tasks_;
};

}  // namespace fmse
