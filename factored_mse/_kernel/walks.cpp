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
inline void fetch(const double* soon) { _mm_prefetch(reinterpret_cast<const char*>(soon), _MM_HINT_T0); }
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
inline void fetch(const double*) {}
inline double greatest(Pack p) { return greater(greater(p.a, p.b), greater(p.c, p.d)); }
#endif

constexpr size_t kLeavesBetweenPolls = 1 << 10, kLongSlice = 1 << 16, kAhead = 24;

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
inline void unmix(const Level& level, Row row, double* in, const double* out) {
  if (level.rest >= kLongSlice) poll();
  for (size_t k = row.first; k < row.first + row.terms; ++k) {
    double* slice = in + level.values[k] * level.rest;
    const double* weight = level.weights + k * level.contexts;
    size_t i = 0;
    if (!level.context)
      for (; i + kPack <= level.rest; i += kPack) store(slice + i, load(slice + i) + all(*weight) * load(out + i));
    for (; i < level.rest; ++i) slice[i] += weight[level.context ? level.context[i] : 0] * out[i];
  }
}

// Reads the next leaf, and returns the first level whose node is new. A path outlives its task, and keeps what it can.
inline size_t first_change(const Shape& shape, const uint16_t*& stream, const Path& path, bool first_leaf) {
  size_t from = *stream++;
  while (first_leaf && path.nodes && from < shape.depth && *stream == path.classes[from]) ++from, ++stream;
  return from;
}

inline void descend(const Shape& shape, const uint16_t*& stream, Path& path, size_t from) {
  for (size_t j = from; j < shape.depth; ++j) path.classes[j] = *stream++, path.node[j] = ++path.nodes;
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
    for (size_t i = 0; i < size; ++i) store(out + i * shape.width + a, of(p[i], q[i], r[i], s[i]));
  }
}

