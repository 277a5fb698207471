#include "graph.hpp"

#include <cmath>
#include <numeric>

namespace fmse {

template <class EachPair>
Graph::RowsByNode Graph::grouped(const SharedBudget& budget, size_t pairs, EachPair each_pair) const {
  RowsByNode groups{Vec<int32_t>(budget, nodes + 2), Vec<int32_t>(budget, pairs)};
  each_pair([&](int32_t node, size_t) { ++groups.ends[node + 2]; });
  std::partial_sum(groups.ends.begin(), groups.ends.end(), groups.ends.begin());
  each_pair([&](int32_t node, size_t row) { groups.rows[groups.ends[node + 1]++] = int32_t(row); });
  return groups;
}

Graph::Graph(const SharedBudget& budget, size_t nodes, size_t rows, const int32_t* owners, const int32_t* ends, const int32_t* targets,
             const double* probabilities)
    : nodes(nodes), rows(rows), owners_(owners), ends_(ends), targets_(targets), probabilities_(probabilities),
      owned_(grouped(budget, rows, [&](auto add) {
        for (size_t row = 0; row < rows; ++row) add(owners[row], row);
      })),
      entering_(grouped(budget, size_t(ends[rows]), [&](auto add) {
        for (size_t row = 0; row < rows; ++row)
          for (int32_t at = ends[row]; at < ends[row + 1]; ++at) add(targets[at], row);
      })) {}

void Graph::attract(const bool* usable, const bool* seeds, bool every, Vec<int32_t>& joined, Vec<int32_t>& via) const {
  Vec<int32_t> missing(budget(), nodes), queue(budget());
  Vec<bool> waiting(budget());
  waiting.append(usable, rows);
  for (size_t row = 0; every && row < rows; ++row) missing[owners_[row]] += usable[row];
  for (size_t node = 0; node < nodes; ++node) {
    if (seeds[node]) queue.push(int32_t(node));
    missing[node] = seeds[node] ? 0 : every ? missing[node] : 1;
  }
  Pulse pulse;
  for (size_t next = 0; next < queue.size(); ++next, pulse.beat())
    for (int32_t at = entering_.ends[queue[next]], end = entering_.ends[queue[next] + 1]; at < end; ++at) {
      const int32_t row = entering_.rows[at];
      if (!std::exchange(waiting[row], false) || --missing[owners_[row]]) continue;
      queue.push(owners_[row]), joined.push(owners_[row]), via.push(row);
    }
}

void Graph::sweep(const int32_t* order, const int32_t* chosen, size_t count, const double* rewards, double* values, size_t sweeps) const {
  auto q = [&](int32_t row) {
    double sum = 0;
    for (int32_t at = ends_[row]; at < ends_[row + 1]; ++at) sum += probabilities_[at] * values[targets_[at]];
    return rewards[row] + sum;
  };
  Pulse pulse;
  for (bool changed = true; sweeps-- && std::exchange(changed, false);)
    for (size_t i = 0; i < count; ++i, pulse.beat()) {
      const int32_t node = order[i];
      double best = chosen ? q(chosen[i]) : -HUGE_VAL;
      for (int32_t at = owned_.ends[node]; !chosen && at < owned_.ends[node + 1]; ++at) best = std::max(best, q(owned_.rows[at]));
      changed |= std::exchange(values[node], best) != best;
    }
}

}  // namespace fmse
