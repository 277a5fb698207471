#include "controller.hpp"

#include <stdexcept>

#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kWorthThreads = 1 << 17, kLanes = 8, kChunk = 256, kWave = 1 << 19;

template <size_t kCount, class Term>
inline void add_lanes(size_t first, size_t end, const double* from, Term term, double* __restrict out) {
  double sums[kCount] = {};
  for (size_t i = first; i < end; ++i) {
    const auto [at, weight] = term(i);
    for (size_t c = 0; c < kCount; ++c) sums[c] += weight * from[at + c];
  }
  std::copy_n(sums, kCount, out);
}

// out = the sum of weight(i) * the `width` numbers of `from` from at(i), a few at a time so that the sums stay in registers.
template <class Term>
inline void add_rows(size_t first, size_t end, const double* from, size_t width, Term term, double* __restrict out) {
  for (; width >= kLanes; width -= kLanes, from += kLanes, out += kLanes) add_lanes<kLanes>(first, end, from, term, out);
  if (width & 4) add_lanes<4>(first, end, from, term, out), from += 4, out += 4;
  if (width & 2) add_lanes<2>(first, end, from, term, out), from += 2, out += 2;
  if (width & 1) add_lanes<1>(first, end, from, term, out);
}

template <class Columns>
bool is_empty(const double* row, Columns columns) {
  return std::all_of(row, row + columns, [](double weight) { return weight == 0; });
}

template <class Columns>
void add_to(double* __restrict to, double weight, const double* __restrict from, Columns columns) {
  for (size_t c = 0; c < columns; ++c) to[c] += weight * from[c];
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
    nodes_.push_back({move, move ? runs_of(*move) : nullptr, ends_.size() - 1}), order_.push_back(Word(node));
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
  // Matrices are ranked by their first node, since their addresses differ from run to run.
  std::map<const void*, size_t> rank;
  std::vector<std::pair<size_t, size_t>> key;
  for (size_t node = 0; node < nodes; ++node) key.emplace_back(level(node), rank.emplace(matrix(node), node).first->second);
  std::stable_sort(order_.begin(), order_.end(), [&](Word a, Word b) { return key[a] < key[b]; });
}

