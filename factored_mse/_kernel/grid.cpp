#include "grid.hpp"

namespace fmse {
namespace {

// Fixes the axes in the order in which the diagram meets them, so that a path is mostly followed once.
class Tabulation {
 public:
  Tabulation(Manager& manager, const std::vector<size_t>& shape, const std::vector<Column>& columns)
      : manager_(manager), columns_(manager.nodes.arities().size()), index_(shape.size()) {
    for (size_t axis = shape.size(); axis-- > 0; size *= shape[axis]) axes_.push_back({axis, shape[axis], size, kLeafLevel});
    for (Column column : columns) {
      Level& top = axes_[shape.size() - 1 - column.axis].top;
      top = std::min(top, manager.level_of(column.variable));
    }
    std::stable_sort(axes_.begin(), axes_.end(), [](const Axis& a, const Axis& b) { return a.top < b.top; });
    for (Column column : columns) {
      auto axis = std::find_if(axes_.begin(), axes_.end(), [&](const Axis& a) { return a.number == column.axis; });
      columns_[manager.level_of(column.variable)] = {size_t(axis - axes_.begin()), column.values};
    }
  }

  void fill(Id f, size_t depth, double* out) {
    const Nodes& nodes = manager_.nodes;
    while (!is_leaf(f) && columns_[nodes.level(f)].depth < depth) {
      Known column = columns_[nodes.level(f)];
      f = nodes.child(f, Word(column.values[index_[column.depth]]));
    }
    if (depth == axes_.size()) {
      if (!is_leaf(f)) throw std::invalid_argument("a tested variable has no column");
      *out = manager_.value(f);
      return;
    }
    const Axis& axis = axes_[depth];
    manager_.pulse.beat();
    for (size_t i = 0; i < axis.length; ++i) index_[depth] = i, fill(f, depth + 1, out + i * axis.stride);
  }

  size_t size = 1;

 private:
  struct Axis {
    size_t number, length, stride;
    Level top;
  };
  struct Known {
    size_t depth = SIZE_MAX;
    const int32_t* values = nullptr;
  };
  Manager& manager_;
  std::vector<Axis> axes_;
  std::vector<Known> columns_;  // by level
  std::vector<size_t> index_;
};

Id without_others(Manager& manager, Id f, const std::vector<bool>& kept, Level last, Memo& known) {
  const Level top = manager.nodes.level(f);
  if (top > last) return f == kZero ? kZero : kOne;
  if (Id result = known.find({f})) return result;
  manager.pulse.beat();
  auto below = [&](Word v) { return without_others(manager, manager.nodes.child(f, v), kept, last, known); };
  if (kept[top]) return known.insert({f}, manager.nodes.build(top, f, f, below));
  Id result = kZero;
  for (Word v = 0; v < manager.nodes.arity(top) && result != kOne; v = manager.nodes.run_end(f, top, v))
    result = manager.apply(Operator::kUnion, result, below(v));
  return known.insert({f}, result);
}

}  // namespace

Vec<double> tabulate(Manager& manager, Id f, const std::vector<size_t>& shape, const std::vector<Column>& columns) {
  Tabulation tabulation(manager, shape, columns);
  Vec<double> values(manager.budget, tabulation.size);
  tabulation.fill(f, 0, values.data());
  return values;
}

Id from_tensor(Manager& manager, const std::vector<Selector>& axes, const double* values) {
  std::vector<Level> levels;  // of the axes that are just one variable
  for (const Selector& axis : axes) {
    Level level = manager.nodes.level(axis.states[0]);
    bool plain = level != kLeafLevel && manager.nodes.arity(level) == axis.states.size();
    for (Word v = 0; plain && v < axis.states.size(); ++v) plain = axis.states[v] == manager.nodes.indicator(level, v);
    levels.push_back(plain ? level : kLeafLevel);
  }
  SequenceMemo known(manager.budget);
  auto visit = [&](auto& self, size_t j, const double* corner) -> Id {
    if (j == axes.size()) return manager.leaf(*corner);
    const Selector& axis = axes[j];
    const size_t count = axis.states.size();
    manager.pulse.beat(count);
    Scratch<Id> children(count + 1);
    for (size_t v = 0; v < count; ++v) children[v] = self(self, j + 1, corner + v * axis.stride);
    if (same_words(children.data(), children.data() + 1, count - 1)) return children[0];
    if (levels[j] != kLeafLevel) return manager.branch(levels[j], children.data());
    children[count] = Word(j);
    const SequenceMemo::Key key(children.data(), count + 1);
    if (Id f = known.find(key)) return f;
    Id sum = kZero;
    for (size_t v = 0; v < count; ++v) sum = manager.apply(Operator::kPlus, sum, manager.apply(Operator::kTimes, axis.states[v], children[v]));
    return known.insert(key, sum);
  };
  return visit(visit, 0, values);
}

Id project(Manager& manager, Id set, const std::vector<Word>& variables) {
  manager.require_current(set);
  std::vector<bool> kept(manager.nodes.arities().size());
  Level last = 0;
  for (Word variable : variables) kept[manager.level_of(variable)] = true, last = std::max(last, manager.level_of(variable));
  Memo known(manager.budget);
  Id firsts = kOne;
  for (Level level = manager.nodes.first_next(); --level > 0;)
    if (!kept[level]) firsts = manager.nodes.build(level, [&](Word v) { return v ? kZero : firsts; });
  return manager.apply(Operator::kTimes, without_others(manager, set, kept, last, known), firsts);
}

Vec<int32_t> number_rows(const Word* rows, size_t count, size_t width, Vec<int32_t>& firsts) {
  Vec<int32_t> numbers(firsts.budget(), count);
  Index index(firsts.budget());
  Pulse pulse;
  for (size_t i = 0; i < count; ++i, pulse.beat()) {
    const Word *row = rows + i * width, hash = hash_words(0, row, width);
    Word known = index.find(hash, [&](Word k) { return same_words(rows + size_t(firsts[k - 1]) * width, row, width); });
    if (!known) firsts.push(int32_t(i)), index.insert(hash, known = Word(firsts.size()));
    numbers[i] = int32_t(known - 1);
  }
  return numbers;
}

void count_sums(const uint64_t* keys, const uint64_t* more, size_t count, Vec<uint64_t>& scratch, int64_t* counts) {
  // A slot holds a sum without its last two bits, and there how often it was seen, up to 3.
  size_t size = 4;
  while (size < 3 * count) size *= 2;
  scratch.assign_zeros(size);
  int64_t reached[4] = {};
  for (size_t i = 0; i < count; ++i) {
    const uint64_t sum = (keys[i] + more[i]) >> 2;
    size_t at = (sum >> 20) & (size - 1);
    while (scratch[at] && scratch[at] >> 2 != sum) at = (at + 1) & (size - 1);
    const uint64_t seen = scratch[at] & 3;
    ++reached[seen];
    scratch[at] = sum << 2 | (seen + (seen < 3));
  }
  counts[0] = reached[0], counts[1] = reached[0] - reached[1], counts[2] = reached[1] - reached[2];
}

}  // namespace fmse
