#include "leaves.hpp"

namespace fmse {
namespace {

template <class NewLeaf>
Id with_leaves(Manager& manager, Id f, NewLeaf& new_leaf, NodeMemo& done) {
  if (is_leaf(f)) return new_leaf(f);
  if (Id known = done.find(f)) return known;
  manager.pulse.beat();
  return done.insert(f, manager.nodes.build(manager.nodes.level(f), f, f, [&](Word v) {
    return with_leaves(manager, manager.nodes.child(f, v), new_leaf, done);
  }));
}

}  // namespace

Listing list_nodes(Manager& manager, const std::vector<Id>& roots, bool with_children) {
  Listing listing(manager.budget);
  NodeMemo numbers(manager.budget);  // one more than each node's or leaf's place in the listing
  auto visit = [&](auto& self, Id f) -> int32_t {
    Word number = numbers.find(f);
    if (!number && is_leaf(f)) {
      listing.leaves.push(manager.value(f));
      number = numbers.insert(f, Word(listing.leaves.size()));
    } else if (!number) {
      manager.pulse.beat();
      Level level = manager.nodes.level(f);
      Word count = manager.nodes.arity(level);
      Scratch<int32_t> children(count);
      for (Word v = 0; v < count; v = with_children ? v + 1 : manager.nodes.run_end(f, level, v))
        children[v] = self(self, manager.nodes.child(f, v));
      if (with_children) listing.children.append(children.data(), count);
      listing.variables.push(int32_t(manager.variable_at(level)));
      number = numbers.insert(f, Word(listing.variables.size()));
    }
    return is_leaf(f) ? -int32_t(number) : int32_t(number - 1);
  };
  for (Id root : roots) listing.roots.push(visit(visit, root));
  return listing;
}

std::vector<Id> build_nodes(Manager& manager, const Listing& listing) {
  Vec<Id> built(manager.budget);
  auto resolve = [&](int64_t reference) {
    if (reference >= int64_t(built.size()) || -reference > int64_t(listing.leaves.size()))
      throw std::invalid_argument("a node refers to one that does not exist");
    return reference < 0 ? manager.leaf(listing.leaves[size_t(-1 - reference)]) : built[size_t(reference)];
  };
  size_t at = 0;
  for (int32_t variable : listing.variables) {
    manager.pulse.beat();
    if (Word(variable) > 2 * manager.state_variables()) throw std::invalid_argument("a node tests an unknown variable");
    Level level = manager.level_of(Word(variable));
    Word count = manager.nodes.arity(level);
    if (at + count > listing.children.size()) throw std::invalid_argument("a node lacks children");
    Scratch<Id> children(count);
    for (Word v = 0; v < count; ++v) children[v] = resolve(listing.children[at++]);
    built.push(manager.branch(level, children.data()));
  }
  std::vector<Id> roots;
  for (int32_t root : listing.roots) roots.push_back(resolve(root));
  return roots;
}

Id from_table(Manager& manager, const std::vector<Word>& variables, const double* values) {
  auto visit = [&](auto& self, size_t axis) -> Id {
    if (axis == variables.size()) return manager.leaf(*values++);
    Level level = manager.level_of(variables[axis]);
    Word count = manager.nodes.arity(level);
    manager.pulse.beat(count);
    Scratch<Id> children(count);
    for (Word v = 0; v < count; ++v) children[v] = self(self, axis + 1);
    return manager.branch(level, children.data());
  };
  return visit(visit, 0);
}

double evaluate(const Manager& manager, Id f, const int32_t* assignment, size_t width) {
  while (!is_leaf(f)) {
    Level level = manager.nodes.level(f);
    Word variable = manager.variable_at(level);
    if (variable >= width || Word(assignment[variable]) >= manager.nodes.arity(level))
      throw std::invalid_argument("the assignment lacks a valid value for a tested variable");
    f = manager.nodes.child(f, Word(assignment[variable]));
  }
  return manager.value(f);
}

Id map_leaves(Manager& manager, Id f, const double* from, const double* to, size_t count) {
  auto new_leaf = [&](Id leaf) {
    const double* found = std::lower_bound(from, from + count, manager.value(leaf));
    if (found == from + count || *found != manager.value(leaf)) throw std::invalid_argument("a leaf has no image");
    return manager.leaf(to[found - from]);
  };
  NodeMemo done(manager.budget);
  return with_leaves(manager, f, new_leaf, done);
}

Id fill_blocks(Manager& manager, Id partition, const double* values, size_t count) {
  auto new_leaf = [&](Id leaf) {
    if (!is_whole(leaf) || whole_value(leaf) > count) throw std::invalid_argument("a block has no value");
    return leaf == kZero ? kZero : manager.leaf(values[whole_value(leaf) - 1]);
  };
  NodeMemo done(manager.budget);
  return with_leaves(manager, partition, new_leaf, done);
}

Id renumber_blocks(Manager& manager, Id partition, Vec<Word>& used) {
  NodeMemo done(manager.budget);
  auto new_leaf = [&](Id leaf) {
    if (leaf == kZero) return kZero;
    if (Id known = done.find(leaf)) return known;
    used.push(whole_value(leaf) - 1);
    return done.insert(leaf, whole_leaf(used.size()));
  };
  return with_leaves(manager, partition, new_leaf, done);
}

Id common_partition(Manager& manager, Id within, const std::vector<Id>& functions, Vec<double>& table) {
  std::vector<Id> start{within};
  start.insert(start.end(), functions.begin(), functions.end());
  for (Id f : start) manager.require_current(f);
  size_t count = start.size(), blocks = 0;
  SequenceMemo done(manager.budget);
  auto visit = [&](auto& self, Id* parts) -> Id {
    if (parts[0] == kZero) return kZero;
    if (is_leaf(parts[0])) parts[0] = kOne;
    SequenceMemo::Key key(parts, count);
    if (Id known = done.find(key)) return known;
    manager.pulse.beat(count);
    Level top = kLeafLevel;
    for (size_t i = 0; i < count; ++i) top = std::min(top, manager.nodes.level(parts[i]));
    if (top == kLeafLevel) {
      for (size_t i = 1; i < count; ++i) table.push(manager.value(parts[i]));
      return done.insert(key, whole_leaf(++blocks));
    }
    Scratch<Id, 32> below(count);
    return done.insert(key, manager.nodes.build(top, [&](Word v) {
      for (size_t i = 0; i < count; ++i) below[i] = manager.nodes.cofactor(parts[i], top, v);
      return self(self, below.data());
    }));
  };
  return visit(visit, start.data());
}

Id single_states(Manager& manager, Id partition, Vec<int32_t>& parents) {
  manager.require_current(partition);
  auto visit = [&](auto& self, Id f, Level level) -> Id {
    if (f == kZero) return kZero;
    manager.pulse.beat();
    if (level == manager.nodes.first_next()) {
      parents.push(int32_t(whole_value(f)) - 1);
      return whole_leaf(parents.size());
    }
    return manager.nodes.build(level, [&](Word v) { return self(self, manager.nodes.cofactor(f, level, v), level + 1); });
  };
  return visit(visit, partition, 1);
}

Vec<int32_t> list_states(Manager& manager, Id set) {
  manager.require_current(set);
  Vec<int32_t> states(manager.budget), state(manager.budget, manager.state_variables());
  auto visit = [&](auto& self, Id f, Level level) -> void {
    if (f == kZero) return;
    manager.pulse.beat();
    if (level == manager.nodes.first_next()) return states.append(state.data(), state.size());
    for (Word v = 0; v < manager.nodes.arity(level); ++v) {
      state[manager.variable_at(level)] = int32_t(v);
      self(self, manager.nodes.cofactor(f, level, v), level + 1);
    }
  };
  visit(visit, set, 1);
  return states;
}

}  // namespace fmse
