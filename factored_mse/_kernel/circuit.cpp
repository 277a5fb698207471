#include "circuit.hpp"

#include <bitset>
#include <cmath>

#include "workers.hpp"

namespace fmse {

Circuit::Circuit(const Rows& rows, size_t inputs, Vec<Word> outputs, size_t lanes)
    : rows_(outputs.budget(), inputs), runs_(outputs.budget()), outputs_(std::move(outputs)), lanes_(lanes) {
  // Rows are sorted by stage (one more than their latest source's), then by length: a counting sort.
  constexpr Word kLengths = 16;
  struct Note {
    Word bucket, path;  // a row is needed if its bucket is not 0; `path` later becomes its new slot
  };
  Pulse pulse;
  Vec<Note> notes(budget(), rows.ends.size());  // the first stands for every input
  auto note = [&, first = Word(rows.inputs)](Word slot) -> Note& { return notes[std::max(slot, first) - first]; };
  for (Word slot : outputs_) note(slot).bucket = 1;
  for (Word slot = Word(rows.slots() - 1); slot > rows.inputs; --slot)
    if (note(slot).bucket)
      for (Word at = rows.first(slot); at < rows.last(slot); ++at) note(rows.sources[at]).bucket = 1;

  std::vector<Word> starts;
  Vec<Word> needed(budget());
  size_t terms = 0;
  for (Word slot = Word(rows.inputs + 1); slot < rows.slots(); ++slot) {
    if (!note(slot).bucket) continue;
    pulse.beat();
    Word latest = 0, longest = 0, length = rows.last(slot) - rows.first(slot);
    for (Word at = rows.first(slot); at < rows.last(slot); ++at) {
      latest = std::max(latest, note(rows.sources[at]).bucket);
      longest = std::max(longest, note(rows.sources[at]).path);
    }
    Word bucket = (latest / kLengths + 1) * kLengths + std::min(length, kLengths - 1);
    note(slot) = {bucket, longest + length};
    depth_ = std::max<size_t>(depth_, longest + length);
    if (starts.size() < bucket + 2) starts.resize(bucket + 2);
    ++starts[bucket + 1];
    needed.push(slot);
    terms += length;
  }
  for (size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
  Vec<Word> order(budget(), needed.size());
  for (Word slot : needed) {
    Word place = starts[note(slot).bucket]++;
    order[place] = slot;
    note(slot).path = Word(inputs + 1 + place);
  }

  auto renamed = [&](Word slot) { return slot > rows.inputs ? note(slot).path : slot; };
  Word *sources = rows_.sources.extend(terms), *ends = rows_.ends.extend(order.size()), written = 0;
  double* weights = rows_.weights.extend(terms);
  for (Word slot : order) {
    pulse.beat();
    Word length = rows.last(slot) - rows.first(slot);
    for (Word at = rows.first(slot); at < rows.last(slot); ++at, ++written) {
      sources[written] = renamed(rows.sources[at]);
      weights[written] = rows.weights[at];
    }
    *ends++ = written;
    const Word stage = note(slot).bucket / kLengths;
    if (!runs_.size() || runs_.end()[-1].length != length || runs_.end()[-1].stage != stage) runs_.push({0, length, stage});
    ++runs_.end()[-1].rows;
  }
  for (Word& slot : outputs_) slot = renamed(slot);
}

Circuit::Circuit(const Circuit& whole, Vec<Word> outputs, const Vec<int32_t>* kept_inputs)
    : rows_(outputs.budget(), kept_inputs ? kept_inputs->size() : whole.inputs()), runs_(outputs.budget()), outputs_(std::move(outputs)), lanes_(1),
      depth_(whole.depth_) {
  const Rows& rows = whole.rows_;
  Vec<Word> renamed(budget(), rows.slots());  // at first, only whether each slot is needed
  size_t terms = 0, kept = 0;
  for (Word slot : outputs_) renamed[slot] = 1;
  for (size_t slot = rows.slots() - 1; slot > whole.inputs(); --slot) {
    if (!renamed[slot]) continue;
    ++kept, terms += rows.last(slot) - rows.first(slot);
    for (Word at = rows.first(slot); at < rows.last(slot); ++at) renamed[rows.sources[at]] = 1;
  }
  renamed[0] = 0;
  for (Word i = 0; i < inputs(); ++i) renamed[1 + (kept_inputs ? Word((*kept_inputs)[i]) : i)] = 1 + i;
  Word *sources = rows_.sources.extend(terms), *ends = rows_.ends.extend(kept), written = 0;
  double* weights = rows_.weights.extend(terms);
  Word slot = Word(whole.inputs() + 1), next = Word(inputs() + 1);
  for (Run run : whole.runs_) {
    Word before = next;
    for (Word last = slot + run.rows, at = rows.first(slot); slot < last; ++slot, at += run.length) {
      if (!renamed[slot]) continue;
      for (Word i = at; i < at + run.length; ++i, ++written) sources[written] = renamed[rows.sources[i]], weights[written] = rows.weights[i];
      *ends++ = written;
      renamed[slot] = next++;
    }
    if (next > before) runs_.push({next - before, run.length, run.stage});
  }
  for (Word& output : outputs_) output = renamed[output];
}

// Calls work(first, end) on parts of `count` things that each take so much work.
template <class Work>
static void in_parts(size_t count, size_t each, size_t threads, Work work) {
  const size_t tasks = count * each / (1 << 17) + 1;
  if (tasks == 1) return work(0, count);
  run_tasks(threads, tasks, [&](size_t, size_t task) { work(count * task / tasks, count * (task + 1) / tasks); });
}

// `slots` holds kColumns numbers for each slot, with the inputs filled in.
template <size_t kColumns>
void Circuit::run_rows(double* slots, size_t threads) const {
  size_t slot = inputs() + 1;
  auto run_of = [&](Word rows, auto length) {
    in_parts(rows, length, threads, [&](size_t first, size_t end) {
      const Word* source = rows_.sources.data() + rows_.first(slot) + first * length;
      const double* weight = rows_.weights.data() + rows_.first(slot) + first * length;
      for (double *out = slots + (slot + first) * kColumns, *last = slots + (slot + end) * kColumns; out < last; out += kColumns) {
        double sum[kColumns];
        for (size_t c = 0; c < kColumns; ++c) sum[c] = weight[0] * slots[source[0] * kColumns + c];
        for (Word i = 1; i < length; ++i)
          for (size_t c = 0; c < kColumns; ++c) sum[c] += weight[i] * slots[source[i] * kColumns + c];
        for (size_t c = 0; c < kColumns; ++c) out[c] = sum[c];
        source += length, weight += length;
      }
    });
    slot += rows;
  };
  Pulse pulse;
  for (Run run : runs_) {
    pulse.beat(run.rows / 16);
    switch (run.length) {
      case 2: run_of(run.rows, std::integral_constant<Word, 2>{}); break;
      case 3: run_of(run.rows, std::integral_constant<Word, 3>{}); break;
      case 4: run_of(run.rows, std::integral_constant<Word, 4>{}); break;
      default: run_of(run.rows, run.length);
    }
  }
}

Vec<double> Circuit::evaluate(const double* values, double scale, size_t threads) const {
  Vec<double> slots(budget());
  slots.extend(rows_.slots())[0] = 0;
  for (size_t i = 0; i < inputs(); ++i) slots[i + 1] = scale * values[i];
  run_rows<1>(slots.data(), threads);
  return slots;
}

static inline double best_lane(const double* reward, const Word* output, const double* slots, size_t lanes) {
  // Four running maxima, since one would make each lane wait for the last.
  double best[4] = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  size_t lane = 0;
  for (; lane + 4 <= lanes; lane += 4)
    for (size_t i = 0; i < 4; ++i) best[i] = std::max(best[i], reward[lane + i] + slots[output[lane + i]]);
  for (; lane < lanes; ++lane) best[0] = std::max(best[0], reward[lane] + slots[output[lane]]);
  return std::max(std::max(best[0], best[1]), std::max(best[2], best[3]));
}

template <class Work>
static void each_cell(size_t cells, size_t lanes, size_t threads, Work work) {
  in_parts(cells, lanes, threads, [&](size_t first, size_t end) {
    for (size_t cell = first; cell < end; ++cell) work(cell);
  });
}

void Circuit::maximum(const double* values, Rewards rewards, double discount, double* best, size_t threads) const {
  Vec<double> slots = evaluate(values, discount, threads);
  each_cell(cells(), lanes_, threads, [&](size_t cell) {
    best[cell] = best_lane(rewards.table + rewards.kinds[cell] * lanes_, &outputs_[cell * lanes_], slots.data(), lanes_);
  });
}

void Circuit::greedy(const double* values, Rewards rewards, double discount, double tolerance, double* best, int32_t* chosen, size_t threads) const {
  Vec<double> slots = evaluate(values, discount, threads);
  each_cell(cells(), lanes_, threads, [&](size_t cell) {
    const double* reward = rewards.table + rewards.kinds[cell] * lanes_;
    const Word* output = &outputs_[cell * lanes_];
    double enough = (best[cell] = best_lane(reward, output, slots.data(), lanes_)) - tolerance;
    int32_t first = 0;  // found without a branch, which would be mispredicted in most cells
    for (size_t lane = lanes_; lane-- > 0;) first = reward[lane] + slots[output[lane]] >= enough ? int32_t(lane) : first;
    chosen[cell] = first;
  });
}

template <size_t kColumns>
void Circuit::affine_columns(const double* values, size_t columns, const double* immediate, double discount,
                             double* result, size_t threads) const {
  Vec<double> slots(budget());
  std::fill_n(slots.extend(rows_.slots() * kColumns), kColumns, 0.0);
  if (columns == kColumns) std::copy_n(values, inputs() * kColumns, &slots[kColumns]);
  for (size_t i = 0; columns != kColumns && i < inputs(); ++i)
    for (size_t c = 0; c < kColumns; ++c) slots[(i + 1) * kColumns + c] = values[i * columns + c];
  run_rows<kColumns>(slots.data(), threads);
  in_parts(outputs_.size(), 1, threads, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      const double* output = &slots[outputs_[i] * kColumns];
      for (size_t c = 0; c < kColumns; ++c) result[i * columns + c] = immediate[i * columns + c] + discount * output[c];
    }
  });
}

