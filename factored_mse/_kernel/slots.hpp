// Summing out on diagrams whose leaves are the slots of a circuit.
#pragma once

#include "circuit.hpp"
#include "products.hpp"

namespace fmse {

struct OutOfWork {};

// Diagrams over next-step variables whose leaves are slots. Slot 0 stands for states outside the
// partition. No wanted lane gets there, so a sum that touches it is never needed, and is slot 0 too.
class SlotDiagrams {
 public:
  // Blocks keep their slots as a partition grows, so rows are numbered from far above them.
  static constexpr Word kFirstRow = kSecondRun;

  explicit SlotDiagrams(Manager& manager)
      : nodes(manager.budget, manager.nodes.arities(), manager.nodes.first_next()), rows(manager.budget, kFirstRow - 1),
        manager_(manager), tables_(manager.nodes), primed_(manager.budget), sums_(manager.budget),
        mixtures_(manager.budget), recent_(manager.budget, kRecent) {}

  // A `tree` shares no nodes, so nothing need be remembered.
  Id primed(Id partition, size_t blocks, bool tree) {
    if (is_leaf(partition)) {
      if (!is_whole(partition) || whole_value(partition) > blocks) throw std::invalid_argument("not a partition");
      return partition;
    }
    if (Id known = tree ? 0 : primed_.find(partition)) return known;
    manager_.pulse.beat();
    Id f = build(tables_.level(partition) + manager_.state_variables(),
                 [&](Word v) { return primed(tables_.child(partition, v), blocks, tree); });
    return tree ? f : primed_.insert(partition, f);
  }

  Id sum_out(Id f, Products::Factor factor) {
    if (factor.certain == Products::kUncertain) {
      trees &= tables_.mask(factor.table) == nodes.bit(factor.level);  // a same-step parent makes nodes shared
      return sum_out(f, factor.table, factor.level);
    }
    return nodes.level(f) == factor.level ? nodes.child(f, factor.certain) : fix(f, factor);
  }

  void spend(size_t steps) {
    if (steps > steps_left) throw OutOfWork{};
    steps_left -= steps;
  }

  // About.
  size_t bytes() const { return 24 * nodes.size() + 12 * rows.sources.size() + 8 * mixtures_.words(); }

  size_t steps_left = SIZE_MAX;
  Nodes nodes;
  Rows rows;
  // Whether no diagram shares a node with itself. Then a sum never meets the same step twice.
  bool trees = false;

 private:
  static constexpr size_t kRecent = 1 << 13;
  struct Term {
    Id slots, weight;
  };

  // In steps. Large tables miss the cache.
  size_t look_up() const { return mixtures_.words() > 1 << 22 ? 8 : 2; }

  // Slot 0 may stand for anything, so a node with only one other child need not test its variable.
  template <class ChildFor>
  Id build(Level level, ChildFor child_for) {
    Word count = nodes.arity(level);
    Scratch<Id> children(count);
    Id only = kZero;
    bool several = false;
    for (Word v = 0; v < count; ++v) {
      Id child = children[v] = child_for(v);
      if (child == kZero) continue;
      several |= only != kZero && only != child;
      only = child;
    }
    return several ? nodes.make(level, children.data()) : only;
  }

  Id fix(Id f, Products::Factor factor) {
    Level top = nodes.level(f);
    if (top >= factor.level) return nodes.cofactor(f, factor.level, factor.certain);
    if (!(nodes.mask(f) & nodes.bit(factor.level))) return f;
    Memo::Key key{f, factor.table, factor.level};
    if (Id known = sums_.find(key)) return known;
    manager_.pulse.beat();
    return sums_.insert(key, build(top, [&](Word v) { return fix(nodes.child(f, v), factor); }));
  }

