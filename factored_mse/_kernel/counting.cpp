#include "counting.hpp"

#include <cmath>

namespace fmse {
namespace {

// fraction * 2^exponent: a double's precision, with no limit on its range.
struct Scaled {
  Scaled(double value = 0, int shift = 0) {
    fraction = std::frexp(value, &exponent);
    exponent += shift;
  }
  double rounded() const { return std::ldexp(fraction, exponent); }

  double fraction;
  int exponent;
};

Scaled operator*(Scaled x, Scaled y) { return {x.fraction * y.fraction, x.exponent + y.exponent}; }
Scaled operator/(Scaled x, Scaled y) { return {x.fraction / y.fraction, x.exponent - y.exponent}; }
Scaled operator+(Scaled x, Scaled y) {
  if (x.fraction == 0 || y.fraction == 0) return x.fraction == 0 ? y : x;
  if (x.exponent < y.exponent) std::swap(x, y);
  return {x.fraction + std::ldexp(y.fraction, y.exponent - x.exponent), x.exponent};
}

class Sums {
 public:
  // Over the variables above `bottom`.
  Sums(Manager& manager, Level bottom)
      : manager_(manager), nodes_(manager.nodes), assignments_(bottom + 1, Scaled(1)), known_(manager.budget),
        sums_(manager.budget, 1) {
    for (Level level = bottom; level-- > 0;) assignments_[level] = assignments_[level + 1] * Scaled(nodes_.arity(level));
  }

  // The sum of f over the variables from `level` down, which include all that it tests.
  Scaled from(Level level, Id f) {
    if (f == kZero) return {};
    if (is_leaf(f)) return Scaled(manager_.value(f)) * assignments_[level];
    return of_node(f) * assignments_between(level, nodes_.level(f));
  }

 private:
  Scaled of_node(Id f) {
    if (Word at = known_.find({f})) return sums_[at];
    manager_.pulse.beat();
    Level level = nodes_.level(f);
    Scaled sum;
    for (Word v = 0, end; v < nodes_.arity(level); v = end) {
      end = nodes_.run_end(f, level, v);
      sum = sum + from(level + 1, nodes_.child(f, v)) * Scaled(end - v);
    }
    sums_.push(sum);
    known_.insert({f}, Word(sums_.size() - 1));
    return sum;
  }

  // A quotient is rounded, so a number small enough to be exact is multiplied out.
  Scaled assignments_between(Level top, Level end) const {
    if (assignments_[top].exponent - assignments_[end].exponent > 54) return assignments_[top] / assignments_[end];
    double product = 1;
    for (Level level = top; level < end; ++level) product *= nodes_.arity(level);
    return product;
  }

  Manager& manager_;
  const Nodes& nodes_;
  std::vector<Scaled> assignments_;  // to the variables from each level down
  Memo known_;
  Vec<Scaled> sums_;
};

// The value of f's top variable within whose share of f's sum the uniform number falls.
Word drawn_value(const Nodes& nodes, Sums& sums, Id f, double uniform) {
  Level level = nodes.level(f);
  Scaled whole = sums.from(level, f);
  Word chosen = 0;
  for (Word v = 0; v < nodes.arity(level) && uniform >= 0; ++v) {
    double share = (sums.from(level + 1, nodes.child(f, v)) / whole).rounded();
    if (share > 0) chosen = v;
    uniform -= share;
  }
  return chosen;
}

}  // namespace

double total(Manager& manager, Id f) {
  manager.require_current(f);
  return Sums(manager, manager.nodes.first_next()).from(1, f).rounded();
}

double ratio_of_totals(Manager& manager, Id f, Id g) {
  const Nodes& nodes = manager.nodes;
  Sums sums(manager, nodes.mask(f) | nodes.mask(g) ? Level(nodes.arities().size()) : nodes.first_next());
  Level top = std::min({nodes.level(f), nodes.level(g), nodes.first_next()});
  Scaled whole = sums.from(top, g);
  if (whole.fraction == 0) throw NotFinite{};
  return (sums.from(top, f) / whole).rounded();
}

Vec<int32_t> draw_states(Manager& manager, Id weight, const double* uniforms, size_t count) {
  manager.require_current(weight);
  const Nodes& nodes = manager.nodes;
  size_t n = manager.state_variables();
  Sums sums(manager, nodes.first_next());
  Vec<int32_t> states(manager.budget, count * n);
  for (size_t row = 0; row < count; ++row) {
    manager.pulse.beat(n);
    Id f = weight;
    for (Level level = 1; level <= n; ++level) {
      size_t at = row * n + manager.variable_at(level);
      Word arity = nodes.arity(level);
      Word value = nodes.level(f) == level ? drawn_value(nodes, sums, f, uniforms[at])
                                           : std::min(Word(uniforms[at] * arity), arity - 1);
      states[at] = int32_t(value);
      f = nodes.cofactor(f, level, value);
    }
  }
  return states;
}

}  // namespace fmse
