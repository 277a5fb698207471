// Products of conditional tables, followed down the current variables without being multiplied out.
//
// A product is a list of factors, each the table of one next-step variable, children before their
// same-step parents. Fixing the top current variable is a step: it gives a smaller product, and
// releases the factors that no longer test a current variable and that no remaining factor needs.
// Lists share their tails and steps are remembered, so the products form an automaton that is built
// once and serves every action and every partition. It is a cache: a collection empties it.
#pragma once

#include "manager.hpp"

namespace fmse {

class Products {
 public:
  using Product = Word;
  static constexpr Product kEmpty = 0;
  static constexpr Word kUncertain = UINT32_MAX;

  struct Factor {
    Level level;   // of the next-step variable
    Id table;
    Word certain;  // in a released factor: the one value that it allows, or kUncertain
  };
  struct Step {
    Product next;
    Word first, last;  // the released factors
    Mask childless;    // of `next`
  };
  using Table = std::pair<Word, Add>;  // a state variable and its table

  Products(std::shared_ptr<Manager> manager, std::vector<std::vector<Table>> tables);

  // The same products in a copy of the manager.
  Products(std::shared_ptr<Manager> copy, const Products& other);

  // Call at the start of each operation.
  void refresh();

  size_t size() const { return tables_.size(); }
  Step start(size_t lane) const { return starts_[lane]; }
  Level top(Product p) const { return links_[p].top; }
  Factor released(Word at) const { return released_[at]; }

  // The steps of a product are numbered in a row, from this number on.
  Word steps_of(Product p) { return links_[p].steps ? links_[p].steps : number_steps(p); }
  Step step(Product p, Word value) {
    Word at = steps_of(p) + value;
    return steps_[at].last ? steps_[at] : first_step(p, value);
  }

  // A table sums to 1, so a factor whose variable nothing needs can be dropped.
  Step drop_unneeded(Product p, Mask needed);

  // The states that some state of `set` can lead to by one lane's product of 0/1 tables.
  Id successors(size_t lane, Id set);

  const std::shared_ptr<Manager> manager;

 private:
  struct Link {
    Level top;       // the highest current variable that the list tests
    Word steps;      // where its steps start, or 0
    Mask childless;  // its variables that none of its other factors tests
    Level level;
    Id table;
    Product rest;
    bool waiting;    // whether it holds a factor that only a child keeps from release
  };

  bool resolved(Id table) const { return manager->nodes.level(table) >= manager->nodes.first_next(); }
  Word certain_value(Factor factor) const;
  Product link(Factor factor, Product rest);
  Product take(Product p);
  Step settle(Product rest);
  Word number_steps(Product p);
  Step first_step(Product p, Word value);
  Id image(Id set, Product p);
  Id image_after(Id set, Step step);

  std::vector<std::vector<Table>> tables_;
  std::vector<Step> starts_;
  std::vector<Factor> taken_;  // the head of the list being rewritten
  Vec<Link> links_;
  Vec<Step> steps_;
  Vec<Factor> released_;
  Memo unique_, drops_, images_;
  size_t collections_ = SIZE_MAX;
};

}  // namespace fmse