// They end with one that no chunk reaches, and none crosses the end of a chunk.
const std::vector<Controller::Run>* Controller::runs_of(const PomdpMove& move) {
  std::vector<Run>& runs = runs_[{move.state, move.kind}];
  if (!runs.empty()) return &runs;
  for (Word j = 0; j < move.arrivals; ++j) {
    const bool goes_on = j % kChunk && move.kind[j] == move.kind[j - 1] && move.state[j] == move.state[j - 1] + 1;
    goes_on ? void(++runs.back().count) : runs.push_back({j, 1, Word(move.kind[j]), Word(move.state[j])});
  }
  runs.push_back({Word(move.arrivals), 0, 0, 0});
  return &runs;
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

// `by_row` gets the expected next values, by node, row and column. In between, the nodes' values lie side by side.
FMSE_WIDEST void Controller::expect(Batch batch, const double* values, size_t columns, double* by_row, std::vector<double>& scratch) const {
  const PomdpMove& shared = *nodes_[batch.nodes[0]].move;
  const SparseRows rows = shared.transition;
  const size_t width = batch.count * columns, each = kChunk * columns;
  if (scratch.size() < (shared.arrivals + kChunk) * width) scratch.resize((shared.arrivals + kChunk) * width);
  double *chunk = scratch.data(), *later = chunk + kChunk * width;
  const Weight* terms = terms_.data();
  const Run* runs[kLanes];
  for (size_t n = 0; n < batch.count; ++n) runs[n] = nodes_[batch.nodes[n]].runs->data();
  auto for_width = [&](auto count, auto nodes) {
    const size_t lanes = count * nodes;
    for (size_t first = 0; first < shared.arrivals; first += kChunk) {
      const size_t end = std::min(first + kChunk, shared.arrivals);
      for (size_t n = 0; n < nodes; ++n)
        for (const Node& node = nodes_[batch.nodes[n]]; runs[n]->first < end; ++runs[n]) {
          const Run run = *runs[n];
          const Word* ends = &ends_[node.first_kind + run.kind];
          add_rows(ends[0], ends[1], values + run.state * count, run.count * count, [&](size_t i) { return std::pair(terms[i].at * count, terms[i].weight); },
                   chunk + n * each + (run.first - first) * count);
        }
      for (size_t j = first; j < end; ++j)
        for (size_t n = 0; n < nodes; ++n)
          for (size_t c = 0; c < count; ++c) later[j * lanes + n * count + c] = chunk[n * each + (j - first) * count + c];
    }
    for (size_t r = 0; r < rows.rows; ++r) {
      add_rows(size_t(rows.ends[r]), size_t(rows.ends[r + 1]), later, lanes, [&](size_t i) { return std::pair(size_t(rows.columns[i]) * lanes, rows.weights[i]); }, chunk);
      for (size_t n = 0; n < nodes; ++n)
        for (size_t c = 0; c < count; ++c) by_row[(n * rows.rows + r) * count + c] = chunk[n * count + c];
    }
  };
  constexpr std::integral_constant<size_t, 1> kOne;
  if (columns > 1) for_width(columns, batch.count);
  else if (batch.count == kLanes) for_width(kOne, std::integral_constant<size_t, kLanes>{});
  else unrolling(batch.count, [&](auto nodes) { for_width(kOne, nodes); });
}

FMSE_WIDEST double Controller::settle(Batch batch, const double* by_row, const double* values, size_t columns, const double* immediate, double discount, double* result) const {
  double largest[kLanes] = {};
  unrolling(columns, [&](auto count) {
    for (size_t n = 0; n < batch.count; ++n) {
      const PomdpMove* move = nodes_[batch.nodes[n]].move;
      const size_t first = first_[batch.nodes[n]], size = first_[batch.nodes[n] + 1] - first;
      const double* own = by_row + (move ? n * move->transition.rows * count : 0);
      auto write = [&](size_t s, double& most) {
        for (size_t c = 0, i = (first + s) * count; c < count; ++c, ++i) {
          const double value = move ? immediate[i] + discount * own[size_t(move->row[s]) * count + c] : immediate[i];
          most = std::max(most, std::abs(value - values[i])), result[i] = value;
        }
      };
      size_t s = 0;
      for (; s + kLanes <= size; s += kLanes)
        for (size_t lane = 0; lane < kLanes; ++lane) write(s + lane, largest[lane]);
      for (; s < size; ++s) write(s, largest[0]);
    }
  });
  return *std::max_element(largest, largest + kLanes);
}

// The batches of a wave all read before any writes.
double Controller::affine(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const {
  const size_t together = std::max<size_t>(kLanes / std::max<size_t>(columns, 1), 1);
  std::vector<std::vector<double>> scratches(threads);
  std::vector<Batch> wave;
  std::vector<size_t> places;
  std::vector<double> by_row, largest(threads);
  for (size_t i = 0; i < order_.size(); poll()) {
    size_t work = 0;
    wave.clear(), places.assign(1, 0);
    for (const size_t own_level = level(order_[i]); i < order_.size() && level(order_[i]) == own_level && (places.back() < kWave || wave.size() % 4);) {
      Batch& batch = wave.emplace_back(Batch{&order_[i], 0});
      for (; i < order_.size() && batch.count < together && level(order_[i]) == own_level && matrix(order_[i]) == matrix(batch.nodes[0]); ++i) ++batch.count;
      const PomdpMove* move = nodes_[batch.nodes[0]].move;
      places.push_back(places.back() + (move ? move->transition.rows : 0) * batch.count * columns), work += move ? move->work() * batch.count * columns : 0;
    }
    if (by_row.size() < places.back()) by_row.resize(places.back());
    const size_t tasks = std::min(work / kWorthThreads + 1, wave.size());
    auto for_each_batch = [&](auto act) {
      run_tasks(threads, tasks, [&](size_t thread, size_t task) {
        for (size_t b = wave.size() * task / tasks; b < wave.size() * (task + 1) / tasks; ++b) act(thread, wave[b], by_row.data() + places[b]);
      });
    };
    for_each_batch([&](size_t thread, Batch batch, double* own) { matrix(batch.nodes[0]) ? expect(batch, values, columns, own, scratches[thread]) : void(); });
    for_each_batch([&](size_t thread, Batch batch, double* own) { largest[thread] = std::max(largest[thread], settle(batch, own, values, columns, immediate, discount, result)); });
  }
  return *std::max_element(largest.begin(), largest.end());
}

// `arriving` has a 0 for each arrival, and then each row's weights. It is left all 0.
template <class Columns>
void Controller::spread_rows(size_t node, Columns columns, double* result, double* arriving) const {
  const PomdpMove* move = nodes_[node].move;
  const SparseRows& rows = move->transition;
  for (size_t r = 0; r < rows.rows; ++r) {
    double* own = arriving + (move->arrivals + r) * columns;
    if (is_empty(own, columns)) continue;
    for (int32_t i = rows.ends[r], end = rows.ends[r + 1]; i < end; ++i) add_to(arriving + size_t(rows.columns[i]) * columns, rows.weights[i], own, columns);
    std::fill_n(own, columns, 0.0);
  }
  const Word* ends = &ends_[nodes_[node].first_kind];
  for (size_t j = 0; j < move->arrivals; ++j) {
    double* own = arriving + j * columns;
    if (is_empty(own, columns)) continue;
    for (Word i = ends[move->kind[j]]; i < ends[move->kind[j] + 1]; ++i) add_to(result + (terms_[i].at + size_t(move->state[j])) * columns, terms_[i].weight, own, columns);
    std::fill_n(own, columns, 0.0);
  }
}

double Controller::push(double* waiting, double least, double discount, double* visits) const {
  std::vector<double> arriving(most_arrivals_);
  double moved = 0;
  for (size_t node = nodes_.size(); node-- > 0; poll()) {
    const PomdpMove* move = nodes_[node].move;
    double own = 0;
    for (size_t first = first_[node], end = first_[node + 1], block = first; block < end; ++block) {
      if (waiting[block] < least) continue;
      if (move) arriving[move->arrivals + size_t(move->row[block - first])] += discount * waiting[block];
      own += waiting[block], visits[block] += std::exchange(waiting[block], 0);
    }
    if (moved += own; move && own > 0) spread_rows(node, std::integral_constant<size_t, 1>{}, waiting, arriving.data());
  }
  return moved;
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
      for (size_t node = part; node < nodes_.size(); node += parts) {
        const PomdpMove* move = nodes_[node].move;
        bool any = false;
        for (size_t block = first_[node]; move && block < first_[node + 1]; ++block)
          if (const double* own = weights + block * count; !is_empty(own, count)) any = true, add_to(&arriving[(move->arrivals + size_t(move->row[block - first_[node]])) * count], 1, own, count);
        if (any) spread_rows(node, count, sums, arriving.data());
      }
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
    Weights belief = trimmed(weights + first[node], size, 0.01);
    if (belief.empty()) belief = trimmed(std::vector<double>(size, 1).data(), size);
    actions[node] = 0, values[node] = -HUGE_VAL;
    std::fill_n(successors + node * pomdp.most_outcomes, pomdp.most_outcomes, -1);
    for (size_t a = 0; !pomdp.is_last(stage) && a < pomdp.actions; ++a) {
      const double value = q(stage, a, belief, scratches[thread]);
      if (!(value > values[node])) continue;
      actions[node] = int32_t(a), values[node] = value;
      write_successors(stage, a, scratches[thread], successors + node * pomdp.most_outcomes);
    }
    const auto& own = nodes_[stage];
    values[node] -= mean(belief, alphas_[stage].row(size_t(std::lower_bound(own.begin(), own.end(), int32_t(node)) - own.begin())));
  });
  size_t work = 0;
  for (const Scratch& scratch : scratches) work += scratch.work;
  return work;
}

}  // namespace fmse
