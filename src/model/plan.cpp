#include "model/plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tensor/layout.h"

namespace roundoff {
namespace {

// Measured on Zen 5 with bench/speed.py. A tile of the widest node fits L1 with its neighbours.
constexpr int64_t kTileElements = 2048;
constexpr int64_t kLongRow = 1 << 16;        // a longer row is streamed or cut, to bound a tile's memory
constexpr int64_t kProductRows = 6;          // the product kernel's rows
constexpr int64_t kCachedMatrix = 1 << 17;   // elements of a right operand that stay in L2
constexpr int64_t kProductTile = 1 << 20;    // bounds a tile that is made tall for a product's sake
constexpr double kProductsPerOperation = 8;  // multiply-adds that cost as much as an elementwise operation

constexpr int64_t kTransposedRows = 16;  // the lanes of the widest vector
constexpr int64_t kLongTerms = 1024;     // a tile of longer left operands would crowd L2

constexpr int kUnused = -1;
constexpr int kSeveral = -2;

bool is_reshape(const Node& view, const Node& base) {
  return view.kind == Primitive::view && base.kind != Primitive::source && view.offset == 0 &&
         element_count(view.shape) == element_count(base.shape) &&
         Layout(view.shape, view.strides).contiguous();
}

/// The most rows into which a view and its base can be cut so that each row reads only its namesake.
int64_t view_rows(const Node& view, const Node& base) {
  const Layout layout(view.shape, view.strides);
  int64_t rows = 1;
  int64_t width = element_count(base.shape);
  for (int axis = 0; axis < layout.rank; ++axis) {
    const auto [size, stride] = layout.axes[axis];
    int64_t last = view.offset;
    for (int inner = axis + 1; inner < layout.rank; ++inner) {
      last += std::max<int64_t>(layout.axes[inner].stride, 0) * (layout.axes[inner].size - 1);
    }
    if (stride * size != width || last >= stride) break;
    rows *= size;
    width = stride;
  }
  return rows;
}

class Planner {
 public:
  Planner(const Program& program, int output)
      : program_(program),
        output_(output),
        owner_(program.nodes.size(), kUnused),
        rows_(program.nodes.size(), 0),
        kept_(program.nodes.size()) {
    for (int id = output; id >= 0; --id) {
      if (id == output || owner_[id] != kUnused) place(id);
    }
  }

  std::vector<Region> regions() {
    std::vector<Region> found;
    for (size_t index = outlines_.size(); index-- > 0;) {
      found.push_back(
          region(outlines_[index].root, outlines_[index].rows, folds(node(outlines_[index].root))));
    }
    if (found.back().folds) found.push_back(region(output_, count(output_), false, true));
    return found;
  }

 private:
  struct Outline {
    int root;
    int64_t rows;
    int64_t largest;
  };

  const Node& node(int id) const { return program_.nodes[static_cast<size_t>(id)]; }
  int64_t count(int id) const { return element_count(node(id).shape); }
  int64_t length(int id) const { return node(id).shape.empty() ? 1 : node(id).shape.back(); }
  bool folds(const Node& n) const { return n.kind == Primitive::reduce && length(n.operands[0]) > kLongRow; }

  int64_t own_rows(int id) const {
    const Node& n = node(id);
    if (folds(n)) return count(n.operands[0]);
    const bool by_row = n.kind == Primitive::concat || n.kind == Primitive::scatter ||
                        n.kind == Primitive::scan || n.kind == Primitive::softmax ||
                        n.kind == Primitive::select || n.kind == Primitive::contract;
    return by_row ? count(id) / length(id) : count(id);
  }

  /// `rows` is the most that the region may have for this use, and 0 asks for the whole tensor in memory.
  void use(int id, int region, int64_t rows) {
    owner_[id] = rows != 0 && (owner_[id] == kUnused || owner_[id] == region) ? region : kSeveral;
    rows_[id] = std::gcd(rows_[id], rows);
  }

  bool join(int id) {
    if (owner_[id] < 0 || folds(node(id))) return false;
    Outline& outline = outlines_[owner_[id]];
    const int64_t rows = std::gcd(outline.rows, std::gcd(rows_[id], own_rows(id)));
    const int64_t largest = std::max(outline.largest, count(id));
    if (rows < outline.rows && (rows == 1 || largest / rows > kLongRow)) return false;
    outline.rows = rows;
    outline.largest = largest;
    return true;
  }