void Circuit::affine(const double* values, size_t columns, const double* immediate, double discount, double* result, size_t threads) const {
  using Pass = void (Circuit::*)(const double*, size_t, const double*, double, double*, size_t) const;
  static constexpr Pass kPasses[] = {&Circuit::affine_columns<1>, &Circuit::affine_columns<2>, &Circuit::affine_columns<3>,
                                     &Circuit::affine_columns<4>, &Circuit::affine_columns<5>, &Circuit::affine_columns<6>,
                                     &Circuit::affine_columns<7>, &Circuit::affine_columns<8>};
  for (size_t c = 0, passes = (columns + 7) / 8; c < columns; --passes) {
    size_t width = (columns - c) / passes;
    const Pass pass = kPasses[width - 1];
    (this->*pass)(values + c, columns, immediate + c, discount, result + c, threads);
    c += width;
  }
}

void Circuit::spread(const double* output_weights, double* input_weights) const {
  Vec<double> slots(budget(), rows_.slots());
  for (size_t i = 0; i < outputs_.size(); ++i) slots[outputs_[i]] += output_weights[i];
  for (size_t slot = rows_.slots() - 1; slot > inputs(); --slot)
    if (double weight = slots[slot])
      for (Word at = rows_.first(slot); at < rows_.last(slot); ++at) slots[rows_.sources[at]] += rows_.weights[at] * weight;
  std::copy_n(slots.data() + 1, inputs(), input_weights);
}

