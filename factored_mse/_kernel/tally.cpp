#include "tally.hpp"

#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kWorthATask = 1 << 16, kMostParts = 16;

}  // namespace

// The components that are summed by class, and the others. Classes are numbered across their columns, after the scenarios.
struct Tallier::Grouping {
  struct Column {
    size_t number, first;
    std::vector<Word> members;
  };

  Grouping(const Tallier& table, const std::vector<Word>& chosen, size_t rows) : cells(table.size) {
    std::vector<std::vector<Word>> by_column(table.class_counts.size());
    for (Word k : chosen) {
      bool fixed = table.class_counts[size_t(table.columns[k])] * 16 <= rows;
      for (size_t at = k; fixed && at < table.actions * table.components; at += table.components)
        fixed = table.columns[at] == table.columns[k] && table.offsets[at] == table.offsets[k];
      (fixed ? by_column[size_t(table.columns[k])] : others).push_back(k);
    }
    for (size_t g = 0; g < by_column.size(); ++g) {
      if (by_column[g].size() > 1) shared.push_back({g, std::exchange(cells, cells + table.class_counts[g]), by_column[g]});
      else others.insert(others.end(), by_column[g].begin(), by_column[g].end());
    }
  }

  // Calls visit(cell, scenario) for each class and each scenario that it is in.
  template <class Visit>
  void each_member(const Tallier& table, Visit visit) const {
    for (const Column& column : shared)
      for (size_t number = 0; number < table.class_counts[column.number]; ++number)
        for (Word k : column.members) visit(column.first + number, size_t(table.scenarios[size_t(table.offsets[k]) + number]));
  }

  std::vector<Column> shared;
  std::vector<Word> others;
  size_t cells;
};

// Calls visit(row, block, probability, the block's classes, scenario_of) for each action that a row may take.
template <class Visit>
void Tallier::each_choice(Choices choices, size_t first, size_t end, Visit visit) const {
  for (size_t i = first, width = class_counts.size(); i < end; ++i) {
    if (i % kWorthATask == 0) poll();
    const size_t block = choices.blocks ? size_t(choices.blocks[i]) : i;
    const int32_t* own = classes + block * width;
    for (size_t at = i * choices.width; at < (i + 1) * choices.width; ++at) {
      const int32_t *column = columns + choices.actions[at] * components, *offset = offsets + choices.actions[at] * components;
      if (const double chance = choices.probabilities ? choices.probabilities[at] : 1)
        visit(i, block, chance, own, [&](size_t k) { return size_t(scenarios[offset[k] + own[column[k]]]); });
    }
  }
}

void Tallier::total(const std::vector<Word>& chosen, Choices choices, const double* weights, size_t width, size_t threads, double* totals) const {
  const Grouping grouping(*this, chosen, choices.count);
  const size_t parts = std::min(choices.count * chosen.size() / (kWorthATask + 16 * grouping.cells) + 1, kMostParts);
  const size_t each = (grouping.cells * width + 31) / 16 * 16;
  Vec<double> sums(budget, parts * each);
  run_tasks(threads, parts, [&](size_t, size_t part) {
    auto add_up = [&](auto count) {
      auto visit = [&](size_t, size_t block, double chance, const int32_t* own_classes, auto scenario_of) {
        const double* __restrict own = weights + block * count;
        auto add = [&](size_t cell) {
          double* __restrict sum = &sums[part * each + cell * count];
          for (size_t c = 0; c < count; ++c) sum[c] += chance * own[c];
        };
        if (std::all_of(own, own + count, [](double weight) { return weight == 0; })) return;
        for (const auto& column : grouping.shared) add(column.first + size_t(own_classes[column.number]));
        for (Word k : grouping.others) add(scenario_of(k));
      };
      each_choice(choices, choices.count * part / parts, choices.count * (part + 1) / parts, visit);
    };
    width == 2 ? add_up(std::integral_constant<size_t, 2>{}) : width == 4 ? add_up(std::integral_constant<size_t, 4>{}) : add_up(width);
  });
  for (size_t part = 1; part < parts; ++part)
    for (size_t i = 0; i < grouping.cells * width; ++i) sums[i] += sums[part * each + i];
  grouping.each_member(*this, [&](size_t cell, size_t scenario) {
    for (size_t c = 0; c < width; ++c) sums[scenario * width + c] += sums[cell * width + c];
  });
  std::copy_n(sums.data(), size * width, totals);
}

void Tallier::add(const std::vector<Word>& chosen, Choices choices, const int32_t* into, const double* amounts, size_t width, size_t threads,
                  double* added) const {
  const Grouping grouping(*this, chosen, width <= 8 ? choices.count : 0);
  Vec<double> by_class(budget, (grouping.cells - size) * width);
  grouping.each_member(*this, [&](size_t cell, size_t s) {
    if (into[s] >= 0) by_class[(cell - size) * width + size_t(into[s])] += amounts[s];
  });
  const size_t parts = choices.count * (chosen.size() + 1) / (4 * kWorthATask) + 1;
  run_tasks(threads, parts, [&](size_t, size_t part) {
    const size_t first = choices.count * part / parts, end = choices.count * (part + 1) / parts;
    std::fill(added + first * width, added + end * width, 0.0);
    each_choice(choices, first, end, [&](size_t i, size_t, double chance, const int32_t* own_classes, auto scenario_of) {
      for (const auto& column : grouping.shared)
        for (size_t c = 0; c < width; ++c) added[i * width + c] += chance * by_class[(column.first - size + size_t(own_classes[column.number])) * width + c];
      for (Word k : grouping.others)
        if (const size_t s = scenario_of(k); into[s] >= 0) added[i * width + size_t(into[s])] += chance * amounts[s];
    });
  });
}

}  // namespace fmse
