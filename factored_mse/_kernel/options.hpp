// What can be done in a state: each action's reward, and its next state as a mixture of product distributions.
//
// A *factor* is one variable of such a product, and a *slot* is a factor with a value. Where no table tests another's
// next value, an action has one product. Otherwise the values of those same-step parents are listed, and each
// combination is a product.
#pragma once

#include <utility>

#include "forest.hpp"

namespace fmse {

// Diagrams are named by their column in the forest's one row.
struct StepTables {
  struct Action {
    int32_t allowed;
    std::vector<int32_t> rewards;
    std::vector<std::pair<int32_t, int32_t>> tables;  // the factors that do not have their usual one
  };

  StepTables(Forest forest, std::vector<int32_t> variables, std::vector<int32_t> usual, std::vector<int32_t> rewards, std::vector<Action> actions);

  Forest forest;
  std::vector<int32_t> variables;  // by factor: the variable whose next value its tables test
  std::vector<int32_t> usual, rewards;
  std::vector<Action> actions;
  std::vector<int32_t> first_slot;  // by factor, and then the number of slots
};

// Those of some states. Of the actions that move a state alike, only the first with the best reward is an option.
class Options {
 public:
  struct Chance {
    int32_t slot;
    float probability;
  };
  struct Span {
    size_t first, end;
  };
  struct Product {
    size_t option;
    float weight;
    Span usual, own;  // of `chances`. The second overwrites the first.
  };
  struct Option {
    int32_t action;
    double reward;
    size_t changes;  // how many factors it moves in an unusual way
  };

  explicit Options(const StepTables& step);

  void clear();
  void add(const int32_t* state);
  // One more option for the last state, which leaves it as it is.
  void add_staying();

  std::vector<Span> states;  // of `options`
  std::vector<Option> options;
  std::vector<Product> products;
  std::vector<Chance> chances;

 private:
  // Past so many for one action, a parent's value is drawn and no longer listed.
  static constexpr size_t kMostProducts = 256;

  int32_t reached(int32_t diagram);
  double total(const std::vector<int32_t>& diagrams);
  int32_t spread(int32_t factor);
  void settle(int32_t factor, int32_t value);
  void branch(float weight, size_t room);

  const StepTables& step_;
  const size_t n_;
  std::vector<int32_t> row_;    // the state, and then the next values: -1 unless they are listed
  std::vector<int32_t> nodes_;  // by factor: its table, below the tests of the state
  std::vector<int32_t> reached_, coupled_, open_, listed_;
  std::vector<std::pair<uint64_t, size_t>> seen_;
  Span usual_ = {};
  uint64_t key_ = 0;
};

}  // namespace fmse