void Circuit::cell_outputs(size_t cell, const double* values, size_t columns, double* result) const {
  // The rows that the cell needs, as a bit each. A row's rank among them is its place in `sums`.
  const Word first_row = Word(inputs() + 1), *outputs = &outputs_[cell * lanes_];
  Vec<uint64_t> needed(budget(), rows_.ends.size() / 64 + 1);
  Vec<Word> order(budget()), before(budget());
  auto need = [&](Word slot) {
    if (slot >= first_row) needed[(slot - first_row) / 64] |= uint64_t{1} << (slot - first_row) % 64;
  };
  auto ones = [](uint64_t bits) { return Word(std::bitset<64>(bits).count()); };
  std::for_each(outputs, outputs + lanes_, need);
  for (size_t word = needed.size(); word-- > 0;)
    for (Word bit = 64; bit-- > 0 && needed[word] << (63 - bit);) {
      if (!(needed[word] >> bit & 1)) continue;
      Word slot = Word(first_row + 64 * word + bit);
      order.push(slot);
      std::for_each(&rows_.sources[rows_.first(slot)], &rows_.sources[rows_.last(slot)], need);
    }
  before.reserve(needed.size());
  Word count = 0;
  for (uint64_t bits : needed) before.push(std::exchange(count, count + ones(bits)));

  Vec<double> sums(budget(), (count + 1) * columns);  // the last stands for slot 0
  auto columns_of = [&](Word slot) -> const double* {
    if (slot < first_row) return slot ? values + (slot - 1) * columns : sums.data() + count * columns;
    Word row = slot - first_row;
    return sums.data() + (before[row / 64] + ones(needed[row / 64] & ((uint64_t{1} << row % 64) - 1))) * columns;
  };
  for (size_t place = 0; place < count; ++place) {
    Word slot = order[count - 1 - place];
    double* __restrict sum = sums.data() + place * columns;
    for (Word at = rows_.first(slot); at < rows_.last(slot); ++at) {
      const double *source = columns_of(rows_.sources[at]), weight = rows_.weights[at];
      for (size_t c = 0; c < columns; ++c) sum[c] += weight * source[c];
    }
  }
  for (size_t lane = 0; lane < lanes_; ++lane) std::copy_n(columns_of(outputs[lane]), columns, result + lane * columns);
}

