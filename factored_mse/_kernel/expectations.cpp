#include "expectations.hpp"

#include <cmath>
#include <optional>
#include <stdexcept>

#include "widest.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

void check(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// A child that has most of the places, if there is one (Boyer and Moore's vote).
uint32_t commonest(const std::vector<uint32_t>& children) {
  uint32_t leader = 0, lead = 0;
  for (uint32_t child : children) lead += !lead || child == leader ? (leader = child, 1) : -1;
  return leader;
}

template <class T>
void copy_into(Vec<T>& to, const T* from, size_t count) {
  if (count) std::copy_n(from, count, to.extend(count));
}

}  // namespace

Expectations::Expectations(std::shared_ptr<const StepTables> step, const std::vector<int32_t>& factors, const std::vector<int32_t>& children,
                           const std::vector<double>& leaves, const std::vector<int32_t>& roots)
    : step_(std::move(step)), leaves_(leaves.begin(), leaves.end()) {
  check(roots.size() <= UINT16_MAX, "too many diagrams");
  std::vector<uint32_t> places, own;
  auto place = [&](int32_t reference) {
    check(reference < 0 ? size_t(-1 - reference) < leaves.size() : size_t(reference) < places.size(), "no such node");
    return reference < 0 ? uint32_t(-1 - reference) : places[size_t(reference)];
  };
  size_t used = 0;
  for (int32_t factor : factors) {
    check(factor >= 0 && size_t(factor) < step_->usual.size(), "no such factor");
    const uint32_t first = uint32_t(step_->first_slot[size_t(factor)]), arity = uint32_t(step_->first_slot[size_t(factor) + 1]) - first;
    check(used + arity <= children.size(), "too few children");
    own.clear();
    for (uint32_t value = 0; value < arity; ++value) own.push_back(place(children[used++]));
    const uint32_t usual = commonest(own);
    uint32_t sum = usual;
    for (uint32_t value = 0; value < arity; ++value)
      if (own[value] != usual) terms_.push_back({sum, first + value, own[value], usual}), sum = uint32_t(leaves.size() + terms_.size() - 1);
    places.push_back(sum);
  }
  for (int32_t root : roots) roots_.push_back(place(root));
}

FMSE_WIDEST void Expectations::evaluate(const Lanes* chances, Lanes* values) const {
  Lanes* out = values + leaves_.size();
  for (const Term& term : terms_) {
    const Lanes &sum = values[term.sum], &chance = chances[term.slot], &child = values[term.child], &usual = values[term.usual];
    float next[kLanes];
    for (size_t i = 0; i < kLanes; ++i) next[i] = sum.lane[i] + chance.lane[i] * (child.lane[i] - usual.lane[i]);
    for (size_t i = 0; i < kLanes; ++i) out->lane[i] = next[i];
    ++out;
  }
}

FMSE_WIDEST Expectations::Lanes Expectations::weighted(const Lanes* values, const float* weights) const {
  Lanes sum = {};
  for (size_t j = 0; j < roots_.size(); ++j) {
    const float *value = values[roots_[j]].lane, weight = weights[j];
#pragma GCC unroll 1
    for (size_t i = 0; i < kLanes; ++i) sum.lane[i] += weight * value[i];
  }
  return sum;
}

// One thread's working memory.
struct Expectations::Pass {
  explicit Pass(const Expectations& owner)
      : owner(owner), options(*owner.step_), chances(size_t(owner.step_->first_slot.back())), values(owner.leaves_.size() + owner.terms_.size()) {
    for (size_t i = 0; i < owner.leaves_.size(); ++i) std::fill_n(values[i].lane, kLanes, owner.leaves_[i]);
  }

  // Calls use(products, count) whenever `values` holds theirs, a lane for each.
  template <class Use>
  void run(Use use) {
    for (size_t first = 0; first < options.products.size(); first += kLanes) {
      const size_t count = std::min(kLanes, options.products.size() - first);
      std::fill(chances.begin(), chances.end(), Lanes{});
      for (size_t lane = 0; lane < count; ++lane)
        for (const Options::Span& span : {options.products[first + lane].usual, options.products[first + lane].own})
          for (size_t i = span.first; i < span.end; ++i) chances[size_t(options.chances[i].slot)].lane[lane] = options.chances[i].probability;
      owner.evaluate(chances.data(), values.data());
      use(&options.products[first], count), pulse.beat(values.size() / 16 + 1);
    }
  }

