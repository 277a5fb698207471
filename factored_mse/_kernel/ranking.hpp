// The states of a set, numbered in the order of its diagram, and the moves between them.
//
// A state's number is the sum, along its path, of the states that branch off before it. So no state is stored, and a
// move that changes a few variables is numbered by following only the part of the path that differs.
#pragma once

#include "moves.hpp"

namespace fmse {

class Ranking {
 public:
  explicit Ranking(const Add& set);

  size_t size() const { return root_ ? count(root_, 1) : 0; }
  // -1 outside the set.
  int64_t number(const int32_t* state) const;
  void tabulate(Id f, double* values) const;
  Id diagram(const double* values) const;
  // A row for each action and each state that allows it, in that order. `rows` gets their number for each action.
  Moves moves(const std::vector<Action>& actions, size_t threads, std::vector<size_t>& rows) const;

  const Add set;

 private:
  class Lister;
  // A place is a node at a level, even one that it does not test: an edge for each value, and then a last one that
  // holds the node and its number of states. Place 0 has no states.
  struct Edge {
    Word place, before;
  };
  Word arity(Level level) const { return level < bottom_ ? set.manager->nodes.arity(level) : 0; }
  Word count(Word place, Level level) const { return edges_[place + arity(level)].before; }

  const Level bottom_;
  Vec<Edge> edges_;
  Word root_;
};

}  // namespace fmse
