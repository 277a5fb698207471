// The expectations of many diagrams after each option of a state.
//
// Under a product distribution, a node's expectation is its children's, weighted by the chances of its variable. So
// one pass over the nodes gives them all. Several products go side by side, and no result depends on its neighbours.
#pragma once

#include "budget.hpp"
#include "options.hpp"

namespace fmse {

class Expectations {
 public:
  // From a listing of nodes over the factors of `step`.
  Expectations(std::shared_ptr<const StepTables> step, const std::vector<int32_t>& factors, const std::vector<int32_t>& children,
               const std::vector<double>& leaves, const std::vector<int32_t>& roots);

  size_t variables() const { return step_->forest.variables(); }
  size_t diagrams() const { return roots_.size(); }
  size_t terms() const { return terms_.size(); }

  // For each state, the action with the greatest q = reward + scale * E[weights . diagrams], or -1 if it has none.
  // Where `luck` is 0 or more, that picks among the options instead. With `weights_now`, each state also gets two
  // `figures`: that q, and weights_now . diagrams in the state itself. Returns the number of products.
  size_t choose(const int32_t* states, size_t count, const float* weights, double scale, const double* luck, int32_t* actions,
                const float* weights_now, double* figures, size_t threads) const;
  // Each option's action and q.
  std::vector<std::pair<int32_t, double>> q(const int32_t* state, const float* weights, double scale) const;

 private:
  friend class Backups;
  static constexpr size_t kLanes = 16, kStatesInATask = 32;
  struct alignas(64) Lanes {
    float lane[kLanes];
  };
  // The next value is values[sum] + chances[slot] * (values[child] - values[usual]).
  struct Term {
    uint32_t sum, slot, child, usual;
  };
  struct Pass;

  void evaluate(const Lanes* chances, Lanes* values) const;
  Lanes weighted(const Lanes* values, const float* weights) const;

  std::shared_ptr<const StepTables> step_;
  std::vector<float> leaves_;
  std::vector<Term> terms_;
  std::vector<uint32_t> roots_;
};

// The same expectations at some states, kept as sparse rows: one in full for each state, and for each of its other
// options the difference from that.
class Backups {
 public:
  Backups(const SharedBudget& budget, const Expectations& expectations, const int32_t* states, size_t count, size_t threads);

  size_t states() const { return states_; }
  size_t diagrams() const { return diagrams_; }
  size_t entries() const;

  // By state, the greatest reward + scale * E[weights . diagrams], or -inf.
  void maximum(const float* weights, double scale, double* out, size_t threads) const;

 private:
  struct Row {
    size_t end;
    double reward;
  };
  struct Part {
    explicit Part(const SharedBudget& budget) : columns(budget), amounts(budget), rows(budget) {}
    Vec<uint16_t> columns;
    Vec<float> amounts;
    Vec<Row> rows;
    std::vector<size_t> counts;  // of each state's rows
  };

  size_t states_, diagrams_;
  std::vector<Part> parts_;
};

}  // namespace fmse
