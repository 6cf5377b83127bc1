#pragma once

// Include before any Highway header. Each target costs compile time, so only the widths that differ in
// speed are built. The kernels keep vectors in arrays, which the scalable targets do not allow.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SCALAR | HWY_EMU128 | (HWY_ARCH_ARM_A64 ? HWY_NEON | (HWY_NEON << 1) : 0LL)))
