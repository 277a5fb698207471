// Sums of a diagram over all states, and draws in proportion to it.
//
// 2,000 variables have far more states than a double can count, and one state's share of them is far too small
// for one. So sums carry an exponent of their own, and only a final result is rounded to a double's range.
#pragma once

#include "manager.hpp"

namespace fmse {

// The sum of a function of the current variables. Whole numbers add up exactly as far as 2^53.
double total(Manager& manager, Id f);
// The sum of f over the sum of g, which must not be 0.
double ratio_of_totals(Manager& manager, Id f, Id g);
// Draws states in proportion to `weight`: each row of `uniforms` gives one state, a row of the result.
Vec<int32_t> draw_states(Manager& manager, Id weight, const double* uniforms, size_t count);

}  // namespace fmse
