#include "regression.hpp"

#include <numeric>
#include <optional>

#include "leaves.hpp"
#include "slots.hpp"
#include "workers.hpp"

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

// Memory tends to grow as a power of the share of the states that has been walked, since later ones share more.
class Projection {
 public:
  explicit Projection(double most_bytes) : most_(most_bytes) {}

  bool is_on() const { return most_ < HUGE_VAL; }
  void note(double bytes, double share) {
    if (bytes < kFirstMark * double(size_t{1} << marks_.size())) return;
    marks_.push_back({bytes, share});
    if (marks_.size() < kFewestMarks) return;
    const Mark earlier = marks_.end()[-3];
    if (share <= earlier.share) return;
    const double power = std::min(std::log(bytes / earlier.bytes) / std::log(share / earlier.share), 1.0);
    const double whole = bytes / std::pow(share, power), doubt = marks_.size() == kFewestMarks ? kEarlyDoubt : 1;
    if (whole > doubt * most_) throw Hopeless{whole};
  }

 private:
  static constexpr double kFirstMark = 40e6, kEarlyDoubt = 16;
  static constexpr size_t kFewestMarks = 3;
  struct Mark {
    double bytes, share;
  };
  double most_;
  std::vector<Mark> marks_;
};

// A partition's states before and after a cut through its diagram. Single states are numbered in the diagram's order,
// and then the second part begins with the block `middle`.
std::pair<Id, Id> cut(Nodes& nodes, Id f, Word middle) {
  if (is_leaf(f)) return {kZero, f};
  auto first_block = [&](Id g) {
    while (!is_leaf(g)) g = nodes.child(g, nodes.next_nonzero(g, nodes.level(g), 0));
    return whole_value(g);
  };
  const Level level = nodes.level(f);
  Word at = 0;
  for (Word v = 0; v < nodes.arity(level); ++v)
    if (nodes.child(f, v) != kZero && first_block(nodes.child(f, v)) <= middle) at = v;
  const std::pair<Id, Id> parts = cut(nodes, nodes.child(f, at), middle);
  return {nodes.build(level, [&](Word v) { return v < at ? nodes.child(f, v) : v == at ? parts.first : kZero; }),
          nodes.build(level, [&](Word v) { return v > at ? nodes.child(f, v) : v == at ? parts.second : kZero; })};
}

}  // namespace

class Regressor::Walk {
 public:
  explicit Walk(Products& products)
      : collections(products.manager->collections()), products_(products), manager_(*products.manager),
        lanes_(products.size()), slots_(manager_), wanted_(manager_, lanes_), visited_(manager_.budget),
        recent_(manager_.budget, kRecent), frames_(manager_.budget), tops_(manager_.budget), numbers_(manager_.budget), moving_(manager_.budget),
        cell_blocks_(manager_.budget), outputs_(manager_.budget) {
    frames_.extend(kAhead * (lanes_ + 1) * (manager_.state_variables() + 1));
    tops_.extend(frames_.size()), numbers_.extend(frames_.size()), moving_.extend(frames_.size());
  }

  // Walks the states of `part`, which is the partition or some of it, and returns their cells.
  Id walk(Id partition, Id part, size_t blocks, const bool* wanted, bool single, size_t most_steps) {
    if (blocks >= SlotDiagrams::kFirstRow) throw OutOfMemory{};
    wanted_.by_block = wanted;
    slots_.trees = single_ = single;
    work_ = 0;
    slots_.steps_left = most_steps;
    Id future = slots_.primed(partition, blocks, single);
    size_t count = 0;
    for (Word lane = 0; lane < lanes_; ++lane) {
      if (wanted && !wanted_.below(part)[lane]) continue;
      frames_[count] = advance(future, products_.start(lane));
      tops_[count] = products_.top(frames_[count].product);
      numbers_[count++] = lane;
    }
    return part == kZero ? kZero : split(part, 0, count, 0, {0, 1});
  }

  Regression run(Id partition, size_t blocks, const bool* wanted, size_t most_steps, double most_bytes) {
    const bool fresh = !cell_blocks_.size();
    projection_ = Projection(fresh ? most_bytes : HUGE_VAL);
    Id cells = walk(partition, partition, blocks, wanted, false, most_steps);

    // Cells of earlier partitions are still numbered, so number again those that this one uses.
    Vec<Word> used(manager_.budget), outputs(manager_.budget);
    if (fresh) for (Word cell = 0; cell < cell_blocks_.size(); ++cell) used.push(cell);
    else cells = renumber_blocks(manager_, cells, used);
    Vec<int32_t> cell_blocks(manager_.budget);
    for (Word cell : used) cell_blocks.push(cell_blocks_[cell]);
    outputs.reserve(used.size() * lanes_);
    for (Word cell : used) outputs.append(&outputs_[cell * lanes_], lanes_);
    return {cells, std::move(cell_blocks), Circuit(slots_.rows, blocks, std::move(outputs), lanes_), work_, most_steps - slots_.steps_left};
  }

