// Algebraic decision diagrams with real leaves (Bahar et al. 1993) over many-valued variables.
//
// With n state variables, variable i is the current value of the i-th, n + i its next value, and 2n
// a selector. The selector is the top level, then come all current variables, then all next ones in
// the same order. So a table whose current variables are fixed is simply a sub-diagram.
//
// Ids are valid until the next collection, which runs only between operations: mark from the live
// handles, sweep nodes and leaves, empty the caches.
#pragma once

#include <iterator>
#include <mutex>
#include <stdexcept>

#include "nodes.hpp"
#include "stack.hpp"

namespace fmse {

// kUnion is the maximum of diagrams whose leaves are 0 and 1.
enum class Operator : Word { kPlus, kTimes, kMinimum, kMaximum, kUnion, kEqual, kMinus, kDivide, kLess };

// Leaves are finite, which is what makes 0 * f = 0 a safe shortcut.
struct NotFinite {};

class Manager;

// Keeps a diagram alive. Handles form a ring through their manager.
class Add {
 public:
  Add(std::shared_ptr<Manager> manager, Id id);
  Add(const Add& other) : Add(other.manager, other.id) {}
  Add& operator=(const Add&) = delete;
  ~Add();

  const std::shared_ptr<Manager> manager;
  const Id id;

 private:
  friend class Manager;
  Add() : id(kZero), previous_(this), next_(this) {}
  Add *previous_, *next_;
};

// A number for each of a few diagrams that were asked about lately. Walking a large one again is slow.
class Lately {
 public:
  template <class Compute>
  double of(Id f, Compute compute) {
    Slot& slot = slots_[stir(0, f) % std::size(slots_)];
    if (slot.f != f) slot.number = (slot.f = 0, compute()), slot.f = f;
    return slot.number;
  }

 private:
  struct Slot {
    Id f;
    double number;
  } slots_[64] = {};
};

class Manager : public std::enable_shared_from_this<Manager> {
 public:
  // `order` lists the state variables from the top down.
  Manager(const std::vector<Word>& arities, Word selector_arity, const std::vector<Word>& order,
          SharedBudget budget, size_t max_cache_slots);

  // The same diagrams under the same Ids, with no handles and an empty cache, for another thread to work on.
  Manager(const Manager& other);

  Word state_variables() const { return nodes.first_next() - 1; }
  Level level_of(Word variable) const { return level_of_.at(variable); }
  Word variable_at(Level level) const { return variable_at_[level]; }
  Add hold(Id f) { return Add(shared_from_this(), f); }
  // Enough stack for any operation.
  size_t stack_needed() const { return nodes.arities().size() * kStackPerLevel; }
  // The same for one that follows only these diagrams. If they are tiny, it is spared a change of thread.
  size_t stack_needed(std::initializer_list<Id> operands) const;
  void require_current(Id f) const {
    if (nodes.level(f) == 0 || nodes.mask(f)) throw std::invalid_argument("the diagram must test current variables only");
  }

  Id leaf(double value);
  double value(Id f) const { return is_whole(f) ? whole_value(f) : reals_[whole_value(f)]; }

  // The function that is children[v] where the variable at `level` is v. Children may test any variable.
  Id branch(Level level, const Id* children);
  Id branch(Level level, const std::vector<Run>& runs);
  Id apply(Operator op, Id f, Id g);
  Id restrict(Id f, Level level, Word value);
  // Folds `op` (plus, minimum or maximum) over the values of one variable.
  Id abstract(Operator op, Id f, Level level);
  // The sum over one variable of f * g, without building the product.
  Id sum_product(Id f, Id g, Level level);
  // Reads a function of next-step variables as one of current variables.
  Id unprime(Id f);
  // Copies `f` from `source`, whose variable v becomes our renaming[v].
  Id transfer(const Manager& source, Id f, const std::vector<Word>& renaming, Memo& copied);

  void collect();
  bool collection_due() const;
  void collect_if_due() {
    if (collection_due()) collect();
  }
  size_t collections() const { return collections_; }
  size_t size() const { return nodes.size() + real_index_.size(); }

  const SharedBudget budget;
  Nodes nodes;
  Pulse pulse;
  Lately sizes, totals;
  std::recursive_mutex mutex;  // held for the length of each operation

 private:
  friend class Add;
  enum Tag : Word { kRestrict = 9, kSumProduct, kUnprime, kAbstract };

  template <Operator op>
  Id apply(Id f, Id g);
  template <class Compute>
  Id cached(Memo::Key key, Compute compute);
  // Whether `steps` are enough to follow every path of f. Those taken are subtracted.
  bool walk_within(Id f, int& steps) const;

  std::vector<Level> level_of_;
  std::vector<Word> variable_at_;
  Vec<double> reals_;
  Vec<uint8_t> real_marks_;
  Index real_index_;
  Word free_real_ = 0;
  Vec<Memo::Slot> cache_;  // direct-mapped and lossy
  size_t max_cache_slots_, cache_misses_ = 0;
  SequenceMemo branches_;
  size_t collections_ = 0, survivors_ = 0;
  Add handles_;
  std::mutex handles_mutex_;
};

}  // namespace fmse
