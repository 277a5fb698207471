#include "controller.hpp"

#include <stdexcept>

#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kWorthThreads = 1 << 17, kMostColumns = 8;

// out = the sum of weight(i) * the row of `from` at row(i), a few columns at a time so that the sums stay in registers.
template <class Columns, class Term>
inline void add_rows(size_t first, size_t end, const double* from, Columns columns, Term term, double* __restrict out) {
  for (size_t left = 0; left < columns; left += kMostColumns) {
    const size_t count = std::min<size_t>(columns - left, kMostColumns);
    double sums[kMostColumns] = {};
    for (size_t i = first; i < end; ++i) {
      const auto [row, weight] = term(i);
      for (size_t c = 0; c < count; ++c) sums[c] += weight * from[row * columns + left + c];
    }
    std::copy_n(sums, count, out + left);
  }
}

}  // namespace

Controller::Controller(const Pomdp& pomdp, size_t nodes, const int32_t* stages, const int32_t* actions, const int32_t* successors)
    : pomdp(pomdp), stages_(stages, stages + nodes), first_{0}, ends_(pomdp.budget, 1), terms_(pomdp.budget) {
  for (const size_t stage : stages_) first_.push_back(first_.back() + pomdp.size(stage));
  if (blocks() > INT32_MAX) throw OutOfMemory{};
  Mixtures mixtures;
  for (size_t node = 0; node < nodes; ++node) {
    poll();
    const PomdpMove* move = pomdp.is_last(stages_[node]) ? nullptr : &pomdp.move(stages_[node], size_t(actions[node]));
    nodes_.push_back({move, ends_.size() - 1});
    if (!move) continue;
    add_mixtures(stages_[node], *move, successors + node * pomdp.most_outcomes, mixtures);
    if (terms_.size() + mixtures.terms.size() > UINT32_MAX) throw OutOfMemory{};
    for (size_t kind = 1; kind < mixtures.ends.size(); ++kind) ends_.push(Word(terms_.size() + mixtures.ends[kind]));
    terms_.append(mixtures.terms.data(), mixtures.terms.size());
    int32_t longest = 0;
    for (size_t s = 0; s < move->transition.rows; ++s) longest = std::max(longest, move->transition.ends[s + 1] - move->transition.ends[s]);
    work_ += size_t(move->transition.ends[move->transition.rows]) + move->transition.rows + pomdp.size(stages_[node]) + move->arrivals * (1 + mixtures.terms.size() / move->emission.rows);
    depth_ = std::max(depth_, size_t(longest) + 2 * move->outcomes), most_arrivals_ = std::max(most_arrivals_, move->arrivals + move->transition.rows);
  }
}

// Their terms name the successors' first blocks.
void Controller::add_mixtures(size_t stage, const PomdpMove& move, const int32_t* successors, Mixtures& mixtures) const {
  if (!move.arrivals) throw std::invalid_argument("an action is forbidden");
  for (size_t o = 0; o < move.outcomes; ++o)
    if (size_t(successors[o]) >= stages_.size() || stages_[size_t(successors[o])] != pomdp.next_stage(stage, size_t(move.next_class[o])))
      throw std::invalid_argument("a successor is of the wrong stage");
  mixtures.make(move, reinterpret_cast<const Word*>(successors));
  for (Weight& term : mixtures.terms) term.at = Word(first_[size_t(successors[term.at])]);
}