  // After a walk of single states: appends its rows to those of other walks, and writes each state's outputs.
  void hand_over(Rows& rows, Word* outputs, size_t& work, size_t& steps_left) {
    const Word earlier = Word(rows.ends.size() - 1), terms = Word(rows.sources.size());
    auto renamed = [&](Word slot) { return slot < SlotDiagrams::kFirstRow ? slot : whole_value(whole_leaf(size_t{slot} + earlier)); };
    for (size_t cell = 0; cell < cell_blocks_.size(); ++cell)
      std::transform(&outputs_[cell * lanes_], &outputs_[cell * lanes_] + lanes_, outputs + size_t(cell_blocks_[cell]) * lanes_, renamed);
    work += work_, steps_left += slots_.steps_left;
    if (!earlier) return std::swap(rows, slots_.rows);
    const Rows& own = slots_.rows;
    if (size_t{terms} + own.sources.size() > UINT32_MAX) throw OutOfMemory{};
    std::transform(own.sources.begin(), own.sources.end(), rows.sources.extend(own.sources.size()), renamed);
    std::transform(own.ends.begin() + 1, own.ends.end(), rows.ends.extend(own.ends.size() - 1), [&](Word end) { return terms + end; });
    rows.weights.append(own.weights.data(), own.weights.size());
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
  // Of the whole walk, as if all branches were alike: what comes before a frame, and what is below it.
  struct Share {
    double before, own;
  };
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

  // A frame is the `count` lanes that the partition's node wants, and then that node. Together they decide the result.
  Id split(Id part, size_t frame, size_t count, size_t depth, Share share) {
    auto frame_below = [&](Word v) { return ((depth + 1) * kAhead + v % kAhead) * (lanes_ + 1); };
    ++work_;
    slots_.spend(count + 20);
    manager_.pulse.beat(count);
    const Lane* lanes = &frames_[frame];
    const Level* tops = &tops_[frame];
    Level top = manager_.nodes.level(part);
    for (size_t lane = 0; lane < count; ++lane) top = std::min(top, tops[lane]);
    if (top == kLeafLevel) return new_cell(part, frame, count);
    // Only the lanes that test this variable differ from one value to the next.
    Word *moving = &moving_[frame], movers = 0;
    for (size_t lane = 0; !wanted_.by_block && lane < count; ++lane) moving[movers] = Word(lane), movers += tops[lane] == top;
    if (projection_.is_on()) {
      projection_.note(double(slots_.bytes() + sizeof(Word) * (visited_.words() + outputs_.size())), share.before + share.own);
      Word branches = 0;
      for (Word v = 0; (v = manager_.nodes.next_nonzero(part, top, v)) < manager_.nodes.arity(top); ++v) ++branches;
      share.own /= branches;
    }
    SequenceMemo::Key keys[kAhead];
    size_t counts[kAhead];
    auto prepare = [&](Word v) {
      const Id below = manager_.nodes.cofactor(part, top, v);
      if (below == kZero) return;
      Lane* next = &frames_[frame_below(v)];
      Level* next_tops = &tops_[frame_below(v)];
      auto move = [&](size_t from, size_t to) {
        const Recent& step = advance(lanes[from], v);
        next[to] = step.result, next_tops[to] = step.top;
      };
      size_t& kept = counts[v % kAhead] = wanted_.by_block ? 0 : count;
      if (wanted_.by_block) {
        const bool* flags = wanted_.below(below);
        for (size_t lane = 0; lane < count; ++lane) {
          if (!flags[numbers_[frame + lane]]) continue;
          if (tops[lane] == top) move(lane, kept);
          else next[kept] = lanes[lane], next_tops[kept] = tops[lane];
          numbers_[frame_below(v) + kept++] = numbers_[frame + lane];
        }
      } else {
        std::copy_n(lanes, count, next), std::copy_n(tops, count, next_tops);
        for (Word i = 0; i < movers; ++i) move(moving[i], moving[i]);
      }
      next[kept].future = below;
      if (!single_) visited_.prefetch(keys[v % kAhead] = {&next->future, 2 * kept + 1});
    };
    // A look-up misses the cache, so the frames of a few values are made before the first is looked up.
    return manager_.nodes.build(top, [&](Word v) {
      if (v % kAhead == 0)
        for (Word ahead = v; ahead < std::min<Word>(v + kAhead, manager_.nodes.arity(top)); ++ahead) prepare(ahead);
      const Id below = manager_.nodes.cofactor(part, top, v);
      if (below == kZero) return kZero;
      const Share own{std::exchange(share.before, share.before + share.own), share.own};
      if (Id known = single_ ? 0 : visited_.find(keys[v % kAhead])) return known;
      const Id cells = split(below, frame_below(v), counts[v % kAhead], depth + 1, own);
      return single_ ? kZero : visited_.insert(keys[v % kAhead], cells);
    });
  }

  Id new_cell(Id block, size_t frame, size_t count) {
    Word* slots = outputs_.extend(lanes_);
    if (count < lanes_) std::fill_n(slots, lanes_, 0);
    for (size_t lane = 0; lane < count; ++lane) {
      if (!is_leaf(frames_[frame + lane].future)) throw std::invalid_argument("a product lacks a variable's table");
      slots[wanted_.by_block ? numbers_[frame + lane] : lane] = whole_value(frames_[frame + lane].future);
    }
    cell_blocks_.push(int32_t(whole_value(block)) - 1);
    return whole_leaf(cell_blocks_.size());
  }

  Products& products_;
  Manager& manager_;
  const size_t lanes_;
  bool single_ = false;
  size_t work_ = 0;
  Projection projection_{HUGE_VAL};
  SlotDiagrams slots_;
  WantedLanes wanted_;
  SequenceMemo visited_;
  Vec<Recent> recent_;
  Vec<Lane> frames_;  // kAhead frames for each depth of the recursion
  Vec<Level> tops_;   // the top variable of each lane's product
  Vec<Word> numbers_; // which lane each one is, where not all are wanted
  Vec<Word> moving_;
  Vec<int32_t> cell_blocks_;
  Vec<Word> outputs_;
};

Regressor::Regressor(Products& products) : products(products) {}
Regressor::~Regressor() = default;

Regression Regressor::regress(Id partition, size_t blocks, const bool* wanted, bool single, size_t most_steps, size_t threads) {
  const Manager& manager = *products.manager;
  if (manager.nodes.level(partition) == 0 || manager.nodes.mask(partition)) throw std::invalid_argument("not a partition");
  products.refresh();
  std::unique_ptr<Walk> walk = std::move(walk_);  // so that an exception drops it
  if (single || (walk && walk->collections != manager.collections())) walk.reset();
  if (single) return regress_single(partition, blocks, wanted, most_steps, threads);
  if (!walk) walk = std::make_unique<Walk>(products);
  Regression result = walk->run(partition, blocks, wanted, most_steps, most_bytes);
  walk_ = std::move(walk);
  return result;
}

// A walk adds nodes to its manager, so the second half works in a copy.
Regression Regressor::regress_single(Id partition, size_t blocks, const bool* wanted, size_t most_steps, size_t threads) {
  constexpr size_t kWorthHalving = 1 << 15, kVariablesOnAnyStack = 200;
  Manager& manager = *products.manager;
  const size_t choices = blocks * products.size();
  std::vector<Id> parts{partition};
  std::optional<Products> copy;
  if (choices >= kWorthHalving && manager.state_variables() <= kVariablesOnAnyStack) {
    const auto [first, second] = cut(manager.nodes, partition, Word(blocks / 2));
    parts = {first, second};
    copy.emplace(std::make_shared<Manager>(manager), products);
  }
  const size_t each = copy ? most_steps / 4 * 3 : most_steps;
  std::unique_ptr<Walk> walks[2];
  run_tasks(threads, parts.size(), [&](size_t, size_t part) {
    Products& own = part ? *copy : products;
    own.refresh();
    (walks[part] = std::make_unique<Walk>(own))->walk(partition, parts[part], blocks, wanted, true, each);
  });
  Rows rows(manager.budget, SlotDiagrams::kFirstRow - 1);
  Vec<Word> outputs(manager.budget, choices);
  size_t work = 0, steps_left = 0;
  for (size_t part = 0; part < parts.size(); walks[part++].reset()) walks[part]->hand_over(rows, outputs.data(), work, steps_left);
  copy.reset();
  Vec<int32_t> cell_blocks(manager.budget, blocks);
  std::iota(cell_blocks.begin(), cell_blocks.end(), 0);
  const size_t steps = parts.size() * each - steps_left;
  return {partition, std::move(cell_blocks), Circuit(rows, blocks, std::move(outputs), products.size()), work, steps};
}

}  // namespace fmse
