// Products with matrices of 0s and 1s. A row is `words` 64-bit words, and bit i of word w is column 64 w + i.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fmse {

struct BitRows {
  const uint64_t* bits;
  size_t rows, words;

  const uint64_t* row(size_t number) const { return bits + number * words; }
};

// out = a b'
void overlaps(BitRows a, BitRows b, double* out, size_t threads);
// out = a x, for a vector, and for a matrix whose width is a multiple of kBitPanel.
void totals(BitRows a, const double* x, double* out, size_t threads);
constexpr size_t kBitPanel = 64;
void totals(BitRows a, const float* x, size_t width, float* out, size_t threads);
// out = a' x
void combinations(BitRows a, const double* x, size_t width, double* out, size_t threads);

}  // namespace fmse
