// The states of a set that differ from one state in the fewest variables.
#pragma once

#include "manager.hpp"

namespace fmse {

// Among those that keep the state's values where `kept`. Both are by variable. Only nodes that are that near are visited.
Id nearest(Manager& manager, Id set, const std::vector<Word>& state, const std::vector<bool>& kept);

}  // namespace fmse
