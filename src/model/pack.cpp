#include <algorithm>
#include <numeric>

#include "model/packed.h"
#include "model/parallel.h"
#include "tensor/formats.h"

namespace roundoff {
namespace {

constexpr int64_t kTermBlock = 64;   // terms that pass through L1 at a time
constexpr int64_t kJobTerms = 2048;  // of one panel
constexpr int64_t kJobChannels = 16;
constexpr int64_t kParallelCount = 1 << 16;  // fewer elements are not worth another thread

/// Where each input position of a convolution goes, and where each tap finds it.
struct Phases {
  Phases(const Window& w, const Shape& input) : places(input.size()), taps{0}, rows{0} {
    Shape counts;  // of phases
    Shape grid;
    for (size_t i = 0; i < input.size(); ++i) {
      const int64_t reach = w.dilation[i] * (w.kernel[i] - 1);
      counts.push_back(std::min(w.stride[i], reach + 1));
      grid.push_back(w.output[i] + reach / w.stride[i]);
    }
    plane = element_count(grid);
    size = element_count({plane, element_count(counts)});
    const Shape phase_strides = contiguous_strides(counts);
    const Shape grid_strides = contiguous_strides(grid);
    const auto spread = [](const Shape& outer, const Shape& inner) {
      Shape all;
      for (const int64_t a : outer) {
        for (const int64_t b : inner) all.push_back(a < 0 || b < 0 ? -1 : a + b);
      }
      return all;
    };
    for (size_t i = 0; i < input.size(); ++i) {
      const auto place = [&](int64_t padded) {
        const bool read = padded >= 0 && padded % w.stride[i] < counts[i] && padded / w.stride[i] < grid[i];
        return read ? padded % w.stride[i] * phase_strides[i] * plane + padded / w.stride[i] * grid_strides[i]
                    : -1;
      };
      const auto listed = [](int64_t count, auto at) {
        Shape values;
        for (int64_t n = 0; n < count; ++n) values.push_back(at(n));
        return values;
      };
      places[i] = listed(input[i], [&](int64_t n) { return place(n * w.spread[i] + w.padding[i]); });
      taps = spread(taps, listed(w.kernel[i], [&](int64_t n) { return place(n * w.dilation[i]); }));
      if (i + 1 == input.size()) break;
      rows = spread(rows, places[i]);
      output_rows = spread(output_rows, listed(w.output[i], [&](int64_t n) { return n * grid_strides[i]; }));
    }
    const Shape& last = places.back();
    adjacent =
        last.front() >= 0 && last.back() - last.front() + 1 == std::ssize(last) && w.stride.back() == 1;
  }

  int64_t plane = 0;          // elements of one phase
  int64_t size = 0;           // of one channel
  std::vector<Shape> places;  // by axis; -1 where no tap reads
  Shape taps;
  Shape rows;             // the place of each row of the input
  Shape output_rows{0};   // and of the output
  bool adjacent = false;  // a row stays in one piece
};

/// Packs one plane, values or variances, into elements of type S. Without `out` it only takes the profile.
template <class T, class S>
class Packer {
 public:
  Packer(const Packed<T>& packed, const Node& view, const Memory& memory, const PackOptions& options,
         bool variances, S* out, Profile<T>& profile)
      : packed_(packed),
        view_(view),
        memory_(memory),
        options_(options),
        variances_(variances),
        out_(out),
        profile_(profile) {}

  void matrices(int64_t batches, int64_t pitch) {
    const int64_t terms = packed_.terms;
    const int64_t panel = product_kernels<T>().panel;
    const int64_t panels = ceil_div(packed_.columns, panel);
    const int64_t blocks = ceil_div(terms, kJobTerms);
    if (options_.profiles) {
      weights_.resize(static_cast<size_t>(batches * panels * terms));
      columns_.resize(static_cast<size_t>(batches * blocks * panels * panel + kSlack));
    }
    in_parallel(batches * panels * blocks, [&](int64_t job, Buffer<S>& scratch) {
      const int64_t batch = job / blocks / panels;
      const int64_t index = job / blocks % panels;
      const int64_t block = job % blocks;
      const int64_t width = std::min(panel, packed_.columns - index * panel);
      const Strided from = source({terms, width}, {view_.strides.end()[-2], view_.strides.back()},
                                  start_of(batch, 2) + index * panel * view_.strides.back());
      S* const to = out_ ? out_ + batch * packed_.batch_stride + index * packed_.panel_stride : nullptr;
      const bool in_place = out_ && width == pitch && !options_.pairs;
      for (int64_t k = block * kJobTerms; k < std::min(terms, (block + 1) * kJobTerms); k += kTermBlock) {
        const int64_t count = std::min(kTermBlock, terms - k);
        // The profile kernel reads past a row's end, which must not be another thread's memory.
        S* const rows = in_place && width == panel ? to + k * pitch : scratch.reserve(kTermBlock * panel);
        fetch(from, k * width, count * width, rows);
        if (options_.profiles) {
          product_kernels<S>().profile(
              rows, count, width, !variances_,
              &columns_[static_cast<size_t>(((batch * blocks + block) * panels + index) * panel)],
              &weights_[static_cast<size_t>((batch * panels + index) * terms + k)]);
        }
        for (int64_t i = 0; to && i < count && rows != to + k * pitch; i += per_element()) {
          S* const row = to + (k + i) / per_element() * pitch;
          emit(rows + i * width, width, row);
          std::fill(row + width, row + pitch, 0);
        }
      }
    });
    for (int64_t batch = 0; batch < batches && options_.profiles; ++batch) {
      add_profile(summed(weights_, batch, panels, terms), summed(columns_, batch, blocks, panels * panel));
    }
  }

