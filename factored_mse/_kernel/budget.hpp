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
// The same for a loop that may run on a helper thread, where it only looks whether its team is stopping.
void poll();

class Pulse {
 public:
  void beat(size_t work = 1) {
    if ((work_ += work) < kWorkBetweenCheckpoints) return;
    work_ = 0;
    poll();
  }

 private:
  static constexpr size_t kWorkBetweenCheckpoints = 1 << 16;
  size_t work_ = 0;
};

// Memory for one array. Large tables are read at random and grow often, so on Linux they are mapped
// directly: they then get huge pages, start as zeros, and grow without being copied.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  ~Storage() {
#ifdef __linux__
    if (mapped_) munmap(data, bytes);
#endif
    if (!mapped_) std::free(data);
  }

  void swap(Storage& other) {
    std::swap(data, other.data);
    std::swap(bytes, other.bytes);
    std::swap(mapped_, other.mapped_);
  }

  // Keeps the contents. Returns whether the new part is known to be zeros.
  bool grow(Budget& budget, size_t size, bool table) {
    bool map = kCanMap && (mapped_ || (size >= kHugePage / 2 && (table || data)));
    if (map) size = (size + kHugePage - 1) / kHugePage * kHugePage;
    budget.charge(size - bytes);
    void* moved = map ? remap(size) : std::realloc(data, size);
    if (!moved) {
      budget.refund(size - bytes);
      throw OutOfMemory{};
    }
    data = moved, bytes = size, mapped_ = map;
    return map;
  }

  void* data = nullptr;
  size_t bytes = 0;

 private:
  static constexpr size_t kHugePage = 2 << 20;
#if defined(__linux__) && !defined(FMSE_SANITIZE)
  static constexpr bool kCanMap = true;
  void* remap(size_t size) {
    void* moved = mapped_ ? mremap(data, bytes, size, MREMAP_MAYMOVE)
                          : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved == MAP_FAILED) return nullptr;
    madvise(moved, size, MADV_HUGEPAGE);
    if (!mapped_ && data) std::memcpy(moved, data, bytes), std::free(data);
    return moved;
  }
#else
  static constexpr bool kCanMap = false;
  void* remap(size_t) { return nullptr; }
#endif
  bool mapped_ = false;
};

// A growable array of plain data, charged to a budget. A failed growth leaves it as it was.
template <class T>
class Vec {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit Vec(SharedBudget budget) : budget_(std::move(budget)) {}
  Vec(SharedBudget budget, size_t zeros) : Vec(std::move(budget)) {
    if (zeros && !storage_.grow(*budget_, zeros * sizeof(T), true)) std::memset(storage_.data, 0, zeros * sizeof(T));
    size_ = zeros;
  }
  explicit Vec(const Vec& other) : Vec(other.budget_, other.size_) { std::copy_n(other.data(), size_, data()); }
  Vec(Vec&& other) noexcept : budget_(other.budget_) { *this = std::move(other); }
  Vec& operator=(Vec&& other) noexcept {
    std::swap(budget_, other.budget_);
    storage_.swap(other.storage_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Vec() { budget_->refund(storage_.bytes); }

  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }
  T* data() const { return static_cast<T*>(storage_.data); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  size_t size() const { return size_; }
  const SharedBudget& budget() const { return budget_; }

  void reserve(size_t count) {
    if (count * sizeof(T) <= storage_.bytes) return;
    size_t step = storage_.bytes < (1 << 20) ? 3 * storage_.bytes : storage_.bytes / 4;
    storage_.grow(*budget_, std::max({count * sizeof(T), storage_.bytes + step, size_t{64}}), false);
  }
  // Appends `count` unset items and returns the first. Earlier pointers become invalid.
  T* extend(size_t count) {
    reserve(size_ + count);
    size_ += count;
    return end() - count;
  }
  void push(T item) { *extend(1) = item; }
  void append(const T* items, size_t count) {
    T* to = extend(count);
    for (size_t i = 0; i < count; ++i) to[i] = items[i];
  }
  void truncate(size_t size) { size_ = size; }
  void assign_zeros(size_t count) {
    size_ = 0;
    std::fill_n(extend(count), count, T{});
  }

 private:
  SharedBudget budget_;
  Storage storage_;
  size_t size_ = 0;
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
