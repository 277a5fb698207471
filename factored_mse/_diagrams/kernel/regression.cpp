#include "regression.hpp"

namespace fmse {
namespace {

// Diagrams over next-step variables whose leaves are slots. Slot 0 stands for states outside the
// partition. No wanted lane gets there, so a sum that touches it is never needed, and is slot 0 too.
class SlotDiagrams {
 public:
  SlotDiagrams(Manager& manager, size_t blocks)
      : nodes(manager.budget, manager.nodes.arities(), manager.nodes.first_next()), rows(manager.budget, blocks),
        manager_(manager), tables_(manager.nodes), sums_(manager.budget), mixtures_(manager.budget) {}

  Id primed(Id partition, Memo& done) {
    if (is_leaf(partition)) {
      if (!is_whole(partition) || whole_value(partition) > rows.inputs) throw std::invalid_argument("not a partition");
      return partition;
    }
    if (Id known = done.find({partition})) return known;
    manager_.pulse.beat();
    return done.insert({partition}, build(tables_.level(partition) + manager_.state_variables(),
                                          [&](Word v) { return primed(tables_.child(partition, v), done); }));
  }

  Id sum_out(Id f, Products::Factor factor) {
    if (factor.certain == Products::kUncertain) return sum_out(f, factor.table, factor.level);
    return nodes.level(f) == factor.level ? nodes.child(f, factor.certain) : fix(f, factor);
  }

  Nodes nodes;
  Rows rows;

 private:
  struct Term {
    Id slots, weight;
  };

  template <class ChildFor>
  Id build(Level level, ChildFor child_for) {
    if (!getenv_dc) return nodes.build(level, child_for);
    Word count = nodes.arity(level);
    Scratch<Id> children(count);
    Id only = kZero;
    bool one = true;
    for (Word v = 0; v < count; ++v) {
      Id c = children[v] = child_for(v);
      if (c == kZero) continue;
      if (only != kZero && only != c) one = false;
      only = c;
    }
    return one ? only : nodes.make(level, children.data());
  }
  bool getenv_dc = getenv("DC");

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
    if (top == level) {
      Word count = nodes.arity(level);
      Scratch<Term> terms(count);
      for (Word v = 0; v < count; ++v) terms[v] = {nodes.child(f, v), tables_.cofactor(table, level, v)};
      return mixture(terms.data(), count);
    }
    Memo::Key key{f, table, level};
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
    std::sort(terms, terms + kept, [](Term a, Term b) { return a.slots != b.slots ? a.slots < b.slots : a.weight < b.weight; });
    Word last = 0;
    for (Word i = 1; i < kept; ++i) {
      if (terms[i].slots != terms[last].slots) terms[++last] = terms[i];
      else terms[last].weight = manager_.apply(Operator::kPlus, terms[last].weight, terms[i].weight);
    }
    return last + 1;
  }

  // The sum of weight * slots over terms whose weights sum to 1.
  Id mixture(Term* terms, Word count) {
    count = normalise(terms, count);
    if (count == 0) throw std::invalid_argument("a table has a row of zeros");
    if (terms[0].slots == terms[count - 1].slots) return terms[0].slots;
    for (Word i = 0; i < count; ++i)
      if (terms[i].slots == kZero && is_leaf(terms[i].weight)) return kZero;
    SequenceMemo::Key key(&terms[0].slots, 2 * count);
    if (Id known = mixtures_.find(key)) return known;
    manager_.pulse.beat(count);
    Level top = kLeafLevel;
    for (Word i = 0; i < count; ++i) top = std::min({top, nodes.level(terms[i].slots), tables_.level(terms[i].weight)});
    if (top == kLeafLevel) {
      for (Word i = 0; i < count; ++i) rows.add_term(whole_value(terms[i].slots), manager_.value(terms[i].weight));
      return mixtures_.insert(key, whole_leaf(rows.end_row()));
    }
    Scratch<Term> below(count);
    return mixtures_.insert(key, build(top, [&](Word v) {
      for (Word i = 0; i < count; ++i)
        below[i] = {nodes.cofactor(terms[i].slots, top, v), tables_.cofactor(terms[i].weight, top, v)};
      return mixture(below.data(), count);
    }));
  }

  Manager& manager_;
  const Nodes& tables_;
  Memo sums_;
  SequenceMemo mixtures_;
};

// For each node of a partition, the lanes that some block below it wants.
class WantedLanes {
 public:
  WantedLanes(Manager& manager, const bool* wanted, size_t lanes)
      : nodes_(manager.nodes), wanted_(wanted), lanes_(lanes), known_(manager.budget), unions_(manager.budget, lanes) {}

