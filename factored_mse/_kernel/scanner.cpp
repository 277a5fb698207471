#include "scanner.hpp"

#include <array>
#include <cmath>
#include <locale>
#include <sstream>

namespace fmse {
namespace {

enum Class : uint8_t { kName, kBlank, kBracket, kSlash, kEnd };

constexpr std::array<Class, 256> kClasses = [] {
  std::array<Class, 256> classes{};
  for (char c : {' ', '\t', '\r', '\n', '\f', '\v', ','}) classes[uint8_t(c)] = kBlank;
  for (char c : {'(', ')', '[', ']'}) classes[uint8_t(c)] = kBracket;
  classes['/'] = kSlash;
  classes[0] = kEnd;
  return classes;
}();

Class class_of(char c) { return kClasses[uint8_t(c)]; }
bool ends_line(char c) { return c == '\n' || c == '\r' || c == 0; }

bool read_number(const std::string& token, double& number) {
  if (token.empty() || token.find_first_not_of("0123456789+-.eE") != std::string::npos) return false;
  thread_local std::istringstream stream = [] {
    std::istringstream plain;
    plain.imbue(std::locale::classic());
    return plain;
  }();
  stream.clear();
  stream.str(token);
  if (stream >> number) return stream.eof();
  // Some standard libraries also fail on a number that is only too small for a normal double.
  size_t e = token.find_first_of("eE");
  double mantissa;
  return e != std::string::npos && e + 2 < token.size() && token[e + 1] == '-' &&
         token.find_first_not_of("0123456789", e + 2) == std::string::npos && std::abs(number) < 1e-300 &&
         read_number(token.substr(0, e), mantissa);
}

}  // namespace

void Scanner::skip_blanks() {
  const char *at = at_, *end = text_.data() + text_.size();
  for (;;) {
    while (class_of(*at) == kBlank) {
      ++at;
      while (end - at >= 8 && std::memcmp(at, "        ", 8) == 0) at += 8;  // large files are mostly indentation
    }
    if (at[0] != '/' || at[1] != '/') break;
    while (!ends_line(*at)) ++at;
  }
  at_ = at;
}

std::string_view Scanner::peek() {
  skip_blanks();
  const char* end = at_;
  if (class_of(*end) == kBracket) {
    ++end;
  } else if (*end == '"') {
    for (++end; *end != '"' && !ends_line(*end);) ++end;
    end += *end == '"';
  } else {
    while (class_of(*end) == kName || (*end == '/' && end[1] != '/')) ++end;
  }
  return {at_, size_t(end - at_)};
}

std::string_view Scanner::take() {
  std::string_view token = peek();
  at_ += token.size();
  return token;
}

size_t Scanner::offset() {
  skip_blanks();
  return size_t(at_ - text_.data());
}

bool Scanner::accept(char bracket) {
  skip_blanks();
  if (*at_ != bracket) return false;
  ++at_;
  return true;
}

void Scanner::expect(char bracket, const char* kind, int variable) {
  if (!accept(bracket)) fail(kind, peek(), variable);
}

void Scanner::fail(const char* kind, std::string_view found, int variable) const {
  throw ScanError{kind, size_t(found.data() - text_.data()), std::string(found), variable};
}

void Scanner::skip_to(std::string_view keyword) {
  Pulse pulse;
  for (size_t depth = 0;; pulse.beat()) {
    std::string_view token = take();
    if (token == keyword && depth == 0) return;
    if (token.empty() || token == keyword || (depth == 0 && token == "endaction")) fail(depth ? "close" : "end", token);
    if (token[0] == '(' || token[0] == '[') ++depth;
    if ((token[0] == ')' || token[0] == ']') && depth-- == 0) fail("end", token);
  }
}

std::optional<size_t> Scanner::unbalanced() {
  Pulse pulse;
  std::vector<size_t> open;
  seek(0);
  for (std::string_view token; !(token = take()).empty() && open.size() <= 2 * max_nesting_; pulse.beat()) {
    size_t at = size_t(token.data() - text_.data());
    if (token[0] == '(' || token[0] == '[') open.push_back(at);
    if (token[0] != ')' && token[0] != ']') continue;
    if (open.empty() || (text_[open.back()] == '(') != (token[0] == ')')) return at;
    open.pop_back();
  }
  return open.empty() ? std::nullopt : std::optional(open.back());
}

Scanner::Symbol& Scanner::symbol(std::string_view name) {
  uint64_t wide = 0;
  for (char c : name) wide = wide * 257 + uint8_t(c);
  Word hash = Word(stir(stir(1, wide), 0));
  Word at = symbol_index_->find(hash, [&](Word other) { return symbols_[other - 1]->first == name; });
  if (!at) {
    auto& added = *symbols_.emplace_back(std::make_unique<std::pair<std::string, Symbol>>());
    added.first = name;
    added.second.is_number = read_number(added.first, added.second.number);
    symbol_index_->insert(hash, at = Word(symbols_.size()));
  }
  return symbols_[at - 1]->second;
}

void Scanner::declare(std::shared_ptr<Manager> owner, std::vector<Variable> variables, bool boolean) {
  manager = std::move(owner);
  variables_ = std::move(variables);
  boolean_ = boolean;
  symbol_index_.emplace(manager->budget);
  int n = int(variables_.size());
  values_.resize(size_t(n));
  auto built_in = [&](const std::string& name) -> Symbol& {
    Symbol& entry = symbol(name);
    entry.ambiguous = entry.same >= 0 || entry.next >= 0;
    return entry;
  };
  for (int x = 0; x < n; ++x) {
    const auto& [name, values] = variables_[x];
    symbol(name).variable = x;
    symbol(name + "'").variable = n + x;
    built_in("SAME" + name).same = x;
    for (Word v = 0; v < values.size(); ++v) {
      manager->pulse.beat();
      values_[x][values[v]] = v;
      Symbol& entry = built_in(name + values[v]);
      entry.next = x;
      entry.value = int(v);
    }
  }
}

void Scanner::define(const std::string& name, const Add& diagram) { symbol(name).diagram.emplace(diagram); }
void Scanner::define_observation(const std::string& name) { symbol(name).observation = true; }

Id Scanner::diagram(int vector_variable) {
  vector_variable_ = vector_variable;
  size_t start = offset();
  try {
    return parse(0);
  } catch (const NotFinite&) {
    fail("finite", text_.substr(start, 1));
  }
}

Id Scanner::parse(size_t depth) {
  if (depth >= max_nesting_) fail("nesting", peek());
  manager->pulse.beat();
  constexpr size_t kStride = 64;  // the stack is provided for this many levels at a time
  if (depth % kStride) return bracketed(depth);
  return with_stack(kStride * kStackPerLevel + manager->stack_needed(), [&] { return bracketed(depth); });
}

Id Scanner::bracketed(size_t depth) {
  if (accept('[')) return operation(depth);
  expect('(', "diagram");
  std::string_view token = take();
  if (token.empty() || class_of(token[0]) == kBracket) fail("head", token);
  const Symbol& head = symbol(token);
  skip_blanks();
  bool has_children = *at_ == '(' || *at_ == '[';
  if (has_children && head.variable >= 0) return split(head.variable, depth);
  if (head.is_number) return numbers(head, token);
  if (has_children && !head.diagram && head.same < 0 && head.next < 0) fail(head.observation ? "observation" : "variable", token);
  Id result = named(head, token);
  expect(')', "close");
  return result;
}

Id Scanner::operation(size_t depth) {
  skip_blanks();
  char sign = *at_;
  if (sign != '+' && sign != '*' && sign != '#') fail("operator", peek());
  ++at_;
  if (sign == '#') {
    std::string_view token = take();
    const Symbol& head = symbol(token);
    if (head.variable < 0) fail(head.observation ? "observation" : "variable", token);
    Id weights = parse(depth + 1);
    expect(']', "close operation");
    Id sums = manager->abstract(Operator::kPlus, weights, manager->level_of(Word(head.variable)));
    return manager->apply(Operator::kDivide, weights, sums);
  }
  Id result = parse(depth + 1);
  while (!accept(']')) {
    if (*at_ != '(' && *at_ != '[') fail("close operation", peek());
    result = manager->apply(sign == '+' ? Operator::kPlus : Operator::kTimes, result, parse(depth + 1));
  }
  return result;
}

Id Scanner::split(int variable, size_t depth) {
  size_t x = size_t(variable) % variables_.size(), start = offset();
  const std::vector<std::string>& names = variables_[x].second;
  Word count = Word(names.size()), given = 0;
  Scratch<Id> children(count);
  std::fill_n(children.data(), count, 0);
  if (boolean_) {
    for (; given < 2; ++given) children[given] = parse(depth + 1);
    if (skip_blanks(); *at_ == '(' || *at_ == '[') fail("third child", peek(), variable);
  } else {
    for (; accept('('); ++given) {
      std::string_view token = take();
      Word value = given;
      if (value >= count || names[value] != token) {
        auto found = values_[x].find(token);
        if (found == values_[x].end()) fail("value", token, variable);
        value = found->second;
      }
      if (children[value]) fail("repeated branch", token, variable);
      children[value] = parse(depth + 1);
      expect(')', "close");
    }
  }
  expect(')', boolean_ ? "close" : "branch", variable);
  if (given < count) {
    if (!missing_branches++) first_missing_branch = start;
    std::replace(children.data(), children.data() + count, Id{0}, kZero);
  }
  return manager->branch(manager->level_of(Word(variable)), children.data());
}

Id Scanner::numbers(const Symbol& first, std::string_view first_token) {
  if (accept(')')) return manager->leaf(first.number);
  std::vector<Id> leaves{manager->leaf(first.number)};
  while (!accept(')')) {
    manager->pulse.beat();
    std::string_view token = take();
    const Symbol& next = symbol(token);
    if (!next.is_number) fail("number", token);
    leaves.push_back(manager->leaf(next.number));
  }
  size_t start = size_t(first_token.data() - text_.data());
  if (vector_variable_ < 0) throw ScanError{"no vector", start, std::to_string(leaves.size())};
  Level level = manager->level_of(Word(vector_variable_));
  if (leaves.size() != manager->nodes.arity(level))
    throw ScanError{"vector length", start, std::to_string(leaves.size()), vector_variable_};
  return manager->nodes.make(level, leaves.data());
}

Id Scanner::indicator(Word variable, Word value) { return manager->nodes.indicator(manager->level_of(variable), value); }

Id Scanner::named(const Symbol& name, std::string_view token) {
  Word n = manager->state_variables();
  if (name.diagram) return name.diagram->id;
  if (name.ambiguous) fail("ambiguous", token);
  if (name.next >= 0) return indicator(n + Word(name.next), Word(name.value));
  if (name.same < 0) fail(name.observation ? "observation" : "name", token);
  return manager->nodes.build(manager->level_of(Word(name.same)), [&](Word v) {
    manager->pulse.beat(64);
    return indicator(n + Word(name.same), v);
  });
}

}  // namespace fmse