  void images(int64_t batches, const Phases& phases) {
    const size_t axes = phases.places.size();
    const int64_t channels = view_.shape[2];
    const int64_t blocks = ceil_div(channels, kJobChannels);
    const int64_t padded = round_up(phases.size, kSlack);
    const Shape shape(view_.shape.begin() + 3, view_.shape.end());
    const Shape strides(view_.strides.begin() + 3, view_.strides.end());
    const int64_t positions = element_count(shape);
    if (options_.profiles) {
      weights_.resize(static_cast<size_t>(batches * channels));
      columns_.resize(static_cast<size_t>(batches * blocks * padded));
    }
    in_parallel(batches * blocks, [&](int64_t job, Buffer<S>& scratch) {
      const int64_t batch = job / blocks;
      S* const laid = scratch.reserve(2 * padded + positions);
      S* const loaded = laid + 2 * padded;
      std::fill_n(laid, 2 * padded, 0);
      for (int64_t channel = job % blocks * kJobChannels;
           channel < std::min(channels, (job % blocks + 1) * kJobChannels); ++channel) {
        fetch(source(shape, strides, start_of(batch, axes + 1) + channel * view_.strides[2]), 0, positions,
              loaded);
        S* const image = laid + channel % per_element() * phases.size;
        lay_out(phases, loaded, image);
        if (options_.profiles) {
          product_kernels<S>().profile(image, 1, phases.size, !variances_,
                                       &columns_[static_cast<size_t>(job * padded)],
                                       &weights_[static_cast<size_t>(batch * channels + channel)]);
        }
        if (!out_ || (channel + 1) % per_element() != 0) continue;
        emit(laid, phases.size, out_ + batch * packed_.batch_stride + channel / per_element() * phases.size);
      }
    });
    for (int64_t batch = 0; batch < batches && options_.profiles; ++batch) {
      const std::vector<T> by_channel = summed(weights_, batch, 1, channels);
      const std::vector<T> by_place = summed(columns_, batch, blocks, padded);
      std::vector<T> weights;
      std::vector<T> columns(static_cast<size_t>(packed_.columns + kSlack));
      for (const int64_t tap : phases.taps) {
        weights.insert(weights.end(), by_channel.begin(), by_channel.end());
        T unused = 0;
        product_kernels<T>().profile(by_place.data() + tap, 1, packed_.columns, false, columns.data(),
                                     &unused);
      }
      add_profile(weights, columns);
    }
  }

 private:
  int64_t per_element() const { return options_.pairs ? 2 : 1; }

  template <class Job>
  void in_parallel(int64_t count, const Job& job) const {
    share_jobs(
        count,
        [&](Jobs& jobs) {
          Buffer<S> scratch;
          for (int64_t next = 0; jobs.next(next);) job(next, scratch);
        },
        1 + element_count(view_.shape) / kParallelCount);
  }

  int64_t start_of(int64_t batch, size_t inner_axes) const {
    int64_t offset = view_.offset;
    for (size_t axis = view_.shape.size() - inner_axes; axis-- > 0; batch /= view_.shape[axis]) {
      offset += batch % view_.shape[axis] * view_.strides[axis];
    }
    return offset;
  }

  Strided source(const Shape& shape, const Shape& strides, int64_t offset) const {
    return memory_.plane(variances_ ? memory_.variance : memory_.value, Layout(shape, strides), offset);
  }

  void fetch(const Strided& from, int64_t begin, int64_t count, S* to) const {
    load(from, begin, count, to);
    if (!options_.flushes) return;
    const double least = format(view_.dtype).min_normal();
    std::replace_if(to, to + count, [=](S v) { return std::abs(v) < least; }, S{0});
  }

  /// Writes one row, or the pairs of two.
  void emit(const S* rows, int64_t width, S* to) const {
    if (options_.pairs) return product_kernels<S>().pair(rows, rows + width, to, width);
    std::copy_n(rows, width, to);
  }