  // The sum over the variable at `level` of table * f. The table sums to 1 over it.
  Id sum_out(Id f, Id table, Level level) {
    if (nodes.level(f) > level || !(nodes.mask(f) & nodes.bit(level))) return f;
    Level top = std::min(nodes.level(f), tables_.level(table));
    Memo::Key key{f, table, level};
    if (top == level) {
      Memo::Slot& recent = recent_[key.hash() % kRecent];
      if (recent.key == key) return recent.value;
      Word count = nodes.arity(level), used = 0;
      Scratch<Term> terms(count);
      for (Word v = 0; v < count; ++v) {
        if (count >= Nodes::kWide && (v = tables_.next_nonzero(table, level, v)) == count) break;
        terms[used++] = {nodes.child(f, v), tables_.cofactor(table, level, v)};
      }
      return (recent = {key, mixture(terms.data(), used, false)}).value;
    }
    spend(look_up());
    if (Id known = sums_.find(key)) return known;
    manager_.pulse.beat();
    return sums_.insert(key, build(top, [&](Word v) {
      return sum_out(nodes.cofactor(f, top, v), tables_.cofactor(table, top, v), level);
    }));
  }

  // Sorts the terms, drops those of weight 0 and joins those of one diagram. Returns how many remain.
  Word normalise(Term* terms, Word count) {
    Word kept = 0;
    for (Word i = 0; i < count; ++i)
      if (terms[i].weight != kZero) terms[kept++] = terms[i];
    if (kept == 2 && terms[0].slots > terms[1].slots) std::swap(terms[0], terms[1]);
    if (kept <= 2) return kept;
    // Weights are added in order of size, since their Ids depend on what the manager did before.
    std::sort(terms, terms + kept, [&](Term a, Term b) {
      if (a.slots != b.slots) return a.slots < b.slots;
      return is_leaf(a.weight) && is_leaf(b.weight) ? manager_.value(a.weight) < manager_.value(b.weight) : a.weight < b.weight;
    });
    Word last = 0;
    for (Word i = 1; i < kept; ++i) {
      if (terms[i].slots != terms[last].slots) terms[++last] = terms[i];
      else terms[last].weight = manager_.apply(Operator::kPlus, terms[last].weight, terms[i].weight);
    }
    return last + 1;
  }

  // The sum of weight * slots over terms whose weights sum to 1.
  Id mixture(Term* terms, Word count, bool inner) {
    count = normalise(terms, count);
    if (count == 0) throw std::invalid_argument("a table has a row of zeros");
    if (terms[0].slots == terms[count - 1].slots) return terms[0].slots;
    for (Word i = 0; i < count; ++i)
      if (terms[i].slots == kZero && is_leaf(terms[i].weight)) return kZero;
    // Most of a tree is in its last two levels, where a look-up costs more than it can save.
    Mask below = nodes.mask(terms[0].slots);
    below &= below - 1;
    if (inner && trees && !(below & (below - 1))) return new_mixture(terms, count);
    spend(look_up());
    SequenceMemo::Key key(&terms[0].slots, 2 * count);
    if (Id known = mixtures_.find(key)) return known;
    return mixtures_.insert(key, new_mixture(terms, count));
  }

  Id new_mixture(const Term* terms, Word count) {
    manager_.pulse.beat(count);
    spend(count + 1);
    Level top = kLeafLevel;
    for (Word i = 0; i < count; ++i) top = std::min({top, nodes.level(terms[i].slots), tables_.level(terms[i].weight)});
    if (top == kLeafLevel) {
      for (Word i = 0; i < count; ++i) rows.add_term(whole_value(terms[i].slots), manager_.value(terms[i].weight));
      return whole_leaf(rows.end_row());
    }
    Scratch<Term> below(count);
    return build(top, [&](Word v) {
      for (Word i = 0; i < count; ++i)
        below[i] = {nodes.cofactor(terms[i].slots, top, v), tables_.cofactor(terms[i].weight, top, v)};
      return mixture(below.data(), count, true);
    });
  }

  Manager& manager_;
  const Nodes& tables_;
  NodeMemo primed_;
  Memo sums_;
  SequenceMemo mixtures_;
  Vec<Memo::Slot> recent_;  // a lossy cache that stays near the processor, in front of `mixtures_`
};

}  // namespace fmse
