#include "walks.hpp"

#ifdef FMSE_AVX2
#include <immintrin.h>
#endif

namespace fmse::walks {
namespace {

#ifdef FMSE_AVX2
struct Pack {
  __m256d x;
};
inline Pack load(const double* from) { return {_mm256_loadu_pd(from)}; }
inline Pack all(double x) { return {_mm256_set1_pd(x)}; }
inline Pack of(double a, double b, double c, double d) { return {_mm256_setr_pd(a, b, c, d)}; }
inline void store(double* to, Pack a) { _mm256_storeu_pd(to, a.x); }
inline Pack operator+(Pack a, Pack b) { return {_mm256_add_pd(a.x, b.x)}; }
inline Pack operator*(Pack a, Pack b) { return {_mm256_mul_pd(a.x, b.x)}; }
inline Pack greater(Pack a, Pack b) { return {_mm256_max_pd(a.x, b.x)}; }
inline void store_transposed(double* to, size_t stride, Pack p, Pack q, Pack r, Pack s) {
  const __m256d a = _mm256_unpacklo_pd(p.x, q.x), b = _mm256_unpackhi_pd(p.x, q.x), c = _mm256_unpacklo_pd(r.x, s.x), d = _mm256_unpackhi_pd(r.x, s.x);
  store(to, {_mm256_permute2f128_pd(a, c, 0x20)}), store(to + stride, {_mm256_permute2f128_pd(b, d, 0x20)});
  store(to + 2 * stride, {_mm256_permute2f128_pd(a, c, 0x31)}), store(to + 3 * stride, {_mm256_permute2f128_pd(b, d, 0x31)});
}
inline uint32_t at_least(Pack a, Pack b) { return uint32_t(_mm256_movemask_pd(_mm256_cmp_pd(a.x, b.x, _CMP_GE_OQ))); }
inline double greatest(Pack a) {
  __m128d two = _mm_max_pd(_mm256_castpd256_pd128(a.x), _mm256_extractf128_pd(a.x, 1));
  return _mm_cvtsd_f64(_mm_max_sd(two, _mm_unpackhi_pd(two, two)));
}
#else
struct Pack {
  double a, b, c, d;
};
inline Pack load(const double* from) { return {from[0], from[1], from[2], from[3]}; }
inline Pack all(double x) { return {x, x, x, x}; }
inline Pack of(double a, double b, double c, double d) { return {a, b, c, d}; }
inline void store(double* to, Pack p) { to[0] = p.a, to[1] = p.b, to[2] = p.c, to[3] = p.d; }
inline Pack operator+(Pack p, Pack q) { return {p.a + q.a, p.b + q.b, p.c + q.c, p.d + q.d}; }
inline Pack operator*(Pack p, Pack q) { return {p.a * q.a, p.b * q.b, p.c * q.c, p.d * q.d}; }
inline double greater(double x, double y) { return x > y ? x : y; }
inline Pack greater(Pack p, Pack q) { return {greater(p.a, q.a), greater(p.b, q.b), greater(p.c, q.c), greater(p.d, q.d)}; }
inline void store_transposed(double* to, size_t stride, Pack p, Pack q, Pack r, Pack s) {
  store(to, {p.a, q.a, r.a, s.a}), store(to + stride, {p.b, q.b, r.b, s.b});
  store(to + 2 * stride, {p.c, q.c, r.c, s.c}), store(to + 3 * stride, {p.d, q.d, r.d, s.d});
}
inline uint32_t at_least(Pack p, Pack q) { return uint32_t((p.a >= q.a) | (p.b >= q.b) << 1 | (p.c >= q.c) << 2 | (p.d >= q.d) << 3); }
inline double greatest(Pack p) { return greater(greater(p.a, p.b), greater(p.c, p.d)); }
#endif

constexpr size_t kLeavesBetweenPolls = 1 << 10, kLongSlice = 1 << 16;

// The place of the lowest bit that is set, by a de Bruijn sequence.
inline uint32_t lowest(uint32_t bits) {
  static constexpr uint8_t kPlaces[] = {0,  1,  28, 2,  29, 14, 24, 3, 30, 22, 20, 15, 25, 17, 4,  8,
                                        31, 27, 13, 23, 21, 19, 16, 7, 26, 12, 18, 6,  11, 5,  10, 9};
  return kPlaces[(bits & (0 - bits)) * 0x077CB531u >> 27];
}

// out = the sum over a row's terms of weight * that value's slice of `in`.
inline void mix(const Level& level, Row row, const double* in, size_t columns, double* out) {
  const size_t size = level.rest * columns;
  const uint32_t* values = level.values + row.first;
  const double* weights = level.weights + row.first * level.contexts;
  size_t i = 0;
  if (size >= kLongSlice) poll();
  if (level.context) {
    for (size_t point = 0; point < level.rest; ++point)
      for (size_t end = i + columns; i < end; ++i) {
        double sum = 0;
        for (size_t k = 0; k < row.terms; ++k) sum += weights[k * level.contexts + size_t(level.context[point])] * in[values[k] * size + i];
        out[i] = sum;
      }
    return;
  }
  if (row.terms == 2) {
    const double *x = in + values[0] * size, *y = in + values[1] * size;
    const Pack p = all(weights[0]), q = all(weights[1]);
    for (; i + 2 * kPack <= size; i += 2 * kPack) {
      store(out + i, p * load(x + i) + q * load(y + i));
      store(out + i + kPack, p * load(x + i + kPack) + q * load(y + i + kPack));
    }
  } else {
    for (; i + 4 * kPack <= size; i += 4 * kPack) {
      Pack a = all(0), b = a, c = a, d = a;
      for (size_t k = 0; k < row.terms; ++k) {
        const double* x = in + values[k] * size + i;
        const Pack p = all(weights[k]);
        a = a + p * load(x), b = b + p * load(x + kPack), c = c + p * load(x + 2 * kPack), d = d + p * load(x + 3 * kPack);
      }
      store(out + i, a), store(out + i + kPack, b), store(out + i + 2 * kPack, c), store(out + i + 3 * kPack, d);
    }
  }
  for (; i + kPack <= size; i += kPack) {
    Pack sum = all(weights[0]) * load(in + values[0] * size + i);
    for (size_t k = 1; k < row.terms; ++k) sum = sum + all(weights[k]) * load(in + values[k] * size + i);
    store(out + i, sum);
  }
  for (; i < size; ++i) {
    double sum = weights[0] * in[values[0] * size + i];
    for (size_t k = 1; k < row.terms; ++k) sum += weights[k] * in[values[k] * size + i];
    out[i] = sum;
  }
}

// The transpose, added to `in`.
inline void unmix(const Level& level, Row row, double* in, size_t columns, const double* out) {
  const size_t size = level.rest * columns;
  if (size >= kLongSlice) poll();
  for (size_t k = row.first; k < row.first + row.terms; ++k) {
    double* slice = in + level.values[k] * size;
    const double* weight = level.weights + k * level.contexts;
    const Pack p = all(*weight);
    size_t i = 0;
    if (!level.context)
      for (; i + kPack <= size; i += kPack) store(slice + i, load(slice + i) + p * load(out + i));
    for (; i < size; ++i) slice[i] += weight[level.context ? level.context[i / columns] : 0] * out[i];
  }
}

// Reads the next leaf, and returns the first level whose node is new. A path outlives its task, and keeps what it can.
inline size_t first_change(const Shape& shape, const uint16_t*& stream, const Path& path, bool first_leaf) {
  size_t from = *stream++;
  while (first_leaf && path.begun && from < shape.depth && *stream == path.classes[from]) ++from, ++stream;
  return from;
}

inline void descend(const Shape& shape, const uint16_t*& stream, Path& path, size_t from) {
  for (size_t j = from; j < shape.depth; ++j) path.classes[j] = *stream++, path.node[j] = ++path.nodes;
  path.begun = true;
}

inline size_t first_entry(const Entries& entries, size_t leaf) { return entries.ends ? entries.ends[leaf] : leaf; }

void look_up(const Shape& shape, const Task& task, const Entries& entries, uint32_t* places) {
  size_t usual[kMostLevels + 1] = {};  // where the usual tables lead, down to each level
  const Row* rows[kMostLevels];
  const uint16_t* stream = task.stream;
  for (size_t leaf = task.first; leaf < task.end; ++leaf) {
    if (leaf % kLeavesBetweenPolls == 0) poll();
    for (size_t j = *stream++; j < shape.depth; ++j) {
      const Level& level = shape.levels[j];
      usual[j + 1] = usual[j] + (rows[j] = level.rows + *stream++ * level.tables)->first * level.rest;
    }
    for (size_t entry = first_entry(entries, leaf), end = first_entry(entries, leaf + 1); entry < end; ++entry) {
      const size_t action = entries.actions[entry] == kNoAction ? 0 : entries.actions[entry];
      size_t place = usual[shape.depth];
      for (size_t at = shape.unusual_ends[action]; at < shape.unusual_ends[action + 1]; ++at) {
        const size_t j = shape.unusual[at];
        place += (size_t{rows[j][shape.steps[action * shape.depth + j].table].first} - rows[j]->first) * shape.levels[j].rest;
      }
      places[entry] = uint32_t(place);
    }
  }
}

// Every lane of one node. A certain value only moves a pointer, and a lane that does what the first does shares its sum.
inline void contract(const Level& level, size_t number, double* const* above, Path& path) {
  const Row* rows = level.rows + number * level.tables;
  double** slots = path.slots + level.first_lane;
  const Row usual = rows[level.table[0]];
  const double* usual_in = nullptr;
  for (size_t lane = 0; lane < level.lanes; ++lane) {
    const Row row = rows[level.table[lane]];
    double* in = above[level.parent[lane]];
    if (!row.terms) {
      slots[lane] = in + row.first * level.rest;
    } else if (in == usual_in && row.first == usual.first) {
      slots[lane] = slots[0];
    } else {
      mix(level, row, in, 1, slots[lane] = path.scratch + level.buffer + lane * level.rest);
      if (lane == 0) usual_in = in;
    }
  }
}

// From a tensor for each lane to one tensor whose last axis is the action.
inline void widen(const Shape& shape, double* const* slots, size_t size, double* out) {
  for (size_t a = 0; a < shape.width; a += kPack) {
    const uint32_t* lane = shape.narrow + a;
    const double *p = slots[lane[0]], *q = slots[lane[1]], *r = slots[lane[2]], *s = slots[lane[3]];
    size_t i = 0;
    for (; i + kPack <= size; i += kPack) store_transposed(out + i * shape.width + a, shape.width, load(p + i), load(q + i), load(r + i), load(s + i));
    for (; i < size; ++i) store(out + i * shape.width + a, of(p[i], q[i], r[i], s[i]));
  }
}

// The actions come in chunks of kPacks vectors, whose sums stay in registers.
template <size_t kPacks>
inline void contract_wide(const Level& level, size_t number, size_t width, const double* in, double* out) {
  const size_t first = level.wide_first[number], terms = level.wide_first[number + 1] - first, size = level.rest * width;
  const uint32_t* values = level.wide_values + first;
  const double* weights = level.wide_weights + first * width;
  if (const Patch patch = level.patches[number]; patch.packs != kNoPatch) {
    for (size_t point = 0; point < size; point += width) {
      for (size_t a = 0; a < width; a += kPack) store(out + point + a, load(in + patch.value * size + point + a));
      for (uint32_t left = patch.packs; left; left &= left - 1) {
        const size_t a = lowest(left) * kPack;
        Pack sum = load(weights + a) * load(in + values[0] * size + point + a);
        for (size_t k = 1; k < terms; ++k) sum = sum + load(weights + k * width + a) * load(in + values[k] * size + point + a);
        store(out + point + a, sum);
      }
    }
    return;
  }
  for (size_t point = 0; point < size; point += width)
    for (size_t a = 0; a < width; a += kPacks * kPack) {
      const double *x = in + values[0] * size + point + a, *p = weights + a;
      Pack sums[kPacks];
      for (size_t i = 0; i < kPacks; ++i) sums[i] = load(p + i * kPack) * load(x + i * kPack);
      for (size_t k = 1; k < terms; ++k) {
        x = in + values[k] * size + point + a, p += width;
        for (size_t i = 0; i < kPacks; ++i) sums[i] = sums[i] + load(p + i * kPack) * load(x + i * kPack);
      }
      for (size_t i = 0; i < kPacks; ++i) store(out + point + a + i * kPack, sums[i]);
    }
}

// The greatest Q; and with `chosen`, the first action that is within `tolerance` of it.
template <size_t kPacks>
inline double greatest_q(const double* rewards, double discount, const double* expected, size_t width, uint16_t* chosen, double tolerance) {
  Pack q[kPacks], top = all(0);
  auto find_q = [&](size_t a) {
    for (size_t i = 0; i < kPacks; ++i) q[i] = load(rewards + a + i * kPack) + all(discount) * load(expected + a + i * kPack);
  };
  for (size_t a = width; a > 0;) {  // backwards, so that the first chunk is still at hand
    find_q(a -= kPacks * kPack);
    Pack even = q[0], odd = q[kPacks - 1];
    for (size_t i = 1; i + 1 < kPacks; ++i) i % 2 ? odd = greater(odd, q[i]) : even = greater(even, q[i]);
    top = a + kPacks * kPack == width ? greater(even, odd) : greater(top, greater(even, odd));
  }
  const double most = greatest(top);
  for (size_t a = 0; chosen; find_q(a += kPacks * kPack)) {
    uint32_t bits = 0;
    for (size_t i = 0; i < kPacks; ++i) bits |= at_least(q[i], all(most - tolerance)) << i * kPack;
    if (bits || a + kPacks * kPack == width) return *chosen = uint16_t(a + lowest(bits)), most;
  }
  return most;
}

template <size_t kPacks, bool kOneChunk>
void best_of(const Shape& shape, const Task& task, Path& path, double* tensor, const uint32_t* kinds, double* maxima, uint16_t* chosen,
             double tolerance) {
  const size_t depth = shape.depth, wide = shape.first_wide, width = kOneChunk ? kPacks * kPack : shape.width;
  const Level* levels = shape.levels;  // one more than the depth: that of the widened tensor
  double *const scratch = path.scratch, *const widened = scratch + levels[depth].buffer;
  const double *const expected = wide < depth ? scratch + levels[depth - 1].buffer : widened, discount = shape.discount;
  auto above = [&](size_t j) { return j ? path.slots + levels[j - 1].first_lane : &tensor; };
  const uint16_t* stream = task.stream;
  for (size_t leaf = task.first, end = task.end; leaf < end; ++leaf) {
    if (leaf % kLeavesBetweenPolls == 0) poll();
    size_t j = first_change(shape, stream, path, leaf == task.first);
    if (j < wide || !path.begun) {
      for (; j < wide; ++j) contract(levels[j], path.classes[j] = *stream++, above(j), path);
      widen(shape, above(wide), levels[depth].rest, widened);
      path.begun = true;
    }
    for (const double* in = j == wide ? widened : scratch + levels[j - 1].buffer; j < depth; in = scratch + levels[j++].buffer)
      contract_wide<kPacks>(levels[j], path.classes[j] = *stream++, width, in, scratch + levels[j].buffer);
    const double* rewards = shape.rewards + (kinds ? kinds[leaf] * width : 0);
    maxima[leaf] = greatest_q<kPacks>(rewards, discount, expected, width, chosen ? chosen + leaf : nullptr, tolerance);
  }
}

void best(const Shape& shape, const Task& task, Path& path, double* tensor, const uint32_t* kinds, double* maxima, uint16_t* chosen,
          double tolerance) {
  static constexpr decltype(&best) kWithOneChunk[] = {best_of<1, true>, best_of<2, true>, best_of<3, true>, best_of<4, true>,
                                                      best_of<5, true>, best_of<6, true>, best_of<7, true>, best_of<8, true>};
  static constexpr decltype(&best) kWithSeveral[] = {best_of<5, false>, best_of<6, false>, best_of<7, false>, best_of<8, false>};
  const auto walk = shape.width == shape.packs * kPack ? kWithOneChunk[shape.packs - 1] : kWithSeveral[shape.packs - 5];
  walk(shape, task, path, tensor, kinds, maxima, chosen, tolerance);
}

// A policy needs few lanes of each node, so these are found on demand. Returns the action's sums above the tail.
// `fill(j, row, in, out)` makes new ones at level j.
template <class Fill>
inline double* demand(const Shape& shape, Path& path, double* tensor, size_t columns, const Step* steps, Fill fill) {
  const size_t head = shape.depth - shape.tail;
  size_t j = head;
  while (j > 0 && path.stamps[shape.levels[j - 1].first_lane + steps[j - 1].lane] != path.node[j - 1]) --j;
  double* sums = j ? path.slots[shape.levels[j - 1].first_lane + steps[j - 1].lane] : tensor;
  for (; j < head; ++j) {
    const Level& level = shape.levels[j];
    const Row row = level.rows[path.classes[j] * level.tables + steps[j].table];
    if (row.terms) {
      double* out = path.scratch + (level.buffer + steps[j].lane * level.rest) * columns;
      fill(j, row, sums, out);
      sums = out;
    } else {
      sums += row.first * level.rest * columns;
    }
    path.slots[level.first_lane + steps[j].lane] = sums, path.stamps[level.first_lane + steps[j].lane] = path.node[j];
  }
  return sums;
}

inline const double* pair_at(const Shape& shape, const Path& path, const Step* steps, size_t j) {
  return shape.levels[j].pairs + 2 * (path.classes[j] * shape.levels[j].tables + steps[j].table);
}

// Sums the last kLeft levels out of `in`.
template <size_t kColumns, size_t kLeft>
inline void sum_tail(const Shape& shape, const Path& path, const Step* steps, const double* in, double* __restrict out) {
  if constexpr (kLeft == 0) {
    for (size_t c = 0; c < kColumns; ++c) out[c] = in[c];
  } else {
    constexpr size_t kHalf = kColumns << (kLeft - 1);
    const double *pair = pair_at(shape, path, steps, shape.depth - kLeft), p = pair[0], q = pair[1];
    double sums[kHalf];
    for (size_t i = 0; i < kHalf; ++i) sums[i] = p * in[i] + q * in[kHalf + i];
    sum_tail<kColumns, kLeft - 1>(shape, path, steps, sums, out);
  }
}

// The transpose. `weights` has been spread over the last kDone levels.
template <size_t kColumns, size_t kTail, size_t kDone = 0>
inline void spread_tail(const Shape& shape, const Path& path, const Step* steps, const double* weights, double* __restrict to) {
  constexpr size_t kHalf = kColumns << kDone;
  if constexpr (kDone == kTail) {
    for (size_t i = 0; i < kHalf; ++i) to[i] += weights[i];
  } else {
    const double *pair = pair_at(shape, path, steps, shape.depth - 1 - kDone), p = pair[0], q = pair[1];
    double wider[2 * kHalf];
    for (size_t i = 0; i < kHalf; ++i) wider[i] = p * weights[i], wider[kHalf + i] = q * weights[i];
    spread_tail<kColumns, kTail, kDone + 1>(shape, path, steps, wider, to);
  }
}

// Calls leaving(from) before the path changes from that level down, and then visit(entry, steps) for each entry.
template <class Leaving, class Visit>
inline void each_entry(const Shape& shape, const Task& task, Path& path, const Entries& entries, Leaving leaving, Visit visit) {
  const uint16_t* stream = task.stream;
  for (size_t leaf = task.first; leaf < task.end; ++leaf) {
    if (leaf % kLeavesBetweenPolls == 0) poll();
    const size_t from = first_change(shape, stream, path, leaf == task.first);
    leaving(from);
    descend(shape, stream, path, from);
    for (size_t entry = first_entry(entries, leaf), end = first_entry(entries, leaf + 1); entry < end; ++entry)
      if (entries.actions[entry] != kNoAction) visit(entry, shape.steps + entries.actions[entry] * shape.depth);
  }
}

template <size_t kColumns, size_t kTail>
struct Expect {
  static void walk(const Shape& shape, const Task& task, Path& path, double* tensor, const Entries& entries, double* result) {
    auto fill = [&](size_t j, Row row, const double* in, double* out) { mix(shape.levels[j], row, in, kColumns, out); };
    each_entry(shape, task, path, entries, [](size_t) {}, [&](size_t entry, const Step* steps) {
      sum_tail<kColumns, kTail>(shape, path, steps, demand(shape, path, tensor, kColumns, steps, fill), result + entry * kColumns);
    });
  }
};

template <size_t kColumns, size_t kTail>
struct Spread {
  static void walk(const Shape& shape, const Task& task, Path& path, double* tensor, const Entries& entries, const double* weights, bool last) {
    auto fill = [&](size_t j, Row row, double* above, double* sums) {
      const Level& level = shape.levels[j];
      path.gathered[level.first_lane + path.gathering[j]++] = {above, sums, row};
      for (size_t i = 0; i < level.rest * kColumns; ++i) sums[i] = 0;
    };
    auto pass_up = [&](size_t from) {
      for (size_t j = shape.depth - kTail; j-- > from; path.gathering[j] = 0) {
        const Level& level = shape.levels[j];
        const Gathered* gathered = path.gathered + level.first_lane;
        for (size_t i = 0; i < path.gathering[j]; ++i) unmix(level, gathered[i].row, gathered[i].above, kColumns, gathered[i].sums);
      }
    };
    each_entry(shape, task, path, entries, pass_up, [&](size_t entry, const Step* steps) {
      const double* own = weights + entry * kColumns;
      bool any = false;
      for (size_t c = 0; c < kColumns; ++c) any |= own[c] != 0;
      if (any) spread_tail<kColumns, kTail>(shape, path, steps, own, demand(shape, path, tensor, kColumns, steps, fill));
    });
    if (last) pass_up(0), path.begun = false;
  }
};

template <template <size_t, size_t> class Walk, size_t kColumns>
auto with_tail(size_t tail) {
  static_assert(kLongestTail == 3);
  return tail == 0 ? Walk<kColumns, 0>::walk : tail == 1 ? Walk<kColumns, 1>::walk : tail == 2 ? Walk<kColumns, 2>::walk : Walk<kColumns, 3>::walk;
}

template <template <size_t, size_t> class Walk>
auto with_sizes(size_t columns, size_t tail) {
  return columns == 1 ? with_tail<Walk, 1>(tail) : columns == 2 ? with_tail<Walk, 2>(tail) : columns == 4 ? with_tail<Walk, 4>(tail) : with_tail<Walk, 8>(tail);
}

void expect(const Shape& shape, const Task& task, Path& path, double* tensor, size_t columns, const Entries& entries, double* result) {
  with_sizes<Expect>(columns, shape.tail)(shape, task, path, tensor, entries, result);
}

void spread(const Shape& shape, const Task& task, Path& path, double* tensor, size_t columns, const Entries& entries, const double* weights, bool last) {
  with_sizes<Spread>(columns, shape.tail)(shape, task, path, tensor, entries, weights, last);
}

// An axis of two values whose slices are too short for a vector. The compiler takes several of them together.
template <size_t kRest>
void apply_to_short(const double* m, double* x, size_t size) {
  const double p = m[0], q = m[1], r = m[2], s = m[3];
  for (size_t at = 0; at < size / (2 * kRest); ++at)
    for (size_t i = 0; i < kRest; ++i) {
      const double a = x[2 * kRest * at + i], b = x[2 * kRest * at + kRest + i];
      x[2 * kRest * at + i] = p * a + q * b, x[2 * kRest * at + kRest + i] = r * a + s * b;
    }
}

void apply(const Noise& noise, double* tensor, size_t size) {
  const size_t arity = noise.arity, rest = noise.rest;
  const double* m = noise.matrix;
  if (const double* n = noise.outer) {
    const Pack p = all(m[0]), q = all(m[1]), r = all(m[2]), s = all(m[3]), t = all(n[0]), u = all(n[1]), v = all(n[2]), w = all(n[3]);
    for (double* corner = tensor; corner < tensor + size; corner += 4 * rest)
      for (double* x = corner; x < corner + rest; x += kPack) {
        const Pack a = load(x), b = load(x + rest), c = load(x + 2 * rest), d = load(x + 3 * rest);
        const Pack e = p * a + q * b, f = r * a + s * b, g = p * c + q * d, h = r * c + s * d;
        store(x, t * e + u * g), store(x + rest, t * f + u * h), store(x + 2 * rest, v * e + w * g), store(x + 3 * rest, v * f + w * h);
      }
    return;
  }
  if (arity == 2 && rest <= 2) return (rest == 1 ? apply_to_short<1> : apply_to_short<2>)(m, tensor, size);
  if (arity == 2) {
    const double p = m[0], q = m[1], r = m[2], s = m[3];
    for (double* x = tensor; x < tensor + size; x += 2 * rest) {
      size_t i = 0;
      for (; i + kPack <= rest; i += kPack) {
        const Pack a = load(x + i), b = load(x + rest + i);
        store(x + i, all(p) * a + all(q) * b), store(x + rest + i, all(r) * a + all(s) * b);
      }
      for (; i < rest; ++i) {
        const double a = x[i], b = x[rest + i];
        x[i] = p * a + q * b, x[rest + i] = r * a + s * b;
      }
    }
    return;
  }
  double in[kWidestNoise];
  for (double* x = tensor; x < tensor + size; x += arity * rest)
    for (size_t i = 0; i < rest; ++i) {
      for (size_t v = 0; v < arity; ++v) in[v] = x[v * rest + i];
      for (size_t k = 0; k < arity; ++k) {
        double sum = 0;
        for (size_t v = 0; v < arity; ++v) sum += m[k * arity + v] * in[v];
        x[k * rest + i] = sum;
      }
    }
}

}  // namespace

#ifdef FMSE_AVX2
const Functions kAvx2{best, expect, spread, look_up, apply};
#else
const Functions kPortable{best, expect, spread, look_up, apply};
#endif

}  // namespace fmse::walks