  // Valid until the next call.
  const bool* below(Id f) {
    if (f == kZero) return unions_.data();
    if (is_leaf(f)) return wanted_ + (whole_value(f) - 1) * lanes_;
    Word row = known_.find({f});
    if (!row) {
      row = Word(unions_.size() / lanes_);
      std::fill_n(unions_.extend(lanes_), lanes_, false);
      for (Word v = 0; v < nodes_.arity(nodes_.level(f)); ++v) {
        const bool* flags = below(nodes_.child(f, v));
        bool* all = &unions_[row * lanes_];
        for (size_t lane = 0; lane < lanes_; ++lane) all[lane] |= flags[lane];
      }
      known_.insert({f}, row);
    }
    return &unions_[row * lanes_];
  }

 private:
  const Nodes& nodes_;
  const bool* wanted_;
  size_t lanes_;
  Memo known_;
  Vec<bool> unions_;
};

class Regressor {
 public:
  Regressor(Products& products, size_t blocks, const bool* wanted, bool single)
      : products_(products), manager_(*products.manager), lanes_(products.size()), selective_(wanted), single_(single),
        slots_(manager_, blocks), wanted_(manager_, wanted, lanes_), visited_(manager_.budget),
        frames_(manager_.budget), cell_blocks_(manager_.budget), outputs_(manager_.budget) {
    frames_.extend((lanes_ + 1) * (manager_.state_variables() + 1));
  }

  Regression run(Id partition) {
    Memo done(manager_.budget);
    Id future = slots_.primed(partition, done);
    const bool* flags = selective_ ? wanted_.below(partition) : nullptr;
    for (size_t lane = 0; lane < lanes_; ++lane)
      frames_[lane] = flags && !flags[lane] ? kIdle : advance(future, products_.start(lane));
    Id cells = partition == kZero ? kZero : visit(partition, frames_.data());
    if (getenv("STATS")) fprintf(stderr, "   visits %zu slotnodes %zu rows %zu\n", visits_, slots_.nodes.size(), slots_.rows.ends.size());
    return {cells, std::move(cell_blocks_), Circuit(slots_.rows, std::move(outputs_), lanes_)};
  }

 private:
  struct Lane {
    Id future;
    Products::Product product;
  };
  static constexpr Lane kIdle{kZero, Products::kEmpty};
  size_t visits_ = 0;

  Lane advance(Id future, Products::Step step) {
    for (bool dropped = false;; dropped = true) {
      for (Word at = step.first; at < step.last; ++at) future = slots_.sum_out(future, products_.released(at));
      if (is_leaf(future)) return {future, Products::kEmpty};
      Mask needed = slots_.nodes.mask(future);
      if (!products_.has_unneeded(step.next, needed) || (dropped && step.first == step.last)) return {future, step.next};
      step = products_.drop_unneeded(step.next, needed);
    }
  }

  // A frame is the lanes and then the partition's node, which together decide the result.
  Id visit(Id part, Lane* frame) {
    if (single_) return split(part, frame);
    frame[lanes_].future = part;
    SequenceMemo::Key key(&frame->future, 2 * lanes_ + 1);
    if (Id known = visited_.find(key)) return known;
    return visited_.insert(key, split(part, frame));
  }

  Id split(Id part, Lane* frame) {
    ++visits_;
    manager_.pulse.beat(lanes_);
    Level top = manager_.nodes.level(part);
    for (size_t lane = 0; lane < lanes_; ++lane) top = std::min(top, products_.top(frame[lane].product));
    if (top == kLeafLevel) return new_cell(part, frame);
    Lane* next = frame + lanes_ + 1;
    return manager_.nodes.build(top, [&](Word v) {
      Id below = manager_.nodes.cofactor(part, top, v);
      if (below == kZero) return kZero;
      const bool* flags = selective_ ? wanted_.below(below) : nullptr;
      for (size_t lane = 0; lane < lanes_; ++lane) {
        Lane from = frame[lane];
        if (flags && !flags[lane]) next[lane] = kIdle;
        else if (products_.top(from.product) != top) next[lane] = from;
        else next[lane] = advance(from.future, products_.step(from.product, v));
      }
      return visit(below, next);
    });
  }

  Id new_cell(Id block, const Lane* frame) {
    Word* slots = outputs_.extend(lanes_);
    for (size_t lane = 0; lane < lanes_; ++lane) {
      if (!is_leaf(frame[lane].future)) throw std::invalid_argument("a product lacks a variable's table");
      slots[lane] = whole_value(frame[lane].future);
    }
    cell_blocks_.push(int32_t(whole_value(block)) - 1);
    return whole_leaf(cell_blocks_.size());
  }

  Products& products_;
  Manager& manager_;
  size_t lanes_;
  bool selective_, single_;
  SlotDiagrams slots_;
  WantedLanes wanted_;
  SequenceMemo visited_;
  Vec<Lane> frames_;
  Vec<int32_t> cell_blocks_;
  Vec<Word> outputs_;
};

}  // namespace

Regression regress(Products& products, Id partition, size_t blocks, const bool* wanted, bool single) {
  const Nodes& nodes = products.manager->nodes;
  if (nodes.level(partition) == 0 || nodes.mask(partition)) throw std::invalid_argument("not a partition");
  products.refresh();
  return Regressor(products, blocks, wanted, single).run(partition);
}

}  // namespace fmse