Circuit Circuit::reached_from(const int32_t* seeds, size_t count, Vec<int32_t>& reached) const {
  Vec<uint8_t> seen(budget(), rows_.slots());
  Vec<Word> pending(budget()), outputs(budget());
  auto visit = [&](Word slot) {
    if (slot && !std::exchange(seen[slot], uint8_t{1})) pending.push(slot);
  };
  for (size_t i = 0; i < count; ++i) visit(Word(seeds[i]) + 1);
  for (Pulse pulse; pending.size(); pulse.beat()) {
    Word slot = pending.end()[-1];
    pending.truncate(pending.size() - 1);
    if (slot <= inputs()) visit(outputs_[slot - 1]);
    else std::for_each(&rows_.sources[rows_.first(slot)], &rows_.sources[rows_.last(slot)], visit);
  }
  for (Word i = 0; i < inputs(); ++i)
    if (seen[i + 1]) reached.push(int32_t(i)), outputs.push(outputs_[i]);
  return Circuit(*this, std::move(outputs), &reached);
}

Rows Circuit::equations() const {
  Rows all(budget(), 0);
  auto add = [&](Word slot, double weight) {
    if (slot) all.add_term(slot - 1, weight);
  };
  for (Word slot : outputs_) add(slot, 1), all.end_row();
  for (size_t slot = inputs() + 1; slot < rows_.slots(); ++slot, all.end_row())
    for (Word at = rows_.first(slot); at < rows_.last(slot); ++at) add(rows_.sources[at], rows_.weights[at]);
  return all;
}

Circuit Circuit::mix(const int64_t* picks, const double* weights, size_t count, size_t width) const {
  Vec<Word> outputs(budget(), count);
  if (width == 1) {
    for (size_t i = 0; i < count; ++i) outputs[i] = outputs_[picks[i]];
    return Circuit(*this, std::move(outputs), nullptr);
  }
  Rows rows(budget(), inputs());
  rows.ends.append(rows_.ends.data() + 1, rows_.ends.size() - 1);
  rows.sources.append(rows_.sources.data(), terms());
  rows.weights.append(rows_.weights.data(), terms());
  for (size_t i = 0; i < count; ++i) {
    rows.add_term(0, 0);  // no row is empty
    for (size_t at = i * width; at < (i + 1) * width; ++at)
      if (weights[at] != 0) rows.add_term(outputs_[picks[at]], weights[at]);
    outputs[i] = Word(rows.end_row());
  }
  return Circuit(rows, inputs(), std::move(outputs), 1);
}

}  // namespace fmse
