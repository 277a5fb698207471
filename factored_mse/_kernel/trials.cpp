#include "trials.hpp"

#include <numeric>

#include "forest.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

constexpr Word kOwn = Word{1} << 31;  // marks the number of a task's own vector
constexpr size_t kDeepest = 400;
constexpr double kAtRandom = 0.1, kGuided = 0.5, kByGap = 0.5;  // the greatest shares: of steps, of runs, and of the work

}  // namespace

class Trials::Task {
 public:
  Task(const Trials& trials, uint64_t seed) : pomdp_(trials.pomdp), shared_(trials.candidates), table_(trials.ceiling_), reader_(trials.ceiling_, &points), seed_(seed) {
    for (size_t stage = 0; stage < pomdp_.stages(); ++stage) candidates.emplace_back(pomdp_.budget, pomdp_.size(stage)), points.emplace_back(pomdp_.budget);
  }

  size_t work() const { return work_ + reader_.work; }

  void run(const std::vector<Start>& starts, const Settings& settings) {
    for (const size_t first = work(); double(work() - first) < settings.work;) {
      const Start& start = starts[drawn(starts, [](const Start& each) { return each.weight; })];
      const size_t before = work();
      const bool by_gap = owed_ > 0;
      path_.clear();
      by_gap ? widest_run(start) : policy_run(start, settings);
      for (size_t i = path_.size(); i-- > 0; poll()) {
        if (by_gap) lower_ceiling(path_[i]);
        back_up(path_[i], settings.slack);
      }
      work_ += 200;
      owed_ += (kByGap * settings.straying - by_gap) * double(work() - before);
    }
  }

  double lower_q(size_t stage, size_t action, const Weights& belief) {
    work_ += next_.make(pomdp_.move(stage, action), belief);
    return mean(belief, pomdp_.reward(stage, action)) + pomdp_.discount * lower_expected(stage, action);
  }

  // Half of the discount, in logarithms, ends runs; and the other half fades their weights.
  void census(const std::vector<Start>& starts, const Settings& settings) {
    const double fading = std::sqrt(pomdp_.discount);
    for (const Candidates& stage : shared_) visits.emplace_back(stage.actions.size());
    for (const size_t first = work(); double(work() - first) < settings.work; poll()) {
      const Start& start = starts[drawn(starts, [](const Start& each) { return each.weight; })];
      Step step{start.stage, start.belief, {}};
      double weight = 1;
      for (size_t t = 0; t < 2 * settings.length && !pomdp_.is_last(step.stage) && (!t || uniform() < fading); ++t, weight *= fading) {
        const Word best = best_at(step).number;
        Weights& sum = visits[step.stage][best];
        if (sum.size() + step.belief.size() > sum.capacity()) gather(sum), sum.reserve(2 * sum.size() + step.belief.size());
        for (const Weight& each : step.belief) sum.push_back({each.at, weight * each.weight});
        work_ += 10 * step.belief.size() + 50;
        const bool strays = uniform() < kAtRandom * settings.straying / 4;
        if (strays) weight *= kAtRandom;
        step = sampled(step, !t && start.action >= 0 ? size_t(start.action) : strays ? any_action(step.stage) : shared_[step.stage].actions[best]);
      }
    }
  }

  // Adds up the weights of equal states.
  void gather(Weights& weights) {
    size_t kept = 0;
    for (const Weight each : weights) {
      if (each.at >= place_.size()) place_.resize(2 * size_t{each.at} + 1);
      if (place_[each.at]) weights[place_[each.at] - 1].weight += each.weight;
      else weights[kept] = each, place_[each.at] = Word(++kept);
    }
    weights.resize(kept);
    for (const Weight& each : weights) place_[each.at] = 0;
  }

  std::vector<Candidates> candidates;
  std::vector<Points> points;
  std::vector<std::vector<Weights>> visits;

 private:
  struct Step {
    size_t stage;
    Weights belief;
    std::vector<double> upper;  // by action, if known
  };

  double uniform() { return fmse::uniform(seed_, draws_++); }

  // In proportion to their weights. If those are all 0, the number of items.
  template <class Items, class WeightOf>
  size_t drawn(const Items& items, WeightOf weight_of) {
    double left = 0;
    for (const auto& item : items) left += weight_of(item);
    size_t last = items.size();
    left *= uniform();
    for (size_t i = 0; i < items.size() && left >= 0; ++i)
      if (const double weight = weight_of(items[i]); weight > 0) last = i, left -= weight;
    return last;
  }

  bool allows(size_t stage, size_t action) const { return pomdp_.move(stage, action).arrivals > 0; }

