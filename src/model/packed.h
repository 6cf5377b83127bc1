#pragma once

#include <vector>

#include "model/operation.h"
#include "model/simd/kernels.h"

namespace roundoff {

/// Stands for a matrix m by weights[k] * columns[j], which is exact if m has rank one. For each matrix of a
/// batch.
template <class T>
struct Profile {
  std::vector<T> weights;
  std::vector<T> columns;
};

/// The right operand of a contraction, laid out for the product kernel. For a convolution it is the padded
/// input, split into phases by the stride, so that each tap reads it at an offset and nothing is repeated.
template <class T>
struct Packed {
  struct Segment {
    int64_t from;  // among the kernel's columns
    int64_t to;    // among the node's
    int64_t length;
  };

  Packing packing = Packing::wide;
  int64_t terms = 0;
  int64_t columns = 0;
  int64_t panel_stride = 0;
  int64_t batch_stride = 0;
  std::vector<int64_t> offsets;  // of each term, or pair of terms
  std::vector<Segment> segments;
  Buffer<std::byte> values;
  Buffer<T> variances;  // none if there are profiles
  Profile<T> squares_profile;
  Profile<T> variances_profile;

  const void* panel(int64_t batch, int64_t index) const {
    const size_t size = packing == Packing::wide ? sizeof(T) : sizeof(float);
    return values.data() + static_cast<size_t>(batch * batch_stride + index * panel_stride) * size;
  }
};

struct PackOptions {
  bool pairs = false;  // both operands are exactly bfloat16
  bool profiles = false;
  bool flushes = false;
};

template <class T>
Packed<T> pack(const Node& contraction, const Node& view, const Memory& memory, const PackOptions& options);

template <class T>
struct ContractScratch {
  Buffer<T> lhs;
  Buffer<T> sums;
  Buffer<T> noises;
  std::vector<RowWeights> weights;
};

/// `rhs` is the view that was packed. With profiles in `packed`, the variances are estimates, and the left
/// operand may still be `unread`.
template <class T>
void evaluate_contract(const Operation<T>& op, const Node& rhs, const Packed<T>& packed,
                       const std::optional<Strided>& unread, ContractScratch<T>& scratch);

}  // namespace roundoff