  void place(int id) {
    const Node& n = node(id);
    if (n.kind == Primitive::source) return;
    const bool reads_memory = n.kind == Primitive::view && node(n.operands[0]).kind == Primitive::source;
    const bool free = reads_memory || n.kind == Primitive::constant;
    // The region of a view that repeats its base may have more rows than the base has elements.
    if (n.kind == Primitive::view && count(n.operands[0]) < count(id)) repeated_[n.operands[0]] = true;
    const bool unconstrained = id != output_ && !whole_[id] && !repeated_[id] && rows_[id] == count(id);
    if (unconstrained && free) return;  // any region can make it for itself
    if (unconstrained && n.kind == Primitive::view) {
      const int base = n.operands[0];
      const int64_t rows = is_reshape(n, node(base)) ? count(id) : view_rows(n, node(base));
      if (owner_[id] == kSeveral) return need_whole(base);
      Outline& outline = outlines_[owner_[id]];
      outline.largest = std::max(outline.largest, count(id));
      return use(base, owner_[id], rows);
    }
    if (id == output_ || !join(id)) {
      kept_[id] = true;
      owner_[id] = static_cast<int>(outlines_.size());
      outlines_.push_back({id, own_rows(id), count(id)});
    }
    use_operands(id);
  }

  void need_whole(int id) {
    use(id, kSeveral, 0);
    whole_[id] = true;
  }

  void use_operands(int id) {
    const Node& n = node(id);
    for (size_t i = 0; i < n.operands.size(); ++i) {
      const int operand = n.operands[i];
      if (n.kind == Primitive::contract && i == 1) {
        need_whole(node(operand).operands[0]);
      } else if (n.kind == Primitive::gather && i == 0) {
        need_whole(operand);
      } else if (n.kind == Primitive::view) {
        use(operand, owner_[id], is_reshape(n, node(operand)) ? count(id) : view_rows(n, node(operand)));
      } else {
        use(operand, owner_[id], count(operand));
      }
    }
  }

  /// Adds the steps of `id` and of what it needs, in node order, and returns the region.
  Region region(int root, int64_t rows, bool folding, bool reloads = false) const {
    Region made{.root = root, .folds = folding, .rows = rows, .steps = {}, .slot_widths = {}};
    const auto in_memory = [&](int id) {
      return node(id).kind == Primitive::source || (kept_[id] && (id != root || reloads));
    };
    const auto loads = [&](int id) {
      return in_memory(id) || (node(id).kind == Primitive::view && in_memory(node(id).operands[0]));
    };
    const auto streamed_operands = [&](int id) {
      std::vector<int> operands = loads(id) ? std::vector<int>{} : node(id).operands;
      if (!operands.empty() && node(id).kind == Primitive::contract) operands.erase(operands.begin() + 1);
      if (!operands.empty() && node(id).kind == Primitive::gather) operands.erase(operands.begin());
      for (int& operand : operands) {
        while (!loads(operand) && node(operand).kind == Primitive::view &&
               is_reshape(node(operand), node(node(operand).operands[0]))) {
          operand = node(operand).operands[0];
        }
      }
      return operands;
    };

    const bool skips_root = folding || (!loads(root) && node(root).kind == Primitive::view &&
                                        is_reshape(node(root), node(node(root).operands[0])));
    // Depth first, so that each operand is made just before it is used.
    std::vector<std::pair<int, bool>> stack{{skips_root ? streamed_operands(root)[0] : root, false}};
    std::vector<int> step_of(static_cast<size_t>(root) + 1, -1);
    while (!stack.empty()) {
      const auto [id, ready] = stack.back();
      stack.pop_back();
      if (step_of[id] >= 0) continue;
      std::vector<int> operands = streamed_operands(id);
      if (!ready) {
        stack.emplace_back(id, true);
        for (size_t i = operands.size(); i-- > 0;) stack.emplace_back(operands[i], false);
        continue;
      }
      for (int& operand : operands) operand = step_of[operand];
      step_of[id] = static_cast<int>(made.steps.size());
      made.steps.push_back(
          {.node = id, .loads = loads(id), .operands = std::move(operands), .width = count(id) / rows});
    }
    defer_long_rows(made);
    assign_slots(made);
    size_tiles(made);
    return made;
  }

  static std::vector<int> uses_of_steps(const Region& region) {
    std::vector<int> uses(region.steps.size(), 0);
    for (const Step& step : region.steps) {
      for (const int operand : step.operands) ++uses[operand];
    }
    return uses;
  }

  void defer_long_rows(Region& region) const {
    const std::vector<int> uses = uses_of_steps(region);
    for (const Step& step : region.steps) {
      if (step.loads || node(step.node).kind != Primitive::contract) continue;
      Step& lhs = region.steps[step.operands[0]];
      const Node& view = node(lhs.node);
      lhs.deferred = uses[step.operands[0]] == 1 && view.kind == Primitive::view && !kept_[lhs.node] &&
                     node(view.operands[0]).kind == Primitive::source && length(lhs.node) > kLongTerms &&
                     view.strides.back() == 1;
    }
  }