template <class Columns>
void Controller::affine_node(size_t node, const double* values, Columns columns, const double* immediate, double discount, double* result, double* later) const {
  const PomdpMove* move = nodes_[node].move;
  const size_t first = first_[node] * columns, end = first_[node + 1] * columns;
  if (!move) return void(std::copy(immediate + first, immediate + end, result + first));
  const Word* ends = &ends_[nodes_[node].first_kind];
  const Weight* terms = terms_.data();
  for (size_t j = 0; j < move->arrivals; ++j) {
    const size_t state = size_t(move->state[j]);
    add_rows(ends[move->kind[j]], ends[move->kind[j] + 1], values, columns, [&](size_t i) { return std::pair(terms[i].at + state, terms[i].weight); }, later + j * columns);
  }
  const SparseRows rows = move->transition;
  double* by_row = later + move->arrivals * columns;
  for (size_t s = 0; s < rows.rows; ++s)
    add_rows(size_t(rows.ends[s]), size_t(rows.ends[s + 1]), later, columns, [&](size_t i) { return std::pair(size_t(rows.columns[i]), rows.weights[i]); }, by_row + s * columns);
  for (size_t s = 0, i = first; i < end; ++s)
    for (size_t c = 0; c < columns; ++c, ++i) result[i] = immediate[i] + discount * by_row[size_t(move->row[s]) * columns + c];
}

