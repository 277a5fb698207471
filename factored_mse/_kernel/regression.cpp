#include "regression.hpp"

#include "leaves.hpp"
#include "slots.hpp"

namespace fmse {
namespace {

// For each node of a partition, the lanes that some block below it wants.
class WantedLanes {
 public:
  WantedLanes(Manager& manager, size_t lanes)
      : nodes_(manager.nodes), lanes_(lanes), known_(manager.budget), unions_(manager.budget, lanes) {}

  const bool* by_block = nullptr;

  // Valid until the next call.
  const bool* below(Id f) {
    if (f == kZero) return unions_.data();
    if (is_leaf(f)) return by_block + (whole_value(f) - 1) * lanes_;
    Word row = known_.find(f);
    if (!row) {
      row = Word(unions_.size() / lanes_);
      std::fill_n(unions_.extend(lanes_), lanes_, false);
      for (Word v = 0; v < nodes_.arity(nodes_.level(f)); ++v) {
        const bool* flags = below(nodes_.child(f, v));
        bool* all = &unions_[row * lanes_];
        for (size_t lane = 0; lane < lanes_; ++lane) all[lane] |= flags[lane];
      }
      known_.insert(f, row);
    }
    return &unions_[row * lanes_];
  }

 private:
  const Nodes& nodes_;
  size_t lanes_;
  NodeMemo known_;
  Vec<bool> unions_;
};

}  // namespace

class Regressor::Walk {
 public:
  explicit Walk(Products& products)
      : collections(products.manager->collections()), products_(products), manager_(*products.manager),
        lanes_(products.size()), slots_(manager_), wanted_(manager_, lanes_), visited_(manager_.budget),
        recent_(manager_.budget, kRecent), frames_(manager_.budget), tops_(manager_.budget), moving_(manager_.budget),
        cell_blocks_(manager_.budget), outputs_(manager_.budget) {
    frames_.extend(kAhead * (lanes_ + 1) * (manager_.state_variables() + 1));
    tops_.extend(frames_.size()), moving_.extend(frames_.size());
  }

  Regression run(Id partition, size_t blocks, const bool* wanted, bool single, size_t most_steps) {
    if (blocks >= SlotDiagrams::kFirstRow) throw OutOfMemory{};
    wanted_.by_block = wanted;
    slots_.trees = single_ = single;
    work_ = 0;
    slots_.steps_left = most_steps;
    bool fresh = !cell_blocks_.size();
    Id future = slots_.primed(partition, blocks, single);
    if (single) outputs_.reserve(blocks * lanes_);
    for (size_t lane = 0; lane < lanes_; ++lane) {
      bool idle = wanted && !wanted_.below(partition)[lane];
      frames_[lane] = idle ? kIdle : advance(future, products_.start(lane));
      tops_[lane] = products_.top(frames_[lane].product);
    }
    Id cells = partition == kZero ? kZero : split(partition, 0, 0);

    // Cells of earlier partitions are still numbered, so number again those that this one uses.
    Vec<Word> used(manager_.budget), outputs(manager_.budget);
    if (fresh) for (Word cell = 0; cell < cell_blocks_.size(); ++cell) used.push(cell);
    else cells = renumber_blocks(manager_, cells, used);
    Vec<int32_t> cell_blocks(manager_.budget);
    for (Word cell : used) cell_blocks.push(cell_blocks_[cell]);
    if (single) {
      std::swap(outputs, outputs_);  // this walk is not kept
    } else {
      outputs.reserve(used.size() * lanes_);
      for (Word cell : used) outputs.append(&outputs_[cell * lanes_], lanes_);
    }
    return {cells, std::move(cell_blocks), Circuit(slots_.rows, blocks, std::move(outputs), lanes_), work_, most_steps - slots_.steps_left};
  }

  const size_t collections;

 private:
  struct Lane {
    Id future;
    Products::Product product;
  };
  struct Recent {
    Lane from;
    Word value;
    Level top;
    Lane result;
  };
  static constexpr Lane kIdle{kZero, Products::kEmpty};
  static constexpr size_t kRecent = 1 << 12, kAhead = 4;

  Lane advance(Id future, Products::Step step) {
    for (bool dropped = false;; dropped = true) {
      for (Word at = step.first; at < step.last; ++at) future = slots_.sum_out(future, products_.released(at));
      if (is_leaf(future)) return {future, Products::kEmpty};
      Mask needed = slots_.nodes.mask(future);
      if (!(step.childless & ~needed) || (dropped && step.first == step.last)) return {future, step.next};
      step = products_.drop_unneeded(step.next, needed);
    }
  }

