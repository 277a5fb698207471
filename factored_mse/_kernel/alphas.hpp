// Alpha vectors: the values of some plans in each state of one stage, and the best of them after each outcome.
//
// Vectors are kept twice: in rows, and in panels that hold one state's values side by side, for the vector registers.
// Each lane adds its own products in order, so no result depends on the instruction set.
#pragma once

#include <cmath>

#include "pomdp.hpp"
#include "widest.hpp"

namespace fmse {

template <class T>
class Alphas {
 public:
  static constexpr size_t kLanes = 128 / sizeof(T);

  Alphas(const SharedBudget& budget, size_t states) : states(states), rows_(budget), panels_(budget) {}

  size_t size() const { return rows_.size() / states; }
  size_t panels() const { return (size() + kLanes - 1) / kLanes; }
  const T* row(size_t number) const { return &rows_[number * states]; }
  const T* panel(size_t number) const { return &panels_[number * states * kLanes]; }
  void clear() { rows_.truncate(0), panels_.truncate(0); }

  // Spare lanes repeat their panel's first vector.
  template <class Value>
  void add(const Value* values) {
    const size_t lane = size() % kLanes;
    rows_.reserve(rows_.size() + states);
    T* panel = lane ? panels_.end() - states * kLanes : panels_.extend(states * kLanes);
    std::transform(values, values + states, rows_.extend(states), [](Value value) { return T(value); });
    for (size_t s = 0; s < states; ++s) lane ? void(panel[s * kLanes + lane] = T(values[s])) : void(std::fill_n(panel + s * kLanes, kLanes, T(values[s])));
  }

  const size_t states;

 private:
  Vec<T> rows_, panels_;
};

struct Best {
  double value = -HUGE_VAL;
  Word number = 0;
};

// Weighted sums of a set's vectors. Some groups of states are summed first, and then some mixtures of those groups.
template <class T>
class Scorer {
 public:
  static constexpr size_t kLanes = Alphas<T>::kLanes;

  void clear() { states_.clear(), terms_.clear(), group_ends_.assign(1, 0), mixture_ends_.assign(1, 0); }
  void add_group(const Weight* first, const Weight* end) {
    for (; first < end; ++first) states_.push_back({Word(first->at * kLanes), T(first->weight)});
    group_ends_.push_back(Word(states_.size()));
  }
  void add_term(Word group, double weight) { terms_.push_back({Word(group * kLanes), T(weight)}); }
  void end_mixture() { mixture_ends_.push_back(Word(terms_.size())); }
  void of_one(const Weights& belief) { clear(), add_group(belief.data(), belief.data() + belief.size()), add_term(0, 1), end_mixture(); }

  // Raises each mixture's `best`, with vectors numbered from `first`. The first of equals wins. Returns the work.
  size_t raise(const Alphas<T>& alphas, Word first, Best* best) {
    const size_t groups = group_ends_.size() - 1, mixtures = mixture_ends_.size() - 1;
    if (!alphas.size()) return 0;
    sums_.resize(groups * kLanes), tops_.assign(mixtures * kLanes, -T(HUGE_VAL)), from_.assign(mixtures * kLanes, 0);
    for (size_t p = 0; p < alphas.panels(); ++p) score(alphas.panel(p), T(p));
    for (size_t m = 0; m < mixtures; ++m) {
      const T *top = &tops_[m * kLanes], most = *std::max_element(top, top + kLanes);
      if (!(most > best[m].value)) continue;
      size_t number = alphas.size() - 1;
      for (size_t lane = 0; lane < kLanes; ++lane)
        if (top[lane] == most) number = std::min(number, size_t(from_[m * kLanes + lane]) * kLanes + lane);
      best[m] = {most, Word(first + number)};
    }
    return alphas.panels() * (2 * states_.size() + terms_.size() + 2 * groups + 3 * mixtures) + 30 * mixtures + states_.size() + terms_.size();
  }

 private:
  struct Term {
    Word at;
    T weight;
  };

#ifdef __GNUC__
  typedef T Lanes __attribute__((vector_size(32), aligned(sizeof(T)), may_alias));
#else
  using Lanes = T;
#endif
  static constexpr size_t kEach = sizeof(Lanes) / sizeof(T), kParts = kLanes / kEach;