  /// Whether `step` may write over an operand: it reads each element just once, and all of them are there.
  bool may_overwrite(const Step& step, const Step& operand) const {
    const Node& n = node(step.node);
    const Node& source = node(operand.node);
    const bool arithmetic =
        n.kind == Primitive::map && n.function <= Function::minimum && n.function != Function::div;
    const bool repeats =
        source.kind == Primitive::view && Layout(source.shape, source.strides).inner().stride == 0;
    // A row's last vector must not reach into the next row.
    const bool whole_vectors = n.kind == Primitive::softmax && length(step.node) % kSlack == 0;
    return (arithmetic || whole_vectors) && !repeats;
  }

  void assign_slots(Region& region) const {
    std::vector<int> uses = uses_of_steps(region);
    std::vector<int> vacant;
    // A constant is written once, and keeps its slot.
    const auto lasts = [&](const Step& step) { return node(step.node).kind == Primitive::constant; };
    for (Step& step : region.steps) {
      std::vector<int> freed;
      for (const int index : step.operands) {
        const Step& operand = region.steps[index];
        if (--uses[index] == 0 && !lasts(operand))
          (may_overwrite(step, operand) ? vacant : freed).push_back(operand.slot);
      }
      const auto fits = std::find_if(vacant.rbegin(), vacant.rend(),
                                     [&](int slot) { return region.slot_widths[slot] == step.width; });
      if (fits == vacant.rend() || lasts(step)) {
        step.slot = static_cast<int>(region.slot_widths.size());
        region.slot_widths.push_back(step.width);
      } else {
        step.slot = *fits;
        vacant.erase(std::next(fits).base());
      }
      vacant.insert(vacant.end(), freed.begin(), freed.end());
    }
  }

  void make_room_for_transposing(Region& region, const Step& view, int64_t widest) const {
    const Layout layout(node(view.node).shape, node(view.node).strides);
    if (!view.loads || !layout.transposed() || layout.inner().size < kTransposedRows) return;
    const int64_t rows = ceil_div(kTransposedRows * layout.inner().size, view.width);
    if (rows * widest <= kProductTile) region.tile_rows = round_up(region.tile_rows, rows);
  }

  void size_tiles(Region& region) const {
    const int64_t widest = std::max<int64_t>(std::ranges::max(region.slot_widths), 1);
    region.tile_rows = std::max<int64_t>(kTileElements / widest, 1);
    for (const Step& step : region.steps) {
      const Node& n = node(step.node);
      region.row_cost += static_cast<double>(step.width);
      if (n.kind == Primitive::view && (!kept_[step.node] || step.node == region.root))
        make_room_for_transposing(region, step, widest);
      if (step.loads || n.kind != Primitive::contract) continue;
      const int64_t terms = length(n.operands[0]);
      region.row_cost += static_cast<double>(step.width) * static_cast<double>(terms) / kProductsPerOperation;
      // The right operand is read once for each tile, so a large one wants tall tiles.
      const int64_t matrix =
          n.window ? count(n.operands[1]) / (n.shape[0] * n.shape[1]) : terms * n.shape.back();
      // Measured on Ice Lake: streaming a matrix from L3 takes as long as multiplying 6 rows by it.
      region.pass_cost += static_cast<double>(matrix) * kProductRows / kProductsPerOperation;
      const int64_t matrix_rows = n.shape.end()[-2];
      int64_t tall = kProductRows * (matrix > kCachedMatrix ? 8 : 4);
      tall = std::clamp(kProductTile / widest / kProductRows * kProductRows, kProductRows, tall);
      if (matrix_rows < kProductRows) tall = matrix_rows;
      const int64_t rows_in_row = step.width / n.shape.back();
      const int64_t wanted = ceil_div(tall, rows_in_row);
      // Few rows make one tile, whose products are then shared among the threads by columns.
      region.tile_rows = region.rows < 2 * wanted ? region.rows : round_up(region.tile_rows, wanted);
    }
  }

  const Program& program_;
  int output_;
  std::vector<int> owner_;     // the one region that uses each node
  std::vector<int64_t> rows_;  // the most rows that its uses allow
  std::vector<bool> kept_;
  std::vector<bool> whole_ = std::vector<bool>(kept_.size());
  std::vector<bool> repeated_ = std::vector<bool>(kept_.size());
  std::vector<Outline> outlines_;
};

}  // namespace

int stored_node(const Program& program, int output) {
  int id = output;
  const auto node = [&](int at) -> const Node& { return program.nodes[static_cast<size_t>(at)]; };
  while (node(id).kind == Primitive::view) id = node(id).operands[0];
  return id;
}

Plan::Plan(const Program& program, int output, std::span<const TensorView> inputs)
    : program(program),
      inputs(inputs),
      output(output),
      stored(stored_node(program, output)),
      regions(Planner(program, output).regions()) {
  for (const Region& region : regions) {
    earlier_cost = cost;
    cost += region.cost();
  }
  for (const Step& step : last().steps) {
    const Node& n = node(step.node);
    if (!step.loads && n.kind == Primitive::contract)
      packing_cost += static_cast<double>(element_count(node(n.operands[1]).shape));
  }
}

}  // namespace roundoff
