#include "options.hpp"

#include <algorithm>
#include <stdexcept>

#include "tables.hpp"

namespace fmse {

StepTables::StepTables(Forest diagrams, std::vector<int32_t> own_variables, std::vector<int32_t> usual_tables, std::vector<int32_t> shared, std::vector<Action> each)
    : forest(std::move(diagrams)), variables(std::move(own_variables)), usual(std::move(usual_tables)), rewards(std::move(shared)), actions(std::move(each)), first_slot{0} {
  auto check = [](int32_t number, size_t count) {
    if (number < 0 || size_t(number) >= count) throw std::invalid_argument("no such variable or diagram");
  };
  if (usual.size() != variables.size() || variables.size() < forest.variables()) throw std::invalid_argument("each factor needs a table");
  for (int32_t x : variables) check(x, forest.variables()), first_slot.push_back(first_slot.back() + forest.arity(size_t(x)));
  for (int32_t diagram : usual) check(diagram, forest.width());
  for (int32_t diagram : rewards) check(diagram, forest.width());
  for (const Action& action : actions) {
    check(action.allowed, forest.width());
    for (int32_t diagram : action.rewards) check(diagram, forest.width());
    for (const auto& [factor, diagram] : action.tables) check(factor, usual.size()), check(diagram, forest.width());
  }
}

Options::Options(const StepTables& step) : step_(step), n_(step.forest.variables()), row_(2 * n_, -1), nodes_(step.usual.size()), reached_(step.forest.width()) {
  size_t size = 2;
  while (size < 2 * step.actions.size()) size *= 2;
  seen_.resize(size);
}

void Options::clear() { states.clear(), options.clear(), products.clear(), chances.clear(); }

int32_t Options::reached(int32_t diagram) {
  int32_t& node = reached_[size_t(diagram)];
  return node >= 0 ? node : node = step_.forest.descend(step_.forest.root(size_t(diagram)), row_.data(), n_);
}

double Options::total(const std::vector<int32_t>& diagrams) {
  double sum = 0;
  for (int32_t diagram : diagrams) sum += step_.forest.leaf(reached(diagram));
  return sum;
}

// Appends the chance of each value, and returns -1. Or else returns a parent whose next value is needed first.
int32_t Options::spread(int32_t factor) {
  const Forest& forest = step_.forest;
  const size_t x = size_t(step_.variables[size_t(factor)]), mark = chances.size();
  for (int32_t value = 0; value < forest.arity(x); ++value) {
    int32_t node = nodes_[size_t(factor)];
    while (!forest.is_leaf(node)) {
      const size_t tested = forest.tested(node);
      if (tested != n_ + x && row_[tested] < 0) return chances.resize(mark), int32_t(tested - n_);
      node = forest.child(node, tested == n_ + x ? value : row_[tested]);
    }
    chances.push_back({step_.first_slot[size_t(factor)] + value, float(forest.leaf(node))});
  }
  return -1;
}

void Options::settle(int32_t factor, int32_t value) {
  const int32_t first = step_.first_slot[size_t(factor)];
  for (int32_t slot = first; slot < step_.first_slot[size_t(factor) + 1]; ++slot) chances.push_back({slot, float(slot == first + value)});
}

// A variable that is a parent is the factor with its number.
void Options::branch(float weight, size_t room) {
  const size_t mark = chances.size();
  for (int32_t factor : open_) {
    int32_t parent = size_t(factor) < n_ && row_[n_ + size_t(factor)] >= 0 ? -1 : spread(factor);
    if (parent < 0) continue;
    chances.resize(mark);
    for (int32_t earlier; (earlier = spread(parent)) >= 0;) parent = earlier;
    std::vector<Chance> possible;
    std::copy_if(chances.begin() + long(mark), chances.end(), std::back_inserter(possible), [](Chance each) { return each.probability > 0; });
    chances.resize(mark);
    if (possible.size() > room) {
      size_t drawn = 0;
      for (double left = uniform(key_, room + 2 * size_t(parent) * kMostProducts); drawn + 1 < possible.size() && (left -= possible[drawn].probability) >= 0;) ++drawn;
      possible = {{possible[drawn].slot, 1}};
    }
    const uint64_t key = key_;
    listed_.push_back(parent);
    for (const Chance& each : possible) {
      row_[n_ + size_t(parent)] = each.slot - step_.first_slot[size_t(parent)];
      if (possible.size() > 1) key_ = stir(key, uint64_t(each.slot));
      branch(weight * each.probability, room / possible.size());
    }
    listed_.pop_back(), row_[n_ + size_t(parent)] = -1, key_ = key;
    return;
  }
  for (int32_t parent : listed_) settle(parent, row_[n_ + size_t(parent)]);
  products.push_back({options.size() - 1, weight, usual_, {mark, chances.size()}});
}

void Options::add(const int32_t* state) {
  key_ = 1;
  for (size_t x = 0; x < n_; ++x) {
    if (state[x] < 0 || state[x] >= step_.forest.arity(x)) throw std::invalid_argument("a value is out of range");
    key_ = stir(key_, uint64_t(row_[x] = state[x]));
  }
  std::fill(reached_.begin(), reached_.end(), -1), std::fill(seen_.begin(), seen_.end(), std::pair<uint64_t, size_t>{});
  coupled_.clear(), usual_.first = chances.size();
  for (int32_t factor = 0; size_t(factor) < nodes_.size(); ++factor) {
    nodes_[size_t(factor)] = reached(step_.usual[size_t(factor)]);
    if (spread(factor) >= 0) coupled_.push_back(factor);
  }
  chances.erase(std::remove_if(chances.begin() + long(usual_.first), chances.end(), [](Chance each) { return each.probability == 0; }), chances.end());
  usual_.end = chances.size();

  const size_t first = options.size();
  const double shared = total(step_.rewards);
  for (int32_t a = 0; size_t(a) < step_.actions.size(); ++a) {
    const StepTables::Action& action = step_.actions[size_t(a)];
    if (!step_.forest.leaf(reached(action.allowed))) continue;
    uint64_t hash = 1;
    open_.clear();
    for (const auto& [factor, diagram] : action.tables)
      if (const int32_t node = reached(diagram); node != nodes_[size_t(factor)])
        nodes_[size_t(factor)] = node, open_.push_back(factor), hash = stir(stir(hash, uint64_t(factor)), uint64_t(node));
    size_t place = hash & (seen_.size() - 1);
    while (seen_[place].second && seen_[place].first != hash) place = (place + 1) & (seen_.size() - 1);
    const double reward = shared + total(action.rewards);
    const size_t changes = open_.size();
    if (!seen_[place].second) {
      options.push_back({a, reward, changes}), seen_[place] = {hash, options.size()};
      open_.insert(open_.end(), coupled_.begin(), coupled_.end());
      branch(1, kMostProducts);
    } else if (Option& alike = options[seen_[place].second - 1]; reward > alike.reward) {
      alike.action = a, alike.reward = reward;
    }
    for (size_t i = 0; i < changes; ++i) nodes_[size_t(open_[i])] = reached(step_.usual[size_t(open_[i])]);
  }
  states.push_back({first, options.size()});
}

void Options::add_staying() {
  const size_t mark = chances.size();
  for (size_t factor = 0; factor < nodes_.size(); ++factor) chances.push_back({step_.first_slot[factor] + row_[size_t(step_.variables[factor])], 1});
  options.push_back({-1, 0, 0});
  products.push_back({options.size() - 1, 1, {}, {mark, chances.size()}});
}

}  // namespace fmse
