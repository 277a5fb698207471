// Between diagrams and dense arrays, and telling the rows of an array apart.
#pragma once

#include "manager.hpp"

namespace fmse {

// Along one axis of an array, a variable takes these values.
struct Column {
  Word variable, axis;
  const int32_t* values;
};

// f at each point of a row-major array. Every variable that f tests needs a column.
Vec<double> tabulate(Manager& manager, Id f, const std::vector<size_t>& shape, const std::vector<Column>& columns);

// One axis of a tensor: the distance between its values, and the states that have each. No two share a state.
struct Selector {
  size_t stride;
  std::vector<Id> states;
};

// The inverse, where the axes are best given from the top down. It is arbitrary where some axis has no value.
Id from_tensor(Manager& manager, const std::vector<Selector>& axes, const double* values);

// 1 where these variables' values occur in a set, and every other variable has its first value.
Id project(Manager& manager, Id set, const std::vector<Word>& variables);

// Numbers the rows by first occurrence, equal ones alike, and appends the index of each first one to `firsts`.
Vec<int32_t> number_rows(const Word* rows, size_t count, size_t width, Vec<int32_t>& firsts);

// Among the sums keys[i] + more[i] of random numbers: how many are distinct, how many occur once, and how many twice.
void count_sums(const uint64_t* keys, const uint64_t* more, size_t count, Vec<uint64_t>& scratch, int64_t* counts);

}  // namespace fmse
