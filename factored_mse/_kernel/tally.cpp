#include "tally.hpp"

#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kWorthATask = 1 << 16, kMostParts = 16;

}  // namespace

// Calls visit(row, probability, scenario_of) for each action that a row may take.
template <class Visit>
void Tallier::each_choice(Choices choices, size_t first, size_t end, Visit visit) const {
  for (size_t i = first; i < end; ++i) {
    if (i % kWorthATask == 0) poll();
    const int32_t* own = classes + (choices.blocks ? size_t(choices.blocks[i]) : i) * class_columns;
    for (size_t at = i * choices.width; at < (i + 1) * choices.width; ++at) {
      const int32_t *column = columns + choices.actions[at] * components, *offset = offsets + choices.actions[at] * components;
      if (const double chance = choices.probabilities ? choices.probabilities[at] : 1)
        visit(i, chance, [&](size_t k) { return size_t(scenarios[offset[k] + own[column[k]]]); });
    }
  }
}

void Tallier::total(const std::vector<Word>& chosen, Choices choices, const double* weights, size_t width, size_t threads, double* totals) const {
  const size_t parts = std::min(choices.count * chosen.size() / (kWorthATask + size) + 1, kMostParts), each = (size * width + 31) / 16 * 16;
  Vec<double> sums(budget, parts * each);
  run_tasks(threads, parts, [&](size_t, size_t part) {
    auto add_up = [&](auto count) {
      each_choice(choices, choices.count * part / parts, choices.count * (part + 1) / parts, [&](size_t i, double chance, auto scenario_of) {
        const double* __restrict own = weights + i * count;
        if (std::all_of(own, own + count, [](double weight) { return weight == 0; })) return;
        for (Word k : chosen) {
          double* __restrict sum = &sums[part * each + scenario_of(k) * count];
          for (size_t c = 0; c < count; ++c) sum[c] += chance * own[c];
        }
      });
    };
    width == 2 ? add_up(std::integral_constant<size_t, 2>{}) : add_up(width);
  });
  std::copy_n(sums.data(), size * width, totals);
  for (size_t part = 1; part < parts; ++part)
    for (size_t i = 0; i < size * width; ++i) totals[i] += sums[part * each + i];
}

void Tallier::add(const std::vector<Word>& chosen, Choices choices, const int32_t* into, const double* amounts, size_t width, size_t threads, double* added) const {
  const size_t parts = choices.count * (chosen.size() + 1) / (4 * kWorthATask) + 1;
  run_tasks(threads, parts, [&](size_t, size_t part) {
    const size_t first = choices.count * part / parts, end = choices.count * (part + 1) / parts;
    std::fill(added + first * width, added + end * width, 0.0);
    each_choice(choices, first, end, [&](size_t i, double chance, auto scenario_of) {
      for (Word k : chosen)
        if (const size_t s = scenario_of(k); into[s] >= 0) added[i * width + size_t(into[s])] += chance * amounts[s];
    });
  });
}

}  // namespace fmse
