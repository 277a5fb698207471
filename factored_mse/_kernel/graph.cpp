#include "graph.hpp"

#include <cmath>
#include <numeric>

#include "workers.hpp"

namespace fmse {

// condition ? x : y, for which a compiler would choose a branch.
static inline double either(bool condition, double x, double y) {
  uint64_t a, b, mask = 0 - uint64_t{condition};
  std::memcpy(&a, &x, sizeof a), std::memcpy(&b, &y, sizeof b);
  a = (a & mask) | (b & ~mask);
  return std::memcpy(&x, &a, sizeof a), x;
}

void mark_reachable(const SharedBudget& budget, size_t nodes, const int32_t* ends, const int32_t* targets, bool* marked) {
  Vec<int32_t> queue(budget);
  for (size_t node = 0; node < nodes; ++node)
    if (marked[node]) queue.push(int32_t(node));
  Pulse pulse;
  for (size_t next = 0; next < queue.size(); ++next, pulse.beat())
    for (int32_t at = ends[queue[next]], end = ends[queue[next] + 1]; at < end; ++at)
      if (!std::exchange(marked[targets[at]], true)) queue.push(targets[at]);
}

template <class Item, class EachPair>
Graph::ByNode<Item> Graph::grouped(const SharedBudget& budget, size_t pairs, EachPair each_pair) const {
  ByNode<Item> groups{Vec<int32_t>(budget, nodes + 2), Vec<Item>(budget, pairs)};
  each_pair([&](int32_t node, Item) { ++groups.ends[node + 2]; });
  std::partial_sum(groups.ends.begin(), groups.ends.end(), groups.ends.begin());
  each_pair([&](int32_t node, Item item) { groups.items[groups.ends[node + 1]++] = item; });
  return groups;
}

Graph::Graph(const SharedBudget& budget, size_t nodes, size_t rows, const int32_t* owners, const int32_t* ends, const int32_t* targets,
             const double* probabilities)
    : nodes(nodes), rows(rows), owners_(owners), ends_(ends), targets_(targets), probabilities_(probabilities),
      owned_(grouped<int32_t>(budget, rows, [&](auto add) {
        for (size_t row = 0; row < rows; ++row) add(owners[row], int32_t(row));
      })),
      entering_(grouped<Entering>(budget, size_t(ends[rows]), [&](auto add) {
        for (size_t row = 0; row < rows; ++row)
          for (int32_t at = ends[row]; at < ends[row + 1]; ++at) add(targets[at], Entering{int32_t(row), owners[row]});
      })) {}

void Graph::attract(const bool* usable, const bool* seeds, bool every, Vec<int32_t>& joined, Vec<int32_t>& via) const {
  constexpr size_t kAhead = 8;
  Vec<int32_t> missing(budget(), every ? nodes : 0), queue(budget(), nodes + 2 * kAhead);
  Vec<uint64_t> waiting(budget(), rows / 64 + 1);  // a bit for each row, so that they stay near the processor
  Vec<bool> done(budget(), nodes);
  size_t found = 0;
  for (size_t row = 0; row < rows; ++row) waiting[row / 64] |= uint64_t{usable[row]} << row % 64;
  for (size_t row = 0; every && row < rows; ++row) missing[owners_[row]] += usable[row];
  for (size_t node = 0; node < nodes; ++node)
    if ((done[node] = seeds[node])) queue[found++] = int32_t(node);
  Pulse pulse;
  for (size_t next = 0; next < found && found < nodes; ++next, pulse.beat()) {
    prefetch(&entering_.ends[queue[next + 2 * kAhead]]), prefetch(entering_.items.data() + entering_.ends[queue[next + kAhead]]);
    for (int32_t at = entering_.ends[queue[next]], end = entering_.ends[queue[next] + 1]; at < end; ++at) {
      const auto [row, owner] = entering_.items[at];
      uint64_t& word = waiting[Word(row) / 64];
      if (!(word >> Word(row) % 64 & !done[owner])) continue;
      word ^= uint64_t{1} << Word(row) % 64;
      if (every && --missing[owner]) continue;
      done[owner] = true, queue[found++] = owner, joined.push(owner), via.push(row);
    }
  }
}

void Graph::expect(const double* values, const double* added, double own, size_t threads, double* result) const {
  const size_t tasks = rows / (1 << 16) + 1;
  run_tasks(threads, tasks, [&](size_t, size_t task) {
    for (size_t row = rows * task / tasks, end = rows * (task + 1) / tasks; row < end; ++row) {
      double sum = 0;
      for (int32_t at = ends_[row]; at < ends_[row + 1]; ++at) sum += probabilities_[at] * values[targets_[at]];
      result[row] = sum + added[row] + own * values[owners_[row]];
    }
  });
}

void Graph::components(const bool* usable, int32_t* component) const {
  struct Visit {
    int32_t node, next_row, at, end, least;
  };
  Vec<Visit> path(budget());
  Vec<int32_t> found(budget(), nodes), open(budget());  // `found` counts from 1, and is INT32_MAX once placed
  int32_t count = 0, placed = 0;
  auto enter = [&](int32_t node) { open.push(node), path.push({node, owned_.ends[node], 0, 0, found[node] = ++count}); };
  Pulse pulse;
  for (size_t root = 0; root < nodes; ++root)
    for (found[root] ? void() : enter(int32_t(root)); path.size(); pulse.beat()) {
      Visit& visit = path.end()[-1];
      if (visit.at < visit.end) {
        const int32_t target = targets_[visit.at++];
        if (found[target]) visit.least = std::min(visit.least, found[target]);
        else enter(target);
      } else if (visit.next_row < owned_.ends[visit.node + 1]) {
        if (const int32_t row = owned_.items[visit.next_row++]; usable[row]) visit.at = ends_[row], visit.end = ends_[row + 1];
      } else {
        const Visit done = visit;
        path.truncate(path.size() - 1);
        if (path.size()) path.end()[-1].least = std::min(path.end()[-1].least, done.least);
        if (done.least < found[done.node]) continue;
        for (int32_t node = -1; node != done.node; open.truncate(open.size() - 1))
          node = open.end()[-1], component[node] = placed, found[node] = INT32_MAX;
        ++placed;
      }
    }
}

void Graph::sweep(const int32_t* order, size_t count, const bool* usable, const double* rewards, double* values, size_t sweeps) const {
  Vec<int32_t> component(budget(), nodes);
  components(usable, component.data());
  const auto members = grouped<int32_t>(budget(), count, [&](auto add) {
    for (size_t i = 0; i < count; ++i) add(component[order[i]], order[i]);
  });
  // A component's rows are copied side by side, since they are read many times. Each row's last term has its reward,
  // and says that it is the last, so that the loop branches only at the end of a node.
  struct Term {
    double weight, reward;  // which is -inf unless the row ends here
    int32_t target, node;   // whose value is found here, or -1
  };
  Vec<Term> terms(budget());
  Pulse pulse;
  for (size_t c = 0; c < nodes; ++c) {
    const int32_t *first = &members.items[members.ends[c]], *last = &members.items[members.ends[c + 1]], none = -1;
    terms.truncate(0);
    for (const int32_t* node = first; node < last; ++node) {
      const size_t before = terms.size();
      for (int32_t at = owned_.ends[*node]; at < owned_.ends[*node + 1]; ++at) {
        const int32_t row = owned_.items[at];
        if (!usable[row] || rewards[row] == -HUGE_VAL) continue;
        for (int32_t i = ends_[row]; i < ends_[row + 1]; ++i) terms.push({probabilities_[i], -HUGE_VAL, targets_[i], none});
        if (ends_[row] == ends_[row + 1]) terms.push({0, 0, *node, none});
        terms.end()[-1].reward = rewards[row];
      }
      if (terms.size() > before) terms.end()[-1].node = *node;
      else values[*node] = -HUGE_VAL;
    }
    bool changed = first < last;
    for (size_t left = last - first > 1 ? sweeps : 1; left-- && std::exchange(changed, false); pulse.beat(terms.size() / 4 + 1)) {
      double sum = 0, best = -HUGE_VAL;
      for (const Term& term : terms) {
        sum += term.weight * values[term.target];
        best = std::max(best, term.reward + sum);
        sum = either(term.reward == -HUGE_VAL, sum, 0);
        if (term.node != none) changed |= values[term.node] != best, values[term.node] = std::exchange(best, -HUGE_VAL);
      }
    }
  }
}

}  // namespace fmse
