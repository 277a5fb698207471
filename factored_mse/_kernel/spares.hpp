// Arrays that one pass has finished with and the next will want, since fresh pages are slow. Threads may share it.
#pragma once

#include <mutex>
#include <vector>

#include "budget.hpp"

namespace fmse {

class Spares {
 public:
  Spares(SharedBudget budget, size_t most) : budget_(std::move(budget)) { kept_.reserve(most); }

  // Numbers as the last borrower of this size and `use` left them, or else zeros.
  class Loan {
   public:
    Loan(const std::shared_ptr<Spares>& spares, size_t size, int use = 0) : spares_(spares), numbers_(spares->take(size, use)), use_(use) {}
    Loan(const Loan&) = delete;
    ~Loan() {
      if (const auto spares = spares_.lock()) spares->give(std::move(numbers_), use_);
    }
    double* data() const { return numbers_.data(); }

   private:
    std::weak_ptr<Spares> spares_;
    Vec<double> numbers_;
    int use_;
  };

  size_t bytes() {
    std::lock_guard lock(mutex_);
    size_t all = 0;
    for (const Kept& kept : kept_) all += kept.numbers.size() * sizeof(double);
    return all;
  }

 private:
  static constexpr size_t kLarge = 1 << 22;
  struct Kept {
    Vec<double> numbers;
    int use;
  };
  bool affordable() const { return budget_->used < budget_->limit / 4 * 3; }

  Vec<double> take(size_t size, int use) {
    size = std::max<size_t>(size, 1);
    {
      std::lock_guard lock(mutex_);
      for (auto kept = kept_.begin(); kept != kept_.end(); ++kept)
        if (kept->numbers.size() == size && kept->use == use) {
          Vec<double> numbers = std::move(kept->numbers);
          return kept_.erase(kept), std::move(numbers);
        }
      if (size >= kLarge || kept_.size() + 1 >= kept_.capacity() || !affordable()) kept_.clear();
    }
    return Vec<double>(budget_, size);
  }

  void give(Vec<double> numbers, int use) {
    std::lock_guard lock(mutex_);
    if (affordable() && kept_.size() < kept_.capacity()) kept_.push_back({std::move(numbers), use});
  }

  SharedBudget budget_;
  std::vector<Kept> kept_;
  std::mutex mutex_;
};

}  // namespace fmse