void Controller::affine(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const {
  const size_t tasks = result == values ? 1 : std::min(work_ * columns / kWorthThreads + 1, nodes_.size());
  std::vector<std::vector<double>> later(threads);
  run_tasks(threads, tasks, [&](size_t thread, size_t task) {
    later[thread].resize(most_arrivals_ * columns);
    unrolling(columns, [&](auto count) {
      for (size_t node = nodes_.size() * task / tasks; node < nodes_.size() * (task + 1) / tasks; ++node)
        affine_node(node, values, count, immediate, discount, result, later[thread].data());
    });
  });
}

// `arriving` is all 0, before and after.
template <class Columns>
void Controller::spread_node(size_t node, const double* weights, Columns columns, double* result, double* arriving) const {
  const PomdpMove* move = nodes_[node].move;
  auto is_empty = [&](const double* row) { return std::all_of(row, row + columns, [](double weight) { return weight == 0; }); };
  auto add = [&](double* __restrict to, double weight, const double* __restrict from) {
    for (size_t c = 0; c < columns; ++c) to[c] += weight * from[c];
  };
  if (!move) return;
  double* by_row = arriving + move->arrivals * columns;
  bool any = false;
  for (size_t block = first_[node]; block < first_[node + 1]; ++block)
    if (const double* own = weights + block * columns; !is_empty(own)) any = true, add(by_row + size_t(move->row[block - first_[node]]) * columns, 1, own);
  for (size_t s = 0; any && s < move->transition.rows; ++s) {
    const SparseRows& rows = move->transition;
    double* own = by_row + s * columns;
    if (is_empty(own)) continue;
    for (int32_t i = rows.ends[s], end = rows.ends[s + 1]; i < end; ++i) add(arriving + size_t(rows.columns[i]) * columns, rows.weights[i], own);
    std::fill_n(own, columns, 0.0);
  }
  const Word* ends = &ends_[nodes_[node].first_kind];
  for (size_t j = 0; any && j < move->arrivals; ++j) {
    double* own = arriving + j * columns;
    if (is_empty(own)) continue;
    for (Word i = ends[move->kind[j]]; i < ends[move->kind[j] + 1]; ++i) add(result + (terms_[i].at + size_t(move->state[j])) * columns, terms_[i].weight, own);
    std::fill_n(own, columns, 0.0);
  }
}

// The odd and the even nodes add into sums of their own, whatever the number of threads.
void Controller::spread(const double* weights, size_t columns, double* result, size_t threads) const {
  const size_t size = blocks() * columns, parts = work_ * columns < 2 * kWorthThreads ? 1 : 2;
  Vec<double> second(pomdp.budget);
  second.extend(size * (parts - 1));
  run_tasks(threads, parts, [&](size_t, size_t part) {
    std::vector<double> arriving(most_arrivals_ * columns);
    double* sums = part ? second.data() : result;
    std::fill_n(sums, size, 0.0);
    unrolling(columns, [&](auto count) {
      for (size_t node = part; node < nodes_.size(); node += parts) spread_node(node, weights, count, sums, arriving.data());
    });
  });
  for (size_t i = 0; i < second.size(); ++i) result[i] += second[i];
}

Weights Controller::first_step(size_t stage, size_t action, const int32_t* successors, const Weights& belief) const {
  const PomdpMove& move = pomdp.move(stage, action);
  Mixtures mixtures;
  Prediction next;
  Weights result;
  add_mixtures(stage, move, successors, mixtures), next.make(move, belief);
  for (const Prediction::Group& group : next.groups)
    for (Word i = mixtures.ends[group.kind]; i < mixtures.ends[group.kind + 1]; ++i)
      for (Word j = group.first; j < group.end; ++j) result.push_back({mixtures.terms[i].at + next.arrivals[j].at, mixtures.terms[i].weight * next.arrivals[j].weight});
  return result;
}

Plans::Plans(const Pomdp& pomdp, size_t nodes, const int32_t* given, const double* values)
    : pomdp(pomdp), stages(given, given + nodes), first{0}, nodes_(pomdp.stages()) {
  for (size_t stage = 0; stage < pomdp.stages(); ++stage) alphas_.emplace_back(pomdp.budget, pomdp.size(stage));
  for (size_t node = 0; node < nodes; ++node) {
    alphas_[stages[node]].add(values + first.back()), nodes_[stages[node]].push_back(int32_t(node));
    first.push_back(first.back() + pomdp.size(stages[node]));
  }
  if (std::any_of(nodes_.begin(), nodes_.end(), [](const auto& own) { return own.empty(); })) throw std::invalid_argument("a stage has no node");
}

double Plans::q(size_t stage, size_t action, const Weights& belief, Scratch& scratch) const {
  const PomdpMove& move = pomdp.move(stage, action);
  if (!move.arrivals) return -HUGE_VAL;
  scratch.work += scratch.next.make(move, belief);
  auto sets = [&](Word next_class, auto raise) { raise(alphas_[pomdp.next_stage(stage, next_class)], 0); };
  return mean(belief, pomdp.reward(stage, action)) + pomdp.discount * scratch.lookahead.choose(move, scratch.next, sets, scratch.work);
}

void Plans::write_successors(size_t stage, size_t action, const Scratch& scratch, int32_t* successors) const {
  const PomdpMove& move = pomdp.move(stage, action);
  std::fill_n(successors, pomdp.most_outcomes, -1);
  for (size_t o = 0; o < move.outcomes; ++o) successors[o] = nodes_[pomdp.next_stage(stage, size_t(move.next_class[o]))][scratch.lookahead.chosen[o]];
}

void Plans::look(size_t stage, const Weights& belief, double* values, int32_t* successors) const {
  Scratch scratch;
  for (size_t a = 0; a < pomdp.actions; ++a, poll()) values[a] = q(stage, a, belief, scratch), write_successors(stage, a, scratch, successors + a * pomdp.most_outcomes);
}

size_t Plans::back_up(const double* weights, int32_t* actions, int32_t* successors, double* values, size_t threads) const {
  std::vector<Scratch> scratches(threads);
  run_tasks(threads, stages.size(), [&](size_t thread, size_t node) {
    const size_t stage = stages[node], size = pomdp.size(stage);
    Weights belief = trimmed(weights + first[node], size);
    if (belief.empty()) belief = trimmed(std::vector<double>(size, 1).data(), size);
    actions[node] = 0, values[node] = -HUGE_VAL;
    std::fill_n(successors + node * pomdp.most_outcomes, pomdp.most_outcomes, -1);
    for (size_t a = 0; !pomdp.is_last(stage) && a < pomdp.actions; ++a) {
      const double value = q(stage, a, belief, scratches[thread]);
      if (!(value > values[node])) continue;
      actions[node] = int32_t(a), values[node] = value;
      write_successors(stage, a, scratches[thread], successors + node * pomdp.most_outcomes);
    }
  });
  size_t work = 0;
  for (const Scratch& scratch : scratches) work += scratch.work;
  return work;
}

}  // namespace fmse
