// The standard library can neither measure a stack nor size a new one, so each system has its own few lines.
#include "stack.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>

#include "budget.hpp"

#ifdef _WIN32
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <process.h>
#include <windows.h>
#else
#include <pthread.h>
#endif

namespace fmse {
namespace {

constexpr size_t kMegabyte = 1 << 20;
// For what is called at the bottom of a recursion: the allocator, unwinding, and Python's checkpoint.
constexpr size_t kReserve = 64 << 10;

struct Extent {
  uintptr_t low = 0, high = 0;
};

struct Interrupted {};

struct Job {
  explicit Job(const std::function<void()>& work) : work(work) {}
  void run();

  const std::function<void()>& work;
  std::exception_ptr error;
  std::atomic<bool> interrupted{false};
  bool done = false;
  std::mutex mutex;
  std::condition_variable finished;
};

thread_local Job* current_job = nullptr;

void Job::run() {
  current_job = this;
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  std::lock_guard lock(mutex);
  done = true;
  finished.notify_one();
}

#ifdef _WIN32

Extent own_stack() {
  ULONG_PTR low, high;
  GetCurrentThreadStackLimits(&low, &high);
  return {low, high};
}

class Thread {
 public:
  Thread(size_t stack, Job& job)
      : handle_(HANDLE(_beginthreadex(nullptr, unsigned(stack), start, &job, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr))) {
    if (!handle_) throw std::bad_alloc();
  }
  ~Thread() {
    WaitForSingleObject(handle_, INFINITE);
    CloseHandle(handle_);
  }

 private:
  static unsigned __stdcall start(void* job) { return static_cast<Job*>(job)->run(), 0; }
  HANDLE handle_;
};

#else

// Empty where the system does not say.
Extent own_stack() {
#if defined(__APPLE__)
  uintptr_t high = uintptr_t(pthread_get_stackaddr_np(pthread_self()));
  return {high - pthread_get_stacksize_np(pthread_self()), high};
#elif defined(__linux__)
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes)) return {};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {uintptr_t(low), uintptr_t(low) + size};
#else
  return {};
#endif
}

class Thread {
 public:
  Thread(size_t stack, Job& job) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) throw std::bad_alloc();
    bool failed = pthread_attr_setstacksize(&attributes, stack) || pthread_create(&handle_, &attributes, start, &job);
    pthread_attr_destroy(&attributes);
    if (failed) throw std::bad_alloc();
  }
  ~Thread() { pthread_join(handle_, nullptr); }

 private:
  static void* start(void* job) { return static_cast<Job*>(job)->run(), nullptr; }
  pthread_t handle_;
};

#endif

}  // namespace

bool has_stack(size_t bytes) {
  thread_local const Extent stack = own_stack();
  char marker = 0;
  uintptr_t here = uintptr_t(&marker);
  if (here < stack.low || here >= stack.high) return bytes <= 2 * kReserve;  // a stack of unknown size
  return here - stack.low >= bytes + kReserve;
}

void run_on_spare_thread(size_t bytes, const std::function<void()>& work) {
  checkpoint();  // or a long series of short jobs would never reach one
  Job job(work);
  std::exception_ptr interruption;
  {
    Thread thread((2 * bytes / kMegabyte + 4) * kMegabyte, job);
    auto ended = [&] {
      std::unique_lock lock(job.mutex);
      return job.finished.wait_for(lock, std::chrono::milliseconds(20), [&] { return job.done; });
    };
    try {
      while (!ended()) checkpoint();
    } catch (...) {
      interruption = std::current_exception();
      job.interrupted = true;
    }
  }
  if (interruption || job.error) std::rethrow_exception(interruption ? interruption : job.error);
}

bool spare_thread_checkpoint() {
  if (current_job && current_job->interrupted) throw Interrupted{};
  return current_job != nullptr;
}

}  // namespace fmse