  static void lay_out(const Phases& phases, const S* input, S* image) {
    const Shape& places = phases.places.back();
    for (const int64_t row : phases.rows) {
      if (row >= 0 && phases.adjacent) std::copy_n(input, places.size(), image + row + places.front());
      for (size_t i = 0; i < places.size() && row >= 0 && !phases.adjacent; ++i) {
        if (places[i] >= 0) image[row + places[i]] = input[i];
      }
      input += places.size();
    }
  }

  /// Adds up the parts of one batch in a fixed order, whichever threads made them.
  static std::vector<T> summed(const std::vector<S>& parts, int64_t batch, int64_t count, int64_t size) {
    std::vector<T> total(static_cast<size_t>(size + kSlack));
    for (int64_t part = batch * count; part < (batch + 1) * count; ++part) {
      std::transform(total.begin(), total.begin() + size, parts.begin() + part * size, total.begin(),
                     std::plus<T>());
    }
    total.resize(static_cast<size_t>(size));
    return total;
  }

  void add_profile(const std::vector<T>& weights, const std::vector<T>& columns) {
    const T total = std::reduce(weights.begin(), weights.end());
    std::ranges::transform(weights, std::back_inserter(profile_.weights),
                           [=](T w) { return total > 0 ? w / total : w; });
    profile_.columns.insert(profile_.columns.end(), columns.begin(), columns.begin() + packed_.columns);
  }

  const Packed<T>& packed_;
  const Node& view_;
  const Memory& memory_;
  const PackOptions& options_;
  bool variances_;
  S* out_;
  Profile<T>& profile_;
  std::vector<S> weights_;
  std::vector<S> columns_;
};

}  // namespace

template <class T>
Packed<T> pack(const Node& contraction, const Node& view, const Memory& memory, const PackOptions& wanted) {
  const ProductKernels<T>& kernels = product_kernels<T>();
  const int64_t inner = contraction.window ? view.shape[2] : view.shape.end()[-2];
  PackOptions options = wanted;
  options.pairs = wanted.pairs && kernels.has_pairs && inner % 2 == 0;
  const int64_t elements = options.pairs ? inner / 2 : inner;

  Packed<T> packed;
  const bool narrow = std::is_same_v<T, double> && holds(DType::float32, memory.dtype) && !options.profiles;
  packed.packing = options.pairs ? Packing::pairs : narrow ? Packing::float32 : Packing::wide;
  std::optional<Phases> phases;
  int64_t batches = 0;
  int64_t pitch = 0;
  if (contraction.window) {
    phases.emplace(*contraction.window, Shape(view.shape.begin() + 3, view.shape.end()));
    const int64_t length = contraction.window->output.back();
    batches = view.shape[0] * view.shape[1];
    packed.terms = inner * std::ssize(phases->taps);
    packed.columns = phases->output_rows.back() + length;
    packed.panel_stride = kernels.panel;
    packed.batch_stride = element_count({elements, phases->size});
    for (const int64_t tap : phases->taps) {
      for (int64_t channel = 0; channel < elements; ++channel)
        packed.offsets.push_back(tap + channel * phases->size);
    }
    for (const int64_t row : phases->output_rows)
      packed.segments.push_back({row, std::ssize(packed.segments) * length, length});
  } else {
    packed.terms = inner;
    packed.columns = view.shape.back();
    batches = element_count(view.shape) / inner / packed.columns;
    pitch =
        std::min(packed.columns, kernels.panel);  // with few columns, the kernel reads on into the next term
    packed.panel_stride = elements * pitch;
    packed.batch_stride = ceil_div(packed.columns, kernels.panel) * packed.panel_stride;
    for (int64_t k = 0; k < elements; ++k) packed.offsets.push_back(k * pitch);
    packed.segments = {{0, 0, packed.columns}};
  }

  const int64_t count = element_count({batches, packed.batch_stride});
  const auto fill = [&]<class S>(bool variances, S* out, Profile<T>& profile) {
    if (out) std::fill_n(out + count, kSlack, 0);
    Packer<T, S> packer(packed, view, memory, options, variances, out, profile);
    phases ? packer.images(batches, *phases) : packer.matrices(batches, pitch);
    profile.weights.resize(profile.weights.size() + (options.profiles ? kSlack : 0));
    profile.columns.resize(profile.columns.size() + (options.profiles ? kSlack : 0));
  };
  std::byte* const values =
      packed.values.reserve((count + kSlack) * static_cast<int64_t>(narrow ? sizeof(float) : sizeof(T)));
  if (narrow) {
    fill(false, reinterpret_cast<float*>(values), packed.squares_profile);
  } else {
    fill(false, reinterpret_cast<T*>(values), packed.squares_profile);
  }
  if (memory.variance)
    fill(true, options.profiles ? nullptr : packed.variances.reserve(count), packed.variances_profile);
  return packed;
}

template Packed<float> pack(const Node&, const Node&, const Memory&, const PackOptions&);
template Packed<double> pack(const Node&, const Node&, const Memory&, const PackOptions&);

}  // namespace roundoff
