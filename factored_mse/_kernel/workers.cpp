#include "workers.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace fmse {
namespace {

struct Stopped {};

struct Team {
  explicit Team(size_t tasks) : taken(tasks) {}

  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (const Stopped&) {
    } catch (...) {
      std::lock_guard lock(mutex);
      if (!error) error = std::current_exception();
      stopping = true;
    }
  }

  std::vector<std::atomic<bool>> taken;
  std::atomic<bool> stopping{false};
  std::mutex mutex;
  std::condition_variable finishing;
  size_t finished = 0;
  std::exception_ptr error;
};

thread_local Team* own_team = nullptr;
thread_local bool is_helper = false;

}  // namespace

void poll() {
  if (own_team && own_team->stopping) throw Stopped{};
  if (!is_helper) checkpoint();
}

void run_tasks(size_t threads, size_t tasks, const std::function<void(size_t, size_t)>& work) {
  if ((threads = std::min(threads, tasks)) <= 1) {
    for (size_t task = 0; task < tasks; ++task) poll(), work(0, task);
    return;
  }
  Team team(tasks);
  auto take_part = [&](size_t thread) {
    Team* outer = std::exchange(own_team, &team);
    team.guarded([&] {
      const size_t first = tasks * thread / threads, own = tasks * (thread + 1) / threads - first;
      for (size_t i = 0; i < tasks; ++i) {
        size_t task = i < own ? first + i : (first + tasks - 1 - (i - own)) % tasks;
        if (!team.taken[task].exchange(true)) poll(), work(thread, task);
      }
    });
    own_team = outer;
  };
  std::vector<std::thread> helpers;
  helpers.reserve(threads);
  try {
    for (size_t thread = 1; thread < threads; ++thread)
      helpers.emplace_back([&, thread] {
        is_helper = true;
        take_part(thread);
        std::lock_guard lock(team.mutex);
        ++team.finished;
        team.finishing.notify_one();
      });
  } catch (const std::system_error&) {  // those that did start take the rest
  }
  take_part(0);
  auto all_finished = [&] {
    std::unique_lock lock(team.mutex);
    return team.finishing.wait_for(lock, std::chrono::milliseconds(20), [&] { return team.finished == helpers.size(); });
  };
  while (!all_finished())
    if (!team.stopping) team.guarded(checkpoint);
  for (std::thread& helper : helpers) helper.join();
  if (team.error) std::rethrow_exception(team.error);
}

}  // namespace fmse