  size_t any_action(size_t stage) {
    for (;;)
      if (const size_t action = size_t(uniform() * double(pomdp_.actions)); allows(stage, action)) return action;
  }

  // The allowed actions, the greatest first.
  const std::vector<size_t>& ranked(size_t stage, const double* q) {
    order_.clear();
    for (size_t a = 0; a < pomdp_.actions; ++a)
      if (allows(stage, a)) order_.push_back(a);
    std::sort(order_.begin(), order_.end(), [&](size_t a, size_t b) { return std::pair(q[a], b) > std::pair(q[b], a); });
    work_ += 10 * pomdp_.actions;
    return order_;
  }

  Best best_at(const Step& step) {
    Best best;
    scorer_.of_one(step.belief);
    work_ += scorer_.raise(shared_[step.stage].alphas, 0, &best) + scorer_.raise(candidates[step.stage].alphas, kOwn, &best);
    return best;
  }

  const Candidates& set_of(size_t stage, Word number) const { return (number & kOwn ? candidates : shared_)[stage]; }

  double lower_expected(size_t stage, size_t action) {
    return lookahead_.choose(pomdp_.move(stage, action), next_, [&](Word next_class, auto raise) {
      const size_t later = pomdp_.next_stage(stage, next_class);
      raise(shared_[later].alphas, 0), raise(candidates[later].alphas, kOwn);
    }, work_);
  }

  Step after(size_t stage, const Prediction::Outcome& outcome) {
    Step step{pomdp_.next_stage(stage, outcome.next_class), {}, {}};
    next_.joint(outcome, step.belief), work_ += 8 * step.belief.size() + 100;
    trim(step.belief);
    return step;
  }

  Step sampled(const Step& step, size_t action) {
    work_ += next_.make(pomdp_.move(step.stage, action), step.belief);
    return after(step.stage, next_.outcomes[drawn(next_.outcomes, [](const auto& each) { return each.chance; })]);
  }

  // It follows the vectors, but for a while the ceiling at the belief, or at a state drawn from it.
  void policy_run(const Start& start, const Settings& settings) {
    const size_t length = 1 + size_t(double(settings.length) * (0.25 + 0.75 * uniform()));
    const double kind = uniform() / (kGuided * settings.straying), guided = kind < 1 ? uniform() * double(length) : 0;
    for (Step step{start.stage, start.belief, {}}; path_.size() < length && !pomdp_.is_last(step.stage); poll()) {
      const Best best = best_at(step);
      step.upper = reader_.informed(step.stage, step.belief);
      size_t action = ranked(step.stage, step.upper.data())[0];
      if (!path_.empty() && step.upper[action] - best.value <= settings.slack) return;
      if (path_.empty() && start.action >= 0) action = size_t(start.action);
      else if (uniform() < kAtRandom * settings.straying) action = any_action(step.stage);
      else if (double(path_.size()) >= guided) action = set_of(step.stage, best.number).actions[best.number & ~kOwn];
      else if (kind < 0.5) action = ranked(step.stage, table_.q(step.stage) + pomdp_.actions * step.belief[drawn(step.belief, [](Weight each) { return each.weight; })].at)[0];
      path_.push_back(std::move(step));
      step = sampled(path_.back(), action);
    }
  }

  // Lowers the bounds of the actions that may be the best, and returns the best.
  size_t upper_action(Step& step) {
    if (step.upper.empty()) step.upper = reader_.informed(step.stage, step.belief);
    size_t best = pomdp_.actions;
    for (const size_t a : ranked(step.stage, step.upper.data())) {
      if (best < pomdp_.actions && step.upper[a] <= step.upper[best]) break;
      step.upper[a] = std::min(step.upper[a], reader_.q(step.stage, a, step.belief, next_));
      if (best == pomdp_.actions || step.upper[a] > step.upper[best]) best = a, std::swap(next_, best_next_), best_values_.swap(reader_.values);
    }
    std::swap(next_, best_next_), best_values_.swap(reader_.values);
    return best;
  }

  // It takes the action with the highest ceiling, and draws an outcome by how far its gap exceeds what would do.
  void widest_run(const Start& start) {
    double enough = start.gap;
    for (Step step{start.stage, start.belief, {}}; path_.size() < std::max(kDeepest, pomdp_.levels) && !pomdp_.is_last(step.stage); poll()) {
      size_t action = upper_action(step);
      if (path_.empty() && start.action >= 0) reader_.q(step.stage, action = size_t(start.action), step.belief, next_);
      lower_expected(step.stage, action);
      path_.push_back(std::move(step));
      enough /= pomdp_.discount, excess_.clear();
      for (size_t o = 0; o < next_.outcomes.size(); ++o) excess_.push_back(reader_.values[o] - lookahead_.values[o] - enough * next_.outcomes[o].chance);
      const size_t outcome = drawn(excess_, [](double excess) { return excess > 0 ? excess : 0; });
      if (outcome == excess_.size()) return;
      if (step = after(path_.back().stage, next_.outcomes[outcome]); step.belief.empty()) return;
    }
  }

