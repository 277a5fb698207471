// Each recursion runs in one order: trivial cases, cache, split, recurse, reduce, store.
#include "manager.hpp"

#include <cmath>

namespace fmse {

void (*checkpoint)() = [] {};

Add::Add(std::shared_ptr<Manager> owner, Id id) : manager(std::move(owner)), id(id) {
  std::lock_guard lock(manager->handles_mutex_);
  previous_ = &manager->handles_;
  next_ = previous_->next_;
  previous_->next_ = next_->previous_ = this;
}

Add::~Add() {
  if (!manager) return;
  std::lock_guard lock(manager->handles_mutex_);
  previous_->next_ = next_;
  next_->previous_ = previous_;
}

static std::vector<Word> arities_by_level(const std::vector<Word>& arities, Word selector_arity,
                                          const std::vector<Word>& order) {
  std::vector<Word> result{selector_arity};
  for (int step = 0; step < 2; ++step)
    for (Word variable : order) result.push_back(arities.at(variable));
  if (order.size() != arities.size() || std::count(result.begin(), result.end(), 0))
    throw std::invalid_argument("every variable needs a place in the order and at least one value");
  return result;
}

Manager::Manager(const std::vector<Word>& arities, Word selector_arity, const std::vector<Word>& order,
                 SharedBudget shared, size_t max_cache_slots)
    : budget(std::move(shared)),
      nodes(budget, arities_by_level(arities, selector_arity, order), Level(order.size() + 1)),
      level_of_(2 * order.size() + 1), reals_(budget, 1), real_marks_(budget, 1), real_index_(budget),
      cache_(budget, 1), max_cache_slots_(max_cache_slots), branches_(budget) {
  Word n = Word(order.size());
  variable_at_.push_back(2 * n);
  for (Word offset : {Word{0}, n})
    for (Word variable : order) variable_at_.push_back(variable + offset);
  for (Level level = 1; level <= 2 * n; ++level)
    if (std::exchange(level_of_[variable_at_[level]], level))
      throw std::invalid_argument("the order repeats a variable");
}

Manager::Manager(const Manager& other)
    : std::enable_shared_from_this<Manager>(), budget(other.budget), nodes(other.nodes), level_of_(other.level_of_), variable_at_(other.variable_at_),
      reals_(other.reals_), real_marks_(other.real_marks_), real_index_(other.real_index_), free_real_(other.free_real_), cache_(budget, 1),
      max_cache_slots_(other.max_cache_slots_), branches_(budget) {}

Id Manager::leaf(double value) {
  if (value >= 0 && value < kRealBit && value == Word(value)) return whole_leaf(Word(value));  // also -0.0
  if (!std::isfinite(value)) throw NotFinite{};
  Word bits[2];
  std::memcpy(bits, &value, sizeof value);
  Word hash = hash_words(0, bits, 2);
  Word at = real_index_.find(hash, [&](Word other) { return reals_[other] == value; });
  if (!at) {
    if (free_real_) {
      at = std::exchange(free_real_, Word(reals_[free_real_]));
    } else {
      at = whole_value(whole_leaf(reals_.size()));
      real_marks_.push(0);
      reals_.push(0);
    }
    reals_[at] = value;
    real_index_.insert(hash, at);
  }
  return kLeafBit | kRealBit | at;
}

template <class Compute>
Id Manager::cached(Memo::Key key, Compute compute) {
  size_t hash = key.hash();
  const Memo::Slot& slot = cache_[hash & (cache_.size() - 1)];
  if (slot.value && slot.key == key) return slot.value;
  pulse.beat();
  // The cache doubles when it has been overwritten, until it is a few times the size of the diagrams.
  if (++cache_misses_ > cache_.size() && cache_.size() < std::min(max_cache_slots_, 4 * size() + 4096)) {
    Vec<Memo::Slot> old(budget, 2 * cache_.size());
    std::swap(old, cache_);
    for (const Memo::Slot& entry : old)
      if (entry.value) cache_[entry.key.hash() & (cache_.size() - 1)] = entry;
    cache_misses_ = 0;
  }
  Id result = compute();
  cache_[hash & (cache_.size() - 1)] = {key, result};
  return result;
}

Id Manager::branch(Level level, const Id* children) {
  Word count = nodes.arity(level);
  if (same_words(children, children + 1, count - 1)) return children[0];
  Level top = kLeafLevel;
  for (Word value = 0; value < count; ++value) top = std::min(top, nodes.level(children[value]));
  if (top >= level)
    return nodes.build(level, [&](Word value) { return nodes.cofactor(children[value], level, value); });
  Scratch<Word> words(count + 1), below(count);
  std::copy_n(children, count, words.data());
  words[count] = level;
  SequenceMemo::Key key(words.data(), count + 1);
  if (Id known = branches_.find(key)) return known;
  pulse.beat(count);
  return branches_.insert(key, nodes.build(top, [&](Word value) {
    for (Word i = 0; i < count; ++i) below[i] = nodes.cofactor(children[i], top, value);
    return branch(level, below.data());
  }));
}

Id Manager::branch(Level level, const std::vector<Run>& runs) {
  bool ordered = std::all_of(runs.begin(), runs.end(), [&](Run run) { return nodes.level(run.child) > level; });
  return ordered ? nodes.make(level, runs) : branch(level, children_of(runs).data());
}

template <Operator op>
static double combine(double x, double y) {
  switch (op) {
    case Operator::kPlus: return x + y;
    case Operator::kTimes: return x * y;
    case Operator::kMinimum: return std::min(x, y);
    case Operator::kUnion:
    case Operator::kMaximum: return std::max(x, y);
    case Operator::kEqual: return x == y;
    case Operator::kMinus: return x - y;
    case Operator::kDivide: return x == 0 ? 0 : x / y;
    default: return x < y;
  }
}

// The result where one operand decides it, or else 0.
template <Operator op>
static Id shortcut(Id f, Id g) {
  switch (op) {
    case Operator::kPlus: return f == kZero ? g : g == kZero ? f : 0;
    case Operator::kTimes: return f == kZero || g == kOne ? f : g == kZero || f == kOne ? g : 0;
    case Operator::kMinimum:
    case Operator::kMaximum: return f == g ? f : 0;
    case Operator::kUnion: return f == g || f == kOne || g == kZero ? f : g == kOne || f == kZero ? g : 0;
    case Operator::kEqual: return f == g ? kOne : 0;
    case Operator::kMinus: return f == g ? kZero : g == kZero ? f : 0;
    case Operator::kDivide: return f == kZero || g == kOne ? f : 0;
    default: return f == g ? kZero : 0;
  }
}

template <Operator op>
Id Manager::apply(Id f, Id g) {
  if (Id result = shortcut<op>(f, g)) return result;
  if (is_leaf(f) && is_leaf(g)) return leaf(combine<op>(value(f), value(g)));
  if (op <= Operator::kEqual && f > g) std::swap(f, g);  // these commute
  return cached({f, g, Word(op)}, [&] {
    Level top = std::min(nodes.level(f), nodes.level(g));
    return nodes.build(top, f, g, [&](Word v) { return apply<op>(nodes.cofactor(f, top, v), nodes.cofactor(g, top, v)); });
  });
}

Id Manager::apply(Operator op, Id f, Id g) {
  switch (op) {
    case Operator::kPlus: return apply<Operator::kPlus>(f, g);
    case Operator::kTimes: return apply<Operator::kTimes>(f, g);
    case Operator::kMinimum: return apply<Operator::kMinimum>(f, g);
    case Operator::kMaximum: return apply<Operator::kMaximum>(f, g);
    case Operator::kUnion: return apply<Operator::kUnion>(f, g);
    case Operator::kEqual: return apply<Operator::kEqual>(f, g);
    case Operator::kMinus: return apply<Operator::kMinus>(f, g);
    case Operator::kDivide: return apply<Operator::kDivide>(f, g);
    default: return apply<Operator::kLess>(f, g);
  }
}

Id Manager::restrict(Id f, Level level, Word value) {
  Level top = nodes.level(f);
  if (top >= level) return nodes.cofactor(f, level, value);
  if (nodes.bit(level) & ~nodes.mask(f)) return f;
  return cached({f, value, kRestrict | level << 4}, [&] {
    return nodes.build(top, f, f, [&](Word v) { return restrict(nodes.child(f, v), level, value); });
  });
}

Id Manager::abstract(Operator op, Id f, Level level) {
  Level top = nodes.level(f);
  if (top > level) return op == Operator::kPlus ? apply<Operator::kTimes>(f, whole_leaf(nodes.arity(level))) : f;
  return cached({f, Word(op), kAbstract | level << 4}, [&] {
    if (top < level) return nodes.build(top, f, f, [&](Word v) { return abstract(op, nodes.child(f, v), level); });
    Id result = nodes.child(f, 0);
    for (Word v = 1; v < nodes.arity(level);) {
      Id child = nodes.child(f, v);
      result = apply(op, result, child);
      v = op == Operator::kPlus && child != kZero ? v + 1 : nodes.run_end(f, level, v);
    }
    return result;
  });
}

Id Manager::sum_product(Id f, Id g, Level level) {
  if (f == kZero || g == kZero) return kZero;
  if (f > g) std::swap(f, g);
  return cached({f, g, kSumProduct | level << 4}, [&] {
    Level top = std::min(nodes.level(f), nodes.level(g));
    if (top < level)
      return nodes.build(top, f, g, [&](Word v) {
        return sum_product(nodes.cofactor(f, top, v), nodes.cofactor(g, top, v), level);
      });
    Id sum = kZero;
    for (Word v = 0; v < nodes.arity(level); ++v)
      sum = apply<Operator::kPlus>(
          sum, apply<Operator::kTimes>(nodes.cofactor(f, level, v), nodes.cofactor(g, level, v)));
    return sum;
  });
}

Id Manager::unprime(Id f) {
  if (is_leaf(f)) return f;
  return cached({f, 0, kUnprime}, [&] {
    return nodes.build(nodes.level(f) - state_variables(), [&](Word v) { return unprime(nodes.child(f, v)); });
  });
}

Id Manager::transfer(const Manager& source, Id f, const std::vector<Word>& renaming, Memo& copied) {
  if (is_leaf(f)) return leaf(source.value(f));
  if (Id known = copied.find({f})) return known;
  pulse.beat();
  Level from = source.nodes.level(f), to = level_of(renaming.at(source.variable_at(from)));
  Word count = nodes.arity(to);
  if (count != source.nodes.arity(from)) throw std::invalid_argument("renamed variables must have as many values");
  auto copy = [&](Word v) { return transfer(source, source.nodes.child(f, v), renaming, copied); };
  auto end_of = [&](Word v) { return source.nodes.run_end(f, from, v); };
  if (count >= Nodes::kWide) return copied.insert({f}, branch(to, runs_of(count, end_of, copy)));
  Scratch<Id> children(count);
  for (Word v = 0; v < count; ++v) children[v] = copy(v);
  return copied.insert({f}, branch(to, children.data()));
}

void Manager::collect() {
  auto mark_leaf = [&](Id f) {
    if (!is_whole(f)) real_marks_[whole_value(f)] = 1;
  };
  {
    std::lock_guard lock(handles_mutex_);
    for (Add* handle = handles_.next_; handle != &handles_; handle = handle->next_) nodes.mark(handle->id, mark_leaf);
  }
  nodes.sweep();
  real_index_.retain([&](Word at) {
    if (std::exchange(real_marks_[at], 0)) return true;
    reals_[at] = std::exchange(free_real_, at);
    return false;
  });
  cache_.assign_zeros(cache_.size());
  branches_.clear();
  sizes = totals = Lately();
  ++collections_;
  survivors_ = size();
}

bool Manager::collection_due() const {
  size_t slack = std::min<size_t>(1 << 21, budget->limit / 512);
  return size() + branches_.words() / 4 > 2 * survivors_ + slack;
}

size_t Manager::stack_needed(std::initializer_list<Id> operands) const {
  if (has_stack(stack_needed()) || collection_due()) return stack_needed();
  constexpr int kTiny = 48;
  int steps = kTiny;
  bool tiny = std::all_of(operands.begin(), operands.end(), [&](Id f) { return walk_within(f, steps); });
  return tiny ? kTiny * kStackPerLevel : stack_needed();
}

bool Manager::walk_within(Id f, int& steps) const {
  if (is_leaf(f)) return true;
  if (--steps < 0) return false;
  Level level = nodes.level(f);
  for (Word v = 0; v < nodes.arity(level); v = nodes.run_end(f, level, v))
    if (!walk_within(nodes.child(f, v), steps)) return false;
  return true;
}

}  // namespace fmse
