#include "ceiling.hpp"

#include <cmath>

namespace fmse {
namespace {

constexpr double kRare = 1e-7;  // an outcome that is not worth looking through the points for

uint64_t bits_of(const Weights& belief) {
  uint64_t bits = 0;
  for (const Weight& each : belief) bits |= uint64_t{1} << each.at % 64;
  return bits;
}

double greatest(const std::vector<double>& q) { return *std::max_element(q.begin(), q.end()); }

}  // namespace

void Points::add(Weights belief, double value, const std::vector<double>& own_q) {
  if (weights.size() + belief.size() > UINT32_MAX) throw OutOfMemory{};
  std::stable_sort(belief.begin(), belief.end(), [](Weight a, Weight b) { return a.weight > b.weight; });
  const Word first = Word(weights.size());
  weights.append(belief.data(), belief.size()), q.append(own_q.data(), own_q.size());
  points.push({bits_of(belief), value, greatest(own_q) - value, first, Word(weights.size())});
}

Ceiling::Ceiling(const Pomdp& pomdp, const double* q) : pomdp(pomdp), q_(pomdp.budget) {
  q_.append(q, pomdp.levels * pomdp.states() * pomdp.actions);
  for (size_t stage = 0; stage < pomdp.stages(); ++stage) points.emplace_back(pomdp.budget);
}

double Ceiling::tighten(double& work) {
  CeilingReader reader(*this);
  Prediction next;
  Weights single(1);
  double fall = 0;
  // The points' own figures come from the table, so while there are any, it must stay as it is.
  const bool in_place = std::all_of(points.begin(), points.end(), [](const Points& own) { return !own.points.size(); });
  Vec<double> fresh = in_place ? Vec<double>(pomdp.budget) : Vec<double>(q_);
  for (size_t stage = 0; stage < pomdp.stages(); ++stage)
    for (Word s = 0; !pomdp.is_last(stage) && s < pomdp.size(stage) && double(reader.work) < work; ++s) {
      double *own = (in_place ? q_ : fresh).data() + (q(stage) - q_.data()) + s * pomdp.actions, least = HUGE_VAL;
      single[0] = {s, 1};
      for (size_t a = 0; a < pomdp.actions; ++a) {
        if (!pomdp.move(stage, a).arrivals) continue;
        const double backed_up = reader.q(stage, a, single, next);
        fall = std::max(fall, own[a] - backed_up), own[a] = std::min(own[a], backed_up), least = std::min(least, own[a]);
      }
      for (size_t a = 0; a < pomdp.actions; ++a)
        if (!pomdp.move(stage, a).arrivals) own[a] = least;
    }
  if (!in_place) q_ = std::move(fresh);
  for (size_t stage = 0; stage < pomdp.stages(); ++stage)
    for (size_t i = 0; i < points[stage].points.size(); ++i) {
      const std::vector<double>& own = reader.informed(stage, points[stage].belief(i));
      std::copy(own.begin(), own.end(), &points[stage].q[i * pomdp.actions]);
      points[stage].points[i].gain = greatest(own) - points[stage].points[i].value;
    }
  work -= double(reader.work);
  return fall;
}

size_t Ceiling::prune(size_t stage) {
  CeilingReader reader(*this);
  Points kept(pomdp.budget), &all = points[stage];
  for (size_t i = 0; i < all.points.size(); ++i) {
    if (i % 64 == 0) poll();
    const Weights belief = all.belief(i);
    const double value = all.points[i].value;
    if (reader.value(stage, belief, i + 1) > value + 1e-9 * std::abs(value)) kept.add(belief, value, reader.informed(stage, belief));
  }
  kept.after_pruning = kept.points.size();
  all = std::move(kept);
  return reader.work;
}

const std::vector<double>& CeilingReader::informed(size_t stage, const Weights& belief) {
  const size_t actions = ceiling_.pomdp.actions;
  const double* table = ceiling_.q(stage);
  q_.assign(actions, 0);
  for (const Weight& each : belief)
    for (size_t a = 0; a < actions; ++a) q_[a] += each.weight * table[each.at * actions + a];
  work += belief.size() * (2 + actions / 2);
  return q_;
}

double CeilingReader::value(size_t stage, const Weights& belief, size_t first) {
  informed(stage, belief);
  return lowered(stage, belief, first);
}

// `q_` holds what the states' Qs give at the belief. A point can lower that by at most r times its own gain.
double CeilingReader::lowered(size_t stage, const Weights& belief, size_t first) {
  const size_t actions = q_.size();
  const double plain = greatest(q_);
  const uint64_t absent = ~bits_of(belief);
  double least = plain, mass = 0;
  if (dense_.size() < ceiling_.pomdp.size(stage)) dense_.resize(ceiling_.pomdp.size(stage));
  for (const Weight& each : belief) mass += dense_[each.at] = each.weight;
  for (const Points* set : {own_ ? &(*own_)[stage] : nullptr, &ceiling_.points[stage]})
    for (size_t i = set ? set->points.size() : 0; i-- > first; ++work) {
      const Points::Point& point = set->points[i];
      if (point.states & absent || mass * point.gain <= plain - least) continue;
      const Weight *begin = &set->weights[point.first], *end = set->weights.data() + point.end, *each = begin;
      while (each < end && dense_[each->at] * point.gain > (plain - least) * each->weight) ++each;
      work += 6 + size_t(each - begin);
      if (each < end) continue;
      double r = HUGE_VAL, rest = -HUGE_VAL;
      for (each = begin; each < end; ++each) r = std::min(r, dense_[each->at] / each->weight);
      for (size_t a = 0; a < actions; ++a) rest = std::max(rest, q_[a] - r * set->q[i * actions + a]);
      least = std::min(least, r * point.value + rest);
      work += 2 * size_t(end - begin) + actions;
    }
  for (const Weight& each : belief) dense_[each.at] = 0;
  work += 6 * belief.size() + 20;
  return least;
}

double CeilingReader::expected(size_t stage, Prediction& next) {
  const Pomdp& pomdp = ceiling_.pomdp;
  const size_t actions = pomdp.actions;
  by_group_.assign(next.groups.size() * actions, 0), values.clear();
  for (size_t g = 0; g < next.groups.size(); ++g) {
    const double* __restrict table = ceiling_.q(pomdp.next_stage(stage, next.groups[g].next_class));
    double* __restrict sum = &by_group_[g * actions];
    for (Word i = next.groups[g].first; i < next.groups[g].end; ++i)
      for (size_t a = 0; a < actions; ++a) sum[a] += next.arrivals[i].weight * table[next.arrivals[i].at * actions + a];
  }
  work += (next.arrivals.size() + next.emitting.size() + 2 * next.outcomes.size()) * (2 + actions / 2);
  double total = 0;
  for (const Prediction::Outcome& outcome : next.outcomes) {
    q_.assign(actions, 0);
    for (Word i = outcome.first; i < outcome.end; ++i)
      for (size_t a = 0; a < actions; ++a) q_[a] += next.emitting[i].weight * by_group_[next.emitting[i].at * actions + a];
    const size_t later = pomdp.next_stage(stage, outcome.next_class);
    const bool has_points = ceiling_.points[later].points.size() || (own_ && (*own_)[later].points.size());
    const bool is_worth_it = has_points && outcome.chance > kRare * double(next.outcomes.size() * next.outcomes.size());
    if (is_worth_it) next.joint(outcome, joint_);
    total += values.emplace_back(is_worth_it ? lowered(later, joint_, 0) : greatest(q_));
  }
  return total;
}

double CeilingReader::q(size_t stage, size_t action, const Weights& belief, Prediction& next) {
  const Pomdp& pomdp = ceiling_.pomdp;
  work += next.make(pomdp.move(stage, action), belief);
  return mean(belief, pomdp.reward(stage, action)) + pomdp.discount * expected(stage, next);
}

}  // namespace fmse