  // Lanes often take a step that a neighbouring lane or frame has just taken.
  const Recent& advance(Lane from, Word value) {
    Recent& recent = recent_[(stir(from.future, uint64_t(from.product) << 32) + value) % kRecent];
    if (recent.from.future != from.future || recent.from.product != from.product || recent.value != value) {
      const Lane result = advance(from.future, products_.step(from.product, value));
      recent = {from, value, products_.top(result.product), result};
    }
    return recent;
  }

  // A frame is the lanes and then the partition's node, which together decide the result.
  Id split(Id part, size_t frame, size_t depth) {
    const size_t count = lanes_, first_below = (depth + 1) * kAhead * (count + 1);
    ++work_;
    slots_.spend(count + 20);
    manager_.pulse.beat(count);
    const Lane* lanes = &frames_[frame];
    const Level* tops = &tops_[frame];
    Level top = manager_.nodes.level(part);
    for (size_t lane = 0; lane < count; ++lane) top = std::min(top, tops[lane]);
    if (top == kLeafLevel) return new_cell(part, lanes);
    // Only the lanes that test this variable differ from one value to the next.
    Word *moving = &moving_[frame], movers = 0;
    for (size_t lane = 0; lane < count; ++lane) moving[movers] = Word(lane), movers += tops[lane] == top;
    SequenceMemo::Key keys[kAhead];
    auto prepare = [&](Word v) {
      const Id below = manager_.nodes.cofactor(part, top, v);
      if (below == kZero) return;
      Lane* next = &frames_[first_below + v % kAhead * (count + 1)];
      Level* next_tops = &tops_[first_below + v % kAhead * (count + 1)];
      const bool* flags = wanted_.by_block ? wanted_.below(below) : nullptr;
      std::copy_n(lanes, count, next), std::copy_n(tops, count, next_tops);
      for (size_t lane = 0; flags && lane < count; ++lane)
        if (!flags[lane]) next[lane] = kIdle, next_tops[lane] = kLeafLevel;
      for (Word i = 0; i < movers; ++i) {
        if (flags && !flags[moving[i]]) continue;
        const Recent& step = advance(lanes[moving[i]], v);
        next[moving[i]] = step.result, next_tops[moving[i]] = step.top;
      }
      next[count].future = below;
      if (!single_) visited_.prefetch(keys[v % kAhead] = {&next->future, 2 * count + 1});
    };
    // A look-up misses the cache, so the frames of a few values are made before the first is looked up.
    return manager_.nodes.build(top, [&](Word v) {
      if (v % kAhead == 0)
        for (Word ahead = v; ahead < std::min<Word>(v + kAhead, manager_.nodes.arity(top)); ++ahead) prepare(ahead);
      const Id below = manager_.nodes.cofactor(part, top, v);
      if (below == kZero) return kZero;
      if (Id known = single_ ? 0 : visited_.find(keys[v % kAhead])) return known;
      const Id cells = split(below, first_below + v % kAhead * (count + 1), depth + 1);
      return single_ ? cells : visited_.insert(keys[v % kAhead], cells);
    });
  }

  Id new_cell(Id block, const Lane* lanes) {
    Word* slots = outputs_.extend(lanes_);
    for (size_t lane = 0; lane < lanes_; ++lane) {
      if (!is_leaf(lanes[lane].future)) throw std::invalid_argument("a product lacks a variable's table");
      slots[lane] = whole_value(lanes[lane].future);
    }
    cell_blocks_.push(int32_t(whole_value(block)) - 1);
    return whole_leaf(cell_blocks_.size());
  }

  Products& products_;
  Manager& manager_;
  const size_t lanes_;
  bool single_ = false;
  size_t work_ = 0;
  SlotDiagrams slots_;
  WantedLanes wanted_;
  SequenceMemo visited_;
  Vec<Recent> recent_;
  Vec<Lane> frames_;  // kAhead frames for each depth of the recursion
  Vec<Level> tops_;   // the top variable of each lane's product
  Vec<Word> moving_;
  Vec<int32_t> cell_blocks_;
  Vec<Word> outputs_;
};

Regressor::Regressor(Products& products) : products(products) {}
Regressor::~Regressor() = default;

Regression Regressor::regress(Id partition, size_t blocks, const bool* wanted, bool single, size_t most_steps) {
  const Manager& manager = *products.manager;
  if (manager.nodes.level(partition) == 0 || manager.nodes.mask(partition)) throw std::invalid_argument("not a partition");
  products.refresh();
  std::unique_ptr<Walk> walk = std::move(walk_);  // so that an exception drops it
  if (single || (walk && walk->collections != manager.collections())) walk.reset();
  if (!walk) walk = std::make_unique<Walk>(products);
  Regression result = walk->run(partition, blocks, wanted, single, most_steps);
  if (!single) walk_ = std::move(walk);
  return result;
}

}  // namespace fmse
