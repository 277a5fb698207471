// A forward search over single states, which are numbered in the order in which they are found.
//
// A state is packed into words, with the top variable in the highest bits, and takes 16 to 32 bytes more in a hash table.
#pragma once

#include <optional>

#include "moves.hpp"

namespace fmse {

class Search {
 public:
  // Starts with the states of a set. `held` keeps the actions' diagrams alive.
  Search(const Add& start, std::vector<Action> actions, std::vector<Add> held);

  size_t size() const { return keys_.size() / words_; }
  size_t actions() const { return actions_.size(); }

  // Goes on taking every allowed action, for about so many outcomes. Returns whether no state is left to do.
  bool close(double outcomes);
  // A row for each pair of a state and an action, empty if that is forbidden; or nothing, if they have
  // more than so many outcomes, or a sample of them suggests that.
  std::optional<Moves> moves(const int32_t* states, const int32_t* actions, size_t count, double outcomes);
  // The values of the states from this one on, by variable.
  Vec<int32_t> states(size_t first) const;
  // The set of the states found. `ranks` gets each one's place in the diagram's order.
  Id diagram(Vec<int32_t>& ranks) const;

  const std::shared_ptr<Manager> manager;

 private:
  struct Field {
    Word word, shift;
    uint64_t mask;
  };
  Word value(size_t state, Level level) const { return Word(keys_[state * words_ + fields_[level].word] >> fields_[level].shift & fields_[level].mask); }
  void load(size_t state, Mover& mover) const;
  void write(Level level, Word value);
  int32_t number_of_key();
  int32_t successor(size_t state, const Mover& mover, const std::vector<Word>& changed);

  const std::vector<Action> actions_;
  const std::vector<Add> held_;
  std::vector<Field> fields_;  // by level
  size_t words_ = 1, closed_ = 0;
  std::vector<uint64_t> key_;
  Vec<uint64_t> keys_;
  Index index_;
};

}  // namespace fmse