  const Expectations& owner;
  Options options;
  std::vector<Lanes> chances, values;
  Pulse pulse;
};

size_t Expectations::choose(const int32_t* states, size_t count, const float* weights, double scale, const double* luck, int32_t* actions,
                            const float* weights_now, double* figures, size_t threads) const {
  const size_t tasks = (count + kStatesInATask - 1) / kStatesInATask;
  std::vector<std::optional<Pass>> passes(threads = std::min(threads, tasks));
  std::atomic<size_t> products{0};
  run_tasks(threads, tasks, [&](size_t thread, size_t task) {
    Pass& pass = passes[thread] ? *passes[thread] : passes[thread].emplace(*this);
    Options& options = pass.options;
    std::vector<double> expected;
    for (size_t s = task * kStatesInATask, end = std::min(count, s + kStatesInATask); s < end;) {
      options.clear();
      while (s + options.states.size() < end && options.products.size() < 64 * kLanes) {
        options.add(states + (s + options.states.size()) * variables());
        if (figures) options.add_staying();
      }
      expected.assign(options.options.size(), 0), products += options.products.size();
      pass.run([&](const Options::Product* product, size_t lanes) {
        auto stays = [&](const Options::Product& each) { return options.options[each.option].action < 0; };
        const Lanes next = weighted(pass.values.data(), weights), here = std::any_of(product, product + lanes, stays) ? weighted(pass.values.data(), weights_now) : next;
        for (size_t lane = 0; lane < lanes; ++lane) expected[product[lane].option] += double(product[lane].weight) * (stays(product[lane]) ? here : next).lane[lane];
      });
      for (const auto& [first, last] : options.states) {
        auto q = [&](size_t option) { return options.options[option].reward + scale * expected[option]; };
        size_t best = first;
        for (size_t option = first + 1; option < last; ++option)
          if (q(option) > q(best) || (q(option) == q(best) && options.options[option].action < options.options[best].action)) best = option;
        if (luck && luck[s] >= 0 && first < last) best = first + std::min(size_t(luck[s] * double(last - first)), last - first - 1);
        actions[s] = first < last ? options.options[best].action : -1;
        if (figures) figures[2 * s] = first < last ? q(best) : 0, figures[2 * s + 1] = expected[last];
        ++s;
      }
    }
  });
  return products;
}

std::vector<std::pair<int32_t, double>> Expectations::q(const int32_t* state, const float* weights, double scale) const {
  Pass pass(*this);
  pass.options.add(state);
  std::vector<std::pair<int32_t, double>> found;
  for (const Options::Option& option : pass.options.options) found.emplace_back(option.action, option.reward);
  pass.run([&](const Options::Product* product, size_t lanes) {
    const Lanes next = weighted(pass.values.data(), weights);
    for (size_t lane = 0; lane < lanes; ++lane) found[product[lane].option].second += scale * product[lane].weight * next.lane[lane];
  });
  return found;
}

