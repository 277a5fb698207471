#include "products.hpp"

namespace fmse {

Products::Products(std::shared_ptr<Manager> owner, std::vector<std::vector<Table>> tables)
    : manager(std::move(owner)), tables_(std::move(tables)), links_(manager->budget), steps_(manager->budget),
      released_(manager->budget), unique_(manager->budget), drops_(manager->budget), images_(manager->budget) {}

Products::Products(std::shared_ptr<Manager> copy, const Products& other) : Products(copy, std::vector<std::vector<Table>>()) {
  for (const auto& tables : other.tables_) {
    tables_.emplace_back();
    for (const auto& [variable, table] : tables) tables_.back().emplace_back(variable, copy->hold(table.id));
  }
}

void Products::refresh() {
  if (collections_ == manager->collections()) return;
  for (Memo* memo : {&unique_, &drops_, &images_}) *memo = Memo(manager->budget);
  links_.assign_zeros(1);
  links_[kEmpty].top = kLeafLevel;
  steps_.assign_zeros(1);
  released_.assign_zeros(1);  // so that a computed step never has last == 0
  starts_.clear();
  for (const auto& tables : tables_) {
    taken_.clear();
    for (const auto& [variable, table] : tables)
      taken_.push_back({manager->level_of(manager->state_variables() + variable), table.id, kUncertain});
    starts_.push_back(settle(kEmpty));
  }
  collections_ = manager->collections();
}

Word Products::certain_value(Factor factor) const {
  const Nodes& nodes = manager->nodes;
  if (nodes.level(factor.table) != factor.level) return kUncertain;
  Word certain = kUncertain;
  for (Word v = 0; (v = nodes.next_nonzero(factor.table, factor.level, v)) < nodes.arity(factor.level); ++v) {
    Id weight = nodes.child(factor.table, v);
    if (weight != kOne || certain != kUncertain) return kUncertain;
    certain = v;
  }
  return certain;
}

Products::Product Products::link(Factor factor, Product rest) {
  Memo::Key key{factor.table, rest, factor.level};
  if (Product known = unique_.find(key)) return known;
  const Nodes& nodes = manager->nodes;
  Link tail = links_[rest];
  bool waits = resolved(factor.table);
  links_.push({waits ? tail.top : std::min(tail.top, nodes.level(factor.table)), 0,
               nodes.bit(factor.level) | (tail.childless & ~nodes.mask(factor.table)), factor.level, factor.table,
               rest, waits || tail.waiting});
  return unique_.insert(key, whole_value(whole_leaf(links_.size() - 1)));
}

Products::Product Products::take(Product p) {
  taken_.push_back({links_[p].level, links_[p].table, kUncertain});
  return links_[p].rest;
}

// Releases what it can of the taken factors, and puts the others back in front of `rest`.
Products::Step Products::settle(Product rest) {
  const Nodes& nodes = manager->nodes;
  manager->pulse.beat(taken_.size());
  Word first = Word(released_.size());
  // A certain value need not wait for the variable's children: it is written into their tables.
  for (size_t i = taken_.size(); i-- > 0;) {
    Factor& parent = taken_[i];
    if ((parent.certain = certain_value(parent)) == kUncertain) continue;
    released_.push(parent);
    for (size_t child = 0; child < i; ++child)
      taken_[child].table = manager->restrict(taken_[child].table, parent.level, parent.certain);
  }
  // They came bottom first; from the top, each is more often a plain step to a child.
  std::sort(released_.begin() + first, released_.end(), [](Factor a, Factor b) { return a.level < b.level; });
  Mask tested = 0;
  size_t kept = 0;
  for (Factor factor : taken_) {
    if (factor.certain != kUncertain) continue;
    if (resolved(factor.table) && !(tested & nodes.bit(factor.level))) {
      released_.push(factor);
    } else {
      tested |= nodes.mask(factor.table);
      taken_[kept++] = factor;
    }
  }
  while (kept) rest = link(taken_[--kept], rest);
  return {rest, first, whole_value(whole_leaf(released_.size())), links_[rest].childless};
}

Word Products::number_steps(Product p) {
  Word arity = manager->nodes.arity(top(p)), at = whole_value(whole_leaf(steps_.size()));
  std::fill_n(steps_.extend(arity), arity, Step{});
  return links_[p].steps = at;
}

Products::Step Products::first_step(Product p, Word value) {
  Level level = top(p);
  taken_.clear();
  Product rest = p;
  while (top(rest) == level || links_[rest].waiting) rest = take(rest);
  for (Factor& factor : taken_) factor.table = manager->nodes.cofactor(factor.table, level, value);
  Step result = settle(rest);
  return steps_[links_[p].steps + value] = result;
}

Products::Step Products::drop_unneeded(Product p, Mask needed) {
  Memo::Key key{p, Word(needed), Word(needed >> 32)};
  if (Word at = drops_.find(key)) return steps_[at];
  taken_.clear();
  while ((links_[p].childless & ~needed) || links_[p].waiting) {
    p = take(p);
    if (needed & manager->nodes.bit(taken_.back().level)) needed |= manager->nodes.mask(taken_.back().table);
    else taken_.pop_back();
  }
  steps_.push(settle(p));
  return steps_[drops_.insert(key, whole_value(whole_leaf(steps_.size() - 1)))];
}

Id Products::image_after(Id set, Step step) {
  Id result = image(set, step.next);
  for (Word at = step.last; at-- > step.first;) result = manager->apply(Operator::kTimes, result, released_[at].table);
  return result;
}

Id Products::image(Id set, Product p) {
  if (p == kEmpty) return kOne;
  if (Id known = images_.find({set, p})) return known;
  manager->pulse.beat();
  const Nodes& nodes = manager->nodes;
  Level level = std::min(nodes.level(set), top(p));
  Id result = kZero;
  for (Word v = 0; (v = nodes.next_nonzero(set, level, v)) < nodes.arity(level); ++v) {
    Id part = nodes.cofactor(set, level, v);
    result = manager->apply(Operator::kUnion, result, top(p) == level ? image_after(part, step(p, v)) : image(part, p));
  }
  return images_.insert({set, p}, result);
}

Id Products::successors(size_t lane, Id set) {
  refresh();
  return set == kZero ? kZero : manager->unprime(image_after(set, starts_.at(lane)));
}

}  // namespace fmse
