// Room for deep recursion, however small the caller's stack is.
//
// A recursion over diagrams is at most a few calls deep for each level, so its need is known beforehand.
// When the calling thread has that much left, as it nearly always has, the work is simply called.
// Otherwise it runs on a spare thread with a larger stack, while the caller waits and keeps the checkpoints.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace fmse {

// A generous bound on the stack that any recursion takes for one level of a diagram, or of nested brackets.
#if defined(NDEBUG) && !defined(FMSE_SANITIZE)
constexpr size_t kStackPerLevel = 1 << 10;
#else
constexpr size_t kStackPerLevel = 8 << 10;
#endif

bool has_stack(size_t bytes);
// Throws what a checkpoint threw in the meantime, or else what `work` threw.
void run_on_spare_thread(size_t bytes, const std::function<void()>& work);
// A checkpoint asks this first. On a spare thread it returns true, or throws if the caller has been interrupted.
bool spare_thread_checkpoint();

// `work` may run on another thread, so it must not take a lock that the caller holds.
template <class Work>
auto with_stack(size_t bytes, Work work) -> decltype(work()) {
  if (has_stack(bytes)) return work();
  if constexpr (std::is_void_v<decltype(work())>) {
    run_on_spare_thread(bytes, work);
  } else {
    std::optional<decltype(work())> result;
    run_on_spare_thread(bytes, [&] { result.emplace(work()); });
    return std::move(*result);
  }
}

}  // namespace fmse