  void lower_ceiling(Step& step) {
    const double value = step.upper[upper_action(step)];
    if (value < reader_.value(step.stage, step.belief) - 1e-9 * std::abs(value)) points[step.stage].add(step.belief, value, reader_.informed(step.stage, step.belief));
  }

  // The point-based backup. An action whose ceiling is already beaten is skipped.
  void back_up(const Step& step, double slack) {
    const double known = best_at(step).value;
    double most = known + std::max(slack, 1e-6 * std::abs(known));
    size_t best = pomdp_.actions;
    for (const size_t a : ranked(step.stage, step.upper.data())) {
      if (step.upper[a] <= most) break;
      if (const double q = lower_q(step.stage, a, step.belief); q > most) most = q, best = a, successors_ = lookahead_.chosen;
    }
    if (best == pomdp_.actions) return;
    const PomdpMove& move = pomdp_.move(step.stage, best);
    mixtures_.make(move, successors_.data());
    rows_.resize(move.outcomes), later_.resize(move.arrivals), by_row_.resize(move.transition.rows), alpha_.resize(pomdp_.size(step.stage));
    for (size_t o = 0; o < move.outcomes; ++o) rows_[o] = set_of(pomdp_.next_stage(step.stage, Word(move.next_class[o])), successors_[o]).alphas.row(successors_[o] & ~kOwn);
    for (size_t j = 0; j < move.arrivals; ++j) {
      double sum = 0;
      const Word first = mixtures_.ends[size_t(move.kind[j])], end = mixtures_.ends[size_t(move.kind[j]) + 1];
      for (Word i = first; i < end; ++i) sum += mixtures_.terms[i].weight * rows_[mixtures_.terms[i].at][move.state[j]];
      later_[j] = sum, work_ += end - first;
    }
    for (size_t r = 0; r < by_row_.size(); ++r) {
      double sum = 0;
      for (int32_t i = move.transition.ends[r]; i < move.transition.ends[r + 1]; ++i) sum += move.transition.weights[i] * later_[size_t(move.transition.columns[i])];
      by_row_[r] = sum;
    }
    const double* reward = pomdp_.reward(step.stage, best);
    for (size_t s = 0; s < alpha_.size(); ++s) alpha_[s] = reward[s] + pomdp_.discount * by_row_[size_t(move.row[s])];
    candidates[step.stage].add(alpha_.data(), Word(best), step.belief);
    work_ += move.work() + 6 * alpha_.size() + 30 * move.outcomes + 200;
  }

  const Pomdp& pomdp_;
  const std::vector<Candidates>& shared_;
  const Ceiling& table_;
  CeilingReader reader_;
  const uint64_t seed_;
  uint64_t draws_ = 0;
  size_t work_ = 0;
  double owed_ = 0;  // to the runs that lower the ceiling
  std::vector<Step> path_;
  Prediction next_, best_next_;
  Scorer<float> scorer_;
  Lookahead<float> lookahead_;
  Mixtures mixtures_;
  std::vector<size_t> order_;
  std::vector<Word> successors_, place_;
  std::vector<const float*> rows_;
  std::vector<double> best_values_, excess_, later_, by_row_, alpha_;
};

Trials::Trials(Ceiling& ceiling) : pomdp(ceiling.pomdp), ceiling_(ceiling) {
  for (size_t stage = 0; stage < pomdp.stages(); ++stage) candidates.emplace_back(pomdp.budget, pomdp.size(stage));
  for (size_t task = 0; task < kTasks; ++task) tasks_.push_back(std::make_unique<Task>(*this, stir(1, task)));
}

Trials::~Trials() = default;

