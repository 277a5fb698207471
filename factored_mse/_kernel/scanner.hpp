// The inner loop of the SPUDD reader: splits bytes into tokens, and builds diagrams as it goes.
// Sections, checks on the model and the wording of errors belong to the caller.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "manager.hpp"

namespace fmse {

// `kind` says what was expected at byte `offset`; `variable` is the one concerned, or -1.
struct ScanError {
  std::string kind;
  size_t offset;
  std::string found;
  int variable = -1;
};

class Scanner {
 public:
  using Variable = std::pair<std::string, std::vector<std::string>>;

  // `text` must outlive the scanner, and be followed by a NUL byte.
  Scanner(std::string_view text, size_t max_nesting) : text_(text), at_(text.data()), max_nesting_(max_nesting) {}
  Scanner(const Scanner&) = delete;

  // The next token, or an empty one at the end. A bracket is a token; a quoted name keeps its quotes.
  std::string_view peek();
  std::string_view take();
  // Where the next token starts.
  size_t offset();
  // Passes over balanced brackets up to `keyword`, and takes it.
  void skip_to(std::string_view keyword);
  void seek(size_t offset) { at_ = text_.data() + std::min(offset, text_.size()); }
  // Where the first bracket without a partner is, if there is one.
  std::optional<size_t> unbalanced();

  void declare(std::shared_ptr<Manager> manager, std::vector<Variable> variables, bool boolean);
  void define(const std::string& name, const Add& diagram);
  // Makes it an error of kind "observation" to use this name in a diagram.
  void define_observation(const std::string& name);
  // Reads one diagram. A vector is a distribution over `vector_variable`, or an error if that is -1.
  Id diagram(int vector_variable);

  std::shared_ptr<Manager> manager;
  size_t missing_branches = 0, first_missing_branch = 0;

 private:
  // Everything that one spelling can mean.
  struct Symbol {
    int variable = -1;                  // as the head of a split
    int same = -1, next = -1, value = 0;  // as SAMEx, or as "the next value of x is a"
    bool ambiguous = false, observation = false, is_number = false;
    double number = 0;
    std::optional<Add> diagram;
  };

  void skip_blanks();
  bool accept(char bracket);
  void expect(char bracket, const char* kind, int variable = -1);
  [[noreturn]] void fail(const char* kind, std::string_view found, int variable = -1) const;
  Symbol& symbol(std::string_view name);
  Id parse(size_t depth);
  Id bracketed(size_t depth);
  Id operation(size_t depth);
  Id split(int variable, size_t depth);
  Id numbers(const Symbol& first, std::string_view token);
  Id named(const Symbol& symbol, std::string_view token);
  Id indicator(Word variable, Word value);

  std::string_view text_;
  const char* at_;
  size_t max_nesting_;
  bool boolean_ = false;
  int vector_variable_ = -1;
  std::vector<Variable> variables_;
  std::vector<std::unordered_map<std::string_view, Word>> values_;
  std::vector<std::unique_ptr<std::pair<std::string, Symbol>>> symbols_;
  std::optional<Index> symbol_index_;
};

}  // namespace fmse
