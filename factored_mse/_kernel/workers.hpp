// Independent tasks on several threads. The caller is one of them, and the only one that runs checkpoints.
#pragma once

#include <cstddef>
#include <functional>

#include "budget.hpp"

namespace fmse {

// Calls work(thread, task) once for each task. A thread takes a run of neighbouring tasks in order, and then helps
// the others from the far end of theirs. The first exception stops them all, and is thrown again here.
void run_tasks(size_t threads, size_t tasks, const std::function<void(size_t, size_t)>& work);

// Calls work(count), with a small count as a constant, so that loops over it are unrolled.
template <class Work>
void unrolling(size_t count, Work work) {
  if (count == 1) work(std::integral_constant<size_t, 1>{});
  else if (count == 2) work(std::integral_constant<size_t, 2>{});
  else if (count == 4) work(std::integral_constant<size_t, 4>{});
  else work(count);
}

}  // namespace fmse