size_t Trials::round(const std::vector<Start>& starts, const Settings& settings, size_t threads) {
  auto done = [&] { return std::accumulate(tasks_.begin(), tasks_.end(), size_t{0}, [](size_t sum, const auto& task) { return sum + task->work(); }); };
  const size_t before = done();
  run_tasks(threads, kTasks, [&](size_t, size_t task) { tasks_[task]->run(starts, settings); });
  std::vector<size_t> changed;
  for (size_t stage = 0; stage < pomdp.stages(); ++stage)
    if (std::any_of(tasks_.begin(), tasks_.end(), [&](const auto& task) { return task->candidates[stage].actions.size() || task->points[stage].points.size(); })) changed.push_back(stage);
  std::atomic<size_t> merging{0};
  run_tasks(threads, changed.size(), [&](size_t, size_t i) { merging += merge(changed[i], settings.slack); });
  return done() - before + merging;
}

// Once a set has grown by half, a vector stays only if it beats the later ones that stay, at its own witness.
size_t Trials::merge(size_t stage, double slack) {
  Candidates& all = candidates[stage];
  Points& points = ceiling_.points[stage];
  CeilingReader reader(ceiling_);
  size_t work = 0;
  for (const auto& task : tasks_) {
    Candidates& own = task->candidates[stage];
    for (size_t i = 0; i < own.actions.size(); ++i) all.add(own.alphas.row(i), own.actions[i], std::move(own.witnesses[i]));
    work += 6 * own.actions.size() * all.alphas.states;
    for (size_t i = 0; i < task->points[stage].points.size(); ++i) {
      const Weights belief = task->points[stage].belief(i);
      points.add(belief, task->points[stage].points[i].value, reader.informed(stage, belief));
    }
    own.clear(), task->points[stage].clear();
  }
  if (2 * points.points.size() > 3 * points.after_pruning + 32) work += ceiling_.prune(stage);
  if (2 * all.actions.size() <= 3 * all.after_pruning + 2 * Alphas<float>::kLanes) return work + reader.work;
  Candidates kept(pomdp.budget, all.alphas.states);
  Scorer<float> scorer;
  for (size_t i = all.actions.size(); i-- > 0;) {
    if (i % 64 == 0) poll();
    Best best;
    double own = 0;
    for (const Weight& each : all.witnesses[i]) own += each.weight * all.alphas.row(i)[each.at];
    scorer.of_one(all.witnesses[i]), work += scorer.raise(kept.alphas, 0, &best);
    if (all.witnesses[i].empty() || own > best.value + slack) kept.add(all.alphas.row(i), all.actions[i], all.witnesses[i]);
  }
  all.clear();
  for (size_t i = all.after_pruning = kept.actions.size(); i-- > 0;) all.add(kept.alphas.row(i), kept.actions[i], std::move(kept.witnesses[i]));
  return work + reader.work + 12 * all.actions.size() * all.alphas.states;
}

std::vector<double> Trials::q(size_t stage, const Weights& belief) {
  std::vector<double> q(pomdp.actions, -HUGE_VAL);
  for (size_t a = 0; a < pomdp.actions; ++a)
    if (pomdp.move(stage, a).arrivals) q[a] = tasks_[0]->lower_q(stage, a, belief);
  return q;
}

void Trials::census(const std::vector<Start>& starts, const Settings& settings, size_t threads) {
  for (const auto& task : tasks_) task->visits.clear();
  run_tasks(threads, kTasks, [&](size_t, size_t task) { tasks_[task]->census(starts, settings); });
  visits = std::move(tasks_[0]->visits);
  for (size_t stage = 0; stage < visits.size(); ++stage)
    for (size_t i = 0; i < visits[stage].size(); ++i) {
      Weights& sum = visits[stage][i];
      for (size_t task = 1; task < kTasks; ++task) {
        const Weights own = std::move(tasks_[task]->visits[stage][i]);
        sum.insert(sum.end(), own.begin(), own.end());
      }
      tasks_[0]->gather(sum), sum.shrink_to_fit();
    }
}

void Trials::earnings(size_t stage, const int32_t* numbers, size_t count, double* result, size_t threads) const {
  constexpr size_t kLanes = Alphas<float>::kLanes;
  const Alphas<float>& all = candidates[stage].alphas;
  run_tasks(threads, (count + kLanes - 1) / kLanes, [&](size_t, size_t part) {
    Alphas<float> some(pomdp.budget, all.states);
    for (size_t j = part * kLanes; j < std::min(count, (part + 1) * kLanes); ++j) some.add(all.row(size_t(numbers[j])));
    for (size_t i = 0; i < count; ++i) {
      float sums[kLanes] = {};
      for (const Weight& each : visits[stage][size_t(numbers[i])])
        for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += float(each.weight) * some.panel(0)[each.at * kLanes + lane];
      for (size_t lane = 0; lane < some.size(); ++lane) result[(part * kLanes + lane) * count + i] = sums[lane];
    }
  });
}

}  // namespace fmse
