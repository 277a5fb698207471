#include "pomdp.hpp"

#include <numeric>

namespace fmse {

void trim(Weights& belief, double most) {
  constexpr size_t kFew = 32;
  auto total = [&] { return std::accumulate(belief.begin(), belief.end(), 0.0, [](double sum, Weight each) { return sum + each.weight; }); };
  const double least = total() * (belief.size() <= kFew ? 1e-9 : most * std::min(1e-3, 1 / double(belief.size())));
  belief.erase(std::remove_if(belief.begin(), belief.end(), [&](Weight each) { return each.weight < least; }), belief.end());
  const double kept = total();
  for (Weight& each : belief) each.weight /= kept;
}

Weights trimmed(const double* weights, size_t size, double most) {
  Weights belief;
  for (size_t s = 0; s < size; ++s)
    if (weights[s] > 0) belief.push_back({Word(s), weights[s]});
  trim(belief, most);
  return belief;
}

size_t Prediction::make(const PomdpMove& move, const Weights& belief) {
  const SparseRows &transition = move.transition, &emission = move.emission;
  if (mass_.size() < move.arrivals) mass_.resize(move.arrivals), touched_.resize(move.arrivals + 1);
  if (group_of_.size() < emission.rows) group_of_.resize(emission.rows);
  if (outcome_of_.size() < move.outcomes) outcome_of_.resize(move.outcomes);
  size_t work = 0, touched = 0;
  for (const Weight& from : belief) {
    const int32_t first = transition.ends[move.row[from.at]], end = transition.ends[move.row[from.at] + 1];
    for (int32_t i = first; i < end; ++i) {
      const Word arrival = Word(transition.columns[i]);
      const double chance = from.weight * transition.weights[i];
      touched_[touched] = arrival, touched += mass_[arrival] == 0 && chance > 0;
      mass_[arrival] += chance;
    }
    work += size_t(end - first) + 2;
  }

  // Two counting sorts: the arrivals by kind, and the emissions by outcome.
  groups.clear(), outcomes.clear(), next_classes.clear(), arrivals.resize(touched);
  for (size_t i = 0; i < touched; ++i) {
    const Word kind = Word(move.kind[touched_[i]]);
    if (!group_of_[kind]) groups.push_back({kind, move.class_of_kind(kind), 0, 0, 0}), group_of_[kind] = Word(groups.size());
    ++groups[group_of_[kind] - 1].first;
  }
  Word filled = 0;
  for (Group& group : groups) group.end = group.first = std::exchange(filled, filled + group.first);
  for (size_t i = 0; i < touched; ++i) {
    Group& group = groups[group_of_[Word(move.kind[touched_[i]])] - 1];
    group.chance += (arrivals[group.end++] = {Word(move.state[touched_[i]]), std::exchange(mass_[touched_[i]], 0)}).weight;
  }
  for (const Group& group : groups) {
    group_of_[group.kind] = 0;
    if (std::find(next_classes.begin(), next_classes.end(), group.next_class) == next_classes.end()) next_classes.push_back(group.next_class);
    for (int32_t i = emission.ends[group.kind]; i < emission.ends[group.kind + 1]; ++i) {
      const Word number = Word(emission.columns[i]);
      if (!outcome_of_[number]) outcomes.push_back({number, group.next_class, 0, 0, 0}), outcome_of_[number] = Word(outcomes.size());
      ++outcomes[outcome_of_[number] - 1].first;
    }
  }
  filled = 0;
  for (Outcome& outcome : outcomes) outcome.end = outcome.first = std::exchange(filled, filled + outcome.first);
  emitting.resize(filled);
  for (Word g = 0; g < groups.size(); ++g)
    for (int32_t i = emission.ends[groups[g].kind]; i < emission.ends[groups[g].kind + 1]; ++i) {
      Outcome& outcome = outcomes[outcome_of_[Word(emission.columns[i])] - 1];
      emitting[outcome.end++] = {g, emission.weights[i]};
      outcome.chance += emission.weights[i] * groups[g].chance;
    }
  for (const Outcome& outcome : outcomes) outcome_of_[outcome.number] = 0;
  return work + 4 * touched + 3 * filled + 40;
}

void Prediction::joint(const Outcome& outcome, Weights& result) {
  result.clear();
  for (Word i = outcome.first; i < outcome.end; ++i) {
    const Group& group = groups[emitting[i].at];
    for (Word j = group.first; j < group.end; ++j) {
      const Weight arrival{arrivals[j].at, arrivals[j].weight * emitting[i].weight};
      if (arrival.at >= place_.size()) place_.resize(2 * size_t{arrival.at} + 1);
      if (place_[arrival.at]) result[place_[arrival.at] - 1].weight += arrival.weight;
      else if (arrival.weight > 0) result.push_back(arrival), place_[arrival.at] = Word(result.size());
    }
  }
  for (const Weight& each : result) place_[each.at] = 0;
}

void Mixtures::make(const PomdpMove& move, const Word* successors) {
  // Each outcome is stood for by the first that has its class and its successor.
  std::vector<Word> order(move.outcomes), first(move.outcomes), place(move.outcomes);
  auto key = [&](Word outcome) { return std::pair(move.next_class[outcome], successors[outcome]); };
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Word a, Word b) { return key(a) < key(b); });
  for (size_t i = 0; i < order.size(); ++i) first[order[i]] = i && key(order[i]) == key(order[i - 1]) ? first[order[i - 1]] : order[i];
  ends.assign(1, 0), terms.clear();
  for (size_t kind = 0; kind < move.emission.rows; ++kind) {
    for (int32_t i = move.emission.ends[kind]; i < move.emission.ends[kind + 1]; ++i) {
      const Word outcome = first[Word(move.emission.columns[i])];
      if (place[outcome] <= ends.back()) terms.push_back({outcome, 0}), place[outcome] = Word(terms.size());
      terms[place[outcome] - 1].weight += move.emission.weights[i];
    }
    ends.push_back(Word(terms.size()));
  }
}

}  // namespace fmse
