// The memory budget, the arrays charged to it, and the pulse that lets long loops be interrupted.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace fmse {

// The budget, or the range of a 32-bit index, is spent.
struct OutOfMemory {};

class Budget {
 public:
  explicit Budget(size_t limit) : limit(limit) {}

  void charge(size_t bytes) {
    if (used.fetch_add(bytes) + bytes > limit) {
      used -= bytes;
      throw OutOfMemory{};
    }
  }
  void refund(size_t bytes) { used -= bytes; }

  const size_t limit;
  std::atomic<size_t> used{0};
};
using SharedBudget = std::shared_ptr<Budget>;

// Called now and then from every long loop. It may throw, so structures are consistent at each call.
extern void (*checkpoint)();

class Pulse {
 public:
  void beat(size_t work = 1) {
    if ((work_ += work) < kWorkBetweenCheckpoints) return;
    work_ = 0;
    checkpoint();
  }

 private:
  static constexpr size_t kWorkBetweenCheckpoints = 1 << 16;
  size_t work_ = 0;
};

// A growable array of plain data. A failed growth leaves it as it was.
template <class T>
class Vec {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit Vec(SharedBudget budget) : budget_(std::move(budget)) {}
  Vec(SharedBudget budget, size_t zeros) : Vec(std::move(budget)) { assign_zeros(zeros); }
  Vec(Vec&& other) noexcept : budget_(other.budget_) { swap(other); }
  Vec& operator=(Vec&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Vec() {
    std::free(data_);
    budget_->refund(capacity_ * sizeof(T));
  }

  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  const SharedBudget& budget() const { return budget_; }

  // Appends `count` unset items and returns the first. Earlier pointers become invalid.
  T* extend(size_t count) {
    reserve(size_ + count);
    size_ += count;
    return data_ + size_ - count;
  }
  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }
  void push(T item) { *extend(1) = item; }
  void append(const T* items, size_t count) { std::copy_n(items, count, extend(count)); }
  void truncate(size_t size) { size_ = size; }
  void assign_zeros(size_t count) {
    size_ = 0;
    if (count) std::memset(static_cast<void*>(extend(count)), 0, count * sizeof(T));
  }

 private:
  void swap(Vec& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  void grow(size_t needed) {
    size_t capacity = std::max({needed, capacity_ + capacity_ / 2, size_t{16}});
    size_t extra = (capacity - capacity_) * sizeof(T);
    budget_->charge(extra);
    void* data = std::realloc(data_, capacity * sizeof(T));
    if (!data) {
      budget_->refund(extra);
      throw OutOfMemory{};
    }
    data_ = static_cast<T*>(data);
    capacity_ = capacity;
#ifdef MADV_HUGEPAGE
    // Large tables are read at random, so page faults and TLB misses are much of their cost.
    if (capacity * sizeof(T) >= (4u << 20)) {
      uintptr_t first = uintptr_t(data) & ~uintptr_t{4095};
      madvise(reinterpret_cast<void*>(first), uintptr_t(data_ + capacity) - first, MADV_HUGEPAGE);
    }
#endif
  }

  SharedBudget budget_;
  T* data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

// Scratch space for one call of a recursion: on the stack when small, as it nearly always is.
template <class T, size_t kInline = 12>
class Scratch {
 public:
  explicit Scratch(size_t count) : data_(count <= kInline ? inline_ : new T[count]) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    if (data_ != inline_) delete[] data_;
  }
  T& operator[](size_t i) { return data_[i]; }
  T* data() { return data_; }

 private:
  T inline_[kInline];
  T* data_;
};

}  // namespace fmse