  FMSE_WIDEST void score(const T* panel, T number) {
    auto add_up = [](const Term* term, const Term* end, const T* from, Lanes* sum) {
      for (size_t i = 0; i < kParts; ++i) sum[i] = Lanes{};
      for (; term < end; ++term)
        for (size_t i = 0; i < kParts; ++i) sum[i] += term->weight * reinterpret_cast<const Lanes*>(from + term->at)[i];
    };
    const Term *states = states_.data(), *terms = terms_.data();
    const Word *group_ends = group_ends_.data(), *mixture_ends = mixture_ends_.data();
    Lanes *sums = reinterpret_cast<Lanes*>(sums_.data()), *top = reinterpret_cast<Lanes*>(tops_.data()), *from = reinterpret_cast<Lanes*>(from_.data());
    const Lanes here = Lanes{} + number;
    for (size_t g = 0, groups = group_ends_.size() - 1; g < groups; ++g) {
      Lanes sum[kParts];
      add_up(states + group_ends[g], states + group_ends[g + 1], panel, sum);
      for (size_t i = 0; i < kParts; ++i) sums[g * kParts + i] = sum[i];
    }
    for (size_t m = 0, mixtures = mixture_ends_.size() - 1; m < mixtures; ++m, top += kParts, from += kParts) {
      Lanes sum[kParts];
      add_up(terms + mixture_ends[m], terms + mixture_ends[m + 1], reinterpret_cast<const T*>(sums), sum);
      for (size_t i = 0; i < kParts; ++i) from[i] = sum[i] > top[i] ? here : from[i], top[i] = sum[i] > top[i] ? sum[i] : top[i];
    }
  }

  std::vector<Term> states_, terms_;
  std::vector<Word> group_ends_, mixture_ends_;
  std::vector<T> sums_, tops_, from_;
};

// One step of lookahead: the best vector after each outcome of a prediction.
template <class T>
class Lookahead {
 public:
  // `sets(next class, raise)` calls raise(alphas, first number) for each set of that class. Returns the expected value.
  // An outcome that the belief rules out gets the vector that is best before anything is seen, or else number 0.
  template <class Sets>
  double choose(const PomdpMove& move, const Prediction& next, Sets sets, size_t& work) {
    double expected = 0;
    chosen.assign(move.outcomes, 0), values.resize(next.outcomes.size()), place_.resize(next.groups.size());
    for (const Word next_class : next.next_classes) {
      Word groups = 0;
      scorer_.clear(), own_.clear();
      for (size_t g = 0; g < next.groups.size(); ++g)
        if (const auto& group = next.groups[g]; group.next_class == next_class) place_[g] = groups++, scorer_.add_group(&next.arrivals[group.first], next.arrivals.data() + group.end);
      for (Word o = 0; o < next.outcomes.size(); ++o) {
        if (next.outcomes[o].next_class != next_class) continue;
        for (Word i = next.outcomes[o].first; i < next.outcomes[o].end; ++i) scorer_.add_term(place_[next.emitting[i].at], next.emitting[i].weight);
        scorer_.end_mixture(), own_.push_back(o);
      }
      const bool lacks_some = next.outcomes.size() < move.outcomes;
      for (Word g = 0; lacks_some && g < groups; ++g) scorer_.add_term(g, 1);
      if (lacks_some) scorer_.end_mixture();
      best_.assign(own_.size() + 1, {});
      sets(next_class, [&](const Alphas<T>& alphas, Word first) { work += scorer_.raise(alphas, first, best_.data()); });
      for (size_t o = 0; lacks_some && o < move.outcomes; ++o)
        if (Word(move.next_class[o]) == next_class) chosen[o] = best_.back().number;
      for (size_t i = 0; i < own_.size(); ++i) chosen[next.outcomes[own_[i]].number] = best_[i].number, expected += values[own_[i]] = best_[i].value;
    }
    return expected;
  }

  std::vector<Word> chosen;    // for each of the move's outcomes
  std::vector<double> values;  // for each possible one, times its chance

 private:
  Scorer<T> scorer_;
  std::vector<Word> place_, own_;
  std::vector<Best> best_;
};

}  // namespace fmse