Backups::Backups(const SharedBudget& budget, const Expectations& expectations, const int32_t* states, size_t count, size_t threads)
    : states_(count), diagrams_(expectations.diagrams()) {
  constexpr size_t kLanes = Expectations::kLanes, kStates = Expectations::kStatesInATask;
  struct Scratch {
    explicit Scratch(const Expectations& owner) : pass(owner) {}
    Expectations::Pass pass;
    std::vector<float> by_lane, sum, whole, amounts;
    std::vector<uint16_t> columns;
    std::vector<Row> rows;
  };
  for (size_t first = 0; first < count; first += kStates) parts_.emplace_back(budget);
  std::vector<std::optional<Scratch>> scratches(threads = std::min(threads, parts_.size()));
  const size_t width = diagrams_, stride = width | 16;
  run_tasks(threads, parts_.size(), [&](size_t thread, size_t task) {
    Scratch& own = scratches[thread] ? *scratches[thread] : scratches[thread].emplace(expectations);
    Options& options = own.pass.options;
    Part& part = parts_[task];
    options.clear(), own.rows.clear(), own.by_lane.resize(kLanes * stride), own.sum.assign(width, 0);
    std::vector<bool> is_whole;
    for (size_t s = task * kStates; s < std::min(count, (task + 1) * kStates); ++s) {
      const size_t first_product = options.products.size();
      options.add(states + s * expectations.variables());
      const auto [first, last] = options.states.back();
      part.counts.push_back(last - first), is_whole.resize(last);
      if (first == last) continue;
      // The most usual option goes first, so that the others differ from it in little.
      const auto begin = options.options.begin();
      const size_t usual = size_t(std::min_element(begin + long(first), options.options.end(), [](const auto& a, const auto& b) { return a.changes < b.changes; }) - begin);
      std::stable_partition(options.products.begin() + long(first_product), options.products.end(), [&](const auto& each) { return each.option == usual; });
      is_whole[usual] = true;
    }
    size_t size = 0;
    own.pass.run([&](const Options::Product* product, size_t lanes) {
      for (size_t j = 0; j < width; ++j) {
        const float* value = own.pass.values[expectations.roots_[j]].lane;
        for (size_t lane = 0; lane < kLanes; ++lane) own.by_lane[lane * stride + j] = value[lane];
      }
      for (size_t lane = 0; lane < lanes; ++lane, ++product) {
        const bool begins = product == options.products.data() || product[-1].option != product->option;
        const bool ends = product == &options.products.back() || product[1].option != product->option;
        const float* expected = own.by_lane.data() + lane * stride;
        if (!(begins && ends)) {
          for (size_t j = 0; j < width; ++j) own.sum[j] = (begins ? 0 : own.sum[j]) + product->weight * expected[j];
          expected = own.sum.data();
        }
        if (!ends) continue;
        if (is_whole[product->option]) own.whole.assign(width, 0);
        if (own.columns.size() < size + width) own.columns.resize(2 * (size + width)), own.amounts.resize(2 * (size + width));
        uint16_t* columns = own.columns.data();
        float *amounts = own.amounts.data(), *whole = own.whole.data();
        for (size_t j = 0; j < width; ++j) {
          const float amount = expected[j] - whole[j];
          columns[size] = uint16_t(j), amounts[size] = amount, size += amount != 0;
        }
        if (is_whole[product->option]) std::copy_n(expected, width, whole);
        own.rows.push_back({size, options.options[product->option].reward});
      }
    });
    copy_into(part.columns, own.columns.data(), size), copy_into(part.amounts, own.amounts.data(), size), copy_into(part.rows, own.rows.data(), own.rows.size());
  });
}

size_t Backups::entries() const {
  size_t sum = 0;
  for (const Part& part : parts_) sum += part.columns.size() + 4 * part.rows.size();
  return sum;
}

void Backups::maximum(const float* weights, double scale, double* out, size_t threads) const {
  run_tasks(threads, parts_.size(), [&](size_t, size_t task) {
    const Part& part = parts_[task];
    const uint16_t* columns = part.columns.data();
    const float* amounts = part.amounts.data();
    const Row* row = part.rows.data();
    size_t i = 0, s = task * Expectations::kStatesInATask;
    for (size_t rows : part.counts) {
      double best = -HUGE_VAL, whole = 0;
      for (size_t r = 0; r < rows; ++r, ++row) {
        float sums[4] = {};
        for (; i + 4 <= row->end; i += 4)
          for (size_t k = 0; k < 4; ++k) sums[k] += amounts[i + k] * weights[columns[i + k]];
        for (; i < row->end; ++i) sums[0] += amounts[i] * weights[columns[i]];
        const double expected = whole + (double(sums[0]) + sums[1] + sums[2] + sums[3]);
        best = std::max(best, row->reward + scale * expected);
        if (!r) whole = expected;
      }
      out[s++] = best;
    }
  });
}

}  // namespace fmse