// The actions come in chunks of kPacks vectors, whose sums stay in registers.
template <size_t kPacks>
inline void contract_wide(const Level& level, size_t number, size_t width, const double* in, double* out) {
  const size_t first = level.wide_first[number], terms = level.wide_first[number + 1] - first, size = level.rest * width;
  const uint32_t* values = level.wide_values + first;
  const double* weights = level.wide_weights + first * width;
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

template <size_t kPacks>
inline double greatest_q(const double* rewards, double discount, const double* expected, size_t width) {
  Pack top = load(rewards) + all(discount) * load(expected);
  for (size_t a = 0; a < width; a += kPacks * kPack) {
    Pack q[kPacks];
    for (size_t i = 0; i < kPacks; ++i) q[i] = load(rewards + a + i * kPack) + all(discount) * load(expected + a + i * kPack);
    for (size_t step = 1; step < kPacks; step *= 2)
      for (size_t i = 0; i + step < kPacks; i += 2 * step) q[i] = greater(q[i], q[i + step]);
    top = a ? greater(top, q[0]) : q[0];
  }
  return greatest(top);
}

template <size_t kPacks, bool kOneChunk>
void best_of(const Shape& shape, const Task& task, Path& path, double* tensor, double* maxima, int32_t* chosen, double tolerance) {
  const size_t depth = shape.depth, wide = shape.first_wide, width = kOneChunk ? kPacks * kPack : shape.width, count = task.count;
  const Level* levels = shape.levels;  // one more than the depth: that of the widened tensor
  double *const scratch = path.scratch, *const widened = scratch + levels[depth].buffer;
  const double *const expected = wide < depth ? scratch + levels[depth - 1].buffer : widened, discount = shape.discount;
  auto above = [&](size_t j) { return j ? path.slots + levels[j - 1].first_lane : &tensor; };
  const uint16_t* stream = task.stream;
  const uint32_t *const blocks = task.blocks, *const kinds = task.kinds;
  for (size_t i = 0, leaves = 1; i < count; ++leaves) {
    if (leaves % kLeavesBetweenPolls == 0) poll();
    size_t j = first_change(shape, stream, path, i == 0);
    if (j < wide || !path.nodes) {
      for (; j < wide; ++j) contract(levels[j], path.classes[j] = *stream++, above(j), path);
      widen(shape, above(wide), levels[depth].rest, widened);
      path.nodes = 1;
    }
    for (const double* in = j == wide ? widened : scratch + levels[j - 1].buffer; j < depth; in = scratch + levels[j++].buffer)
      contract_wide<kPacks>(levels[j], path.classes[j] = *stream++, width, in, scratch + levels[j].buffer);
    uint32_t kind = UINT32_MAX;
    double most = 0;
    int32_t action = 0;
    do {
      if (const uint32_t own = kinds ? kinds[i] : 0; own != kind) {
        const double* rewards = shape.rewards + size_t(kind = own) * width;
        most = greatest_q<kPacks>(rewards, discount, expected, width);
        if (chosen)
          for (size_t a = shape.actions; a-- > 0;) action = rewards[a] + discount * expected[a] >= most - tolerance ? int32_t(a) : action;
      }
      if (chosen) chosen[blocks[i] & ~kNewLeaf] = action;
      else maxima[blocks[i] & ~kNewLeaf] = most, fetch(maxima + (blocks[i + kAhead < count ? i + kAhead : i] & ~kNewLeaf));
    } while (++i < count && !(blocks[i] & kNewLeaf));
  }
}

void best(const Shape& shape, const Task& task, Path& path, double* tensor, double* maxima, int32_t* chosen, double tolerance) {
  static constexpr decltype(&best) kWithOneChunk[] = {best_of<1, true>, best_of<2, true>, best_of<3, true>, best_of<4, true>,
                                                      best_of<5, true>, best_of<6, true>, best_of<7, true>, best_of<8, true>};
  static constexpr decltype(&best) kWithSeveral[] = {best_of<5, false>, best_of<6, false>, best_of<7, false>, best_of<8, false>};
  const auto walk = shape.width == shape.packs * kPack ? kWithOneChunk[shape.packs - 1] : kWithSeveral[shape.packs - 5];
  walk(shape, task, path, tensor, maxima, chosen, tolerance);
}

// A policy needs few lanes of each node, so these are found on demand. `fill(level, row, in, out)` makes a new one.
template <class Fill>
inline double* demand(const Shape& shape, Path& path, double* tensor, size_t columns, uint32_t action, Fill fill) {
  uint32_t lanes[kMostLevels], lane = shape.lane[action];
  size_t j = shape.depth;
  for (; j > 0 && path.stamps[shape.levels[j - 1].first_lane + lane] != path.node[j - 1]; --j)
    lane = shape.levels[j - 1].parent[lanes[j - 1] = lane];
  double* sums = j ? path.slots[shape.levels[j - 1].first_lane + lane] : tensor;
  for (; j < shape.depth; ++j) {
    const Level& level = shape.levels[j];
    const Row row = level.rows[path.classes[j] * level.tables + level.table[lanes[j]]];
    if (row.terms) {
      double* out = path.scratch + (level.buffer + lanes[j] * level.rest) * columns;
      fill(level, row, sums, out);
      sums = out;
    } else {
      sums += row.first * level.rest * columns;
    }
    path.slots[level.first_lane + lanes[j]] = sums, path.stamps[level.first_lane + lanes[j]] = path.node[j];
  }
  return sums;
}

void expect(const Shape& shape, const Task& task, Path& path, double* tensor, size_t columns, const Rule& rule, double* result) {
  auto fill = [&](const Level& level, Row row, const double* in, double* out) { mix(level, row, in, columns, out); };
  const uint16_t* stream = task.stream;
  for (size_t i = 0; i < task.count; ++i) {
    if ((i + 1) % kLeavesBetweenPolls == 0) poll();
    if (task.blocks[i] & kNewLeaf) descend(shape, stream, path, first_change(shape, stream, path, i == 0));
    const size_t block = task.blocks[i] & ~kNewLeaf;
    double* out = result + block * columns;
    for (size_t c = 0; c < columns; ++c) out[c] = 0;
    for (size_t at = block * rule.width; at < (block + 1) * rule.width; ++at)
      if (const double chance = rule.probabilities ? rule.probabilities[at] : 1) {
        const double* expected = demand(shape, path, tensor, columns, uint32_t(rule.actions[at]), fill);
        for (size_t c = 0; c < columns; ++c) out[c] += chance * expected[c];
      }
  }
}

// Passes up the weight that the nodes from this level down have gathered.
inline void leave(const Shape& shape, Path& path, double* tensor, size_t from, const bool* gathered) {
  for (size_t j = shape.depth; j-- > from;) {
    const Level& level = shape.levels[j];
    for (size_t lane = 0; gathered[j] && lane < level.lanes; ++lane) {
      if (path.stamps[level.first_lane + lane] != path.node[j]) continue;
      double* in = j ? path.slots[shape.levels[j - 1].first_lane + level.parent[lane]] : tensor;
      unmix(level, level.rows[path.classes[j] * level.tables + level.table[lane]], in, path.slots[level.first_lane + lane]);
    }
  }
}

void spread(const Shape& shape, const Task& task, Path& path, double* tensor, const Rule& rule, const double* weights) {
  bool gathered[kMostLevels] = {};
  auto fill = [&](const Level& level, Row, const double*, double* out) {
    gathered[&level - shape.levels] = true;
    for (size_t i = 0; i < level.rest; ++i) out[i] = 0;
  };
  const uint16_t* stream = task.stream;
  for (size_t i = 0; i < task.count; ++i) {
    if ((i + 1) % kLeavesBetweenPolls == 0) poll();
    if (task.blocks[i] & kNewLeaf) {
      const size_t from = *stream++;
      leave(shape, path, tensor, from, gathered);
      for (size_t j = from; j < shape.depth; ++j) gathered[j] = false;
      descend(shape, stream, path, from);
    }
    const size_t block = task.blocks[i] & ~kNewLeaf;
    for (size_t at = block * rule.width; at < (block + 1) * rule.width; ++at)
      if (const double weight = weights[block] * (rule.probabilities ? rule.probabilities[at] : 1))
        *demand(shape, path, tensor, 1, uint32_t(rule.actions[at]), fill) += weight;
  }
  leave(shape, path, tensor, 0, gathered);
}

void apply(const Noise& noise, double* tensor, size_t size) {
  const size_t arity = noise.arity, rest = noise.rest;
  const double* m = noise.matrix;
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
const Functions kAvx2{best, expect, spread, apply};
#else
const Functions kPortable{best, expect, spread, apply};
#endif

}  // namespace fmse::walks
