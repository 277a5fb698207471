#include "bit_rows.hpp"

#include <bitset>

#include "widest.hpp"
#include "workers.hpp"

namespace fmse {
namespace {

constexpr size_t kRowsInATask = 32;

inline size_t ones(uint64_t word) { return std::bitset<64>(word).count(); }

template <class Visit>
inline void each_one(const uint64_t* row, size_t first, size_t end, Visit visit) {
  for (size_t w = first; w < end; ++w)
    for (uint64_t word = row[w]; word; word &= word - 1) visit(64 * w + ones(~word & (word - 1)));
}

template <class Work>
void by_rows(size_t rows, size_t threads, Work work) {
  run_tasks(threads, (rows + kRowsInATask - 1) / kRowsInATask, [&](size_t, size_t task) { work(task * kRowsInATask, std::min(rows, (task + 1) * kRowsInATask)); });
}

FMSE_WIDEST void overlaps_of(BitRows a, size_t first, size_t end, BitRows b, double* out) {
  for (size_t j = 0; j < b.rows; ++j)
    for (size_t i = first; i < end; i += 4) {
      const uint64_t *other = b.row(j), *rows[4];
      size_t counts[4] = {};
      for (size_t k = 0; k < 4; ++k) rows[k] = a.row(std::min(i + k, end - 1));
      for (size_t w = 0; w < a.words; ++w)
        for (size_t k = 0; k < 4; ++k) counts[k] += ones(rows[k][w] & other[w]);
      for (size_t k = 0; k < 4 && i + k < end; ++k) out[(i + k) * b.rows + j] = double(counts[k]);
    }
}

FMSE_WIDEST void vector_totals(BitRows a, size_t first, size_t end, const double* x, double* out) {
  for (size_t i = first; i < end; ++i) {
    double sum = 0;
    each_one(a.row(i), 0, a.words, [&](size_t column) { sum += x[column]; });
    out[i] = sum;
  }
}

// A block of x stays in the cache while all the rows pass over it.
FMSE_WIDEST void panel_totals(BitRows a, size_t first, size_t end, const float* x, size_t width, float* out) {
  constexpr size_t kWords = 16;
  for (size_t i = first; i < end; ++i) std::fill_n(out + i * width, kBitPanel, 0.f);
  for (size_t w = 0; w < a.words; w += kWords)
    for (size_t i = first; i < end; ++i) {
      float sums[kBitPanel] = {};
      each_one(a.row(i), w, std::min(a.words, w + kWords), [&](size_t column) {
        for (size_t k = 0; k < kBitPanel; ++k) sums[k] += x[column * width + k];
      });
      for (size_t k = 0; k < kBitPanel; ++k) out[i * width + k] += sums[k];
    }
}

FMSE_WIDEST void combinations_of(BitRows a, size_t first, size_t end, const double* x, size_t width, double* out) {
  std::fill(out + 64 * first * width, out + 64 * end * width, 0.0);
  for (size_t i = 0; i < a.rows; ++i)
    each_one(a.row(i), first, end, [&](size_t column) {
      for (size_t k = 0; k < width; ++k) out[column * width + k] += x[i * width + k];
    });
}

}  // namespace

void overlaps(BitRows a, BitRows b, double* out, size_t threads) {
  by_rows(a.rows, threads, [&](size_t first, size_t end) { overlaps_of(a, first, end, b, out); });
}

void totals(BitRows a, const double* x, double* out, size_t threads) {
  by_rows(a.rows, threads, [&](size_t first, size_t end) { vector_totals(a, first, end, x, out); });
}

void totals(BitRows a, const float* x, size_t width, float* out, size_t threads) {
  constexpr size_t kRows = 256;
  const size_t blocks = (a.rows + kRows - 1) / kRows;
  run_tasks(threads, blocks * (width / kBitPanel), [&](size_t, size_t task) {
    const size_t first = task % blocks * kRows, column = task / blocks * kBitPanel;
    panel_totals(a, first, std::min(a.rows, first + kRows), x + column, width, out + column);
  });
}

void combinations(BitRows a, const double* x, size_t width, double* out, size_t threads) {
  by_rows(a.words, threads, [&](size_t first, size_t end) { combinations_of(a, first, end, x, width, out); });
}

}  // namespace fmse
