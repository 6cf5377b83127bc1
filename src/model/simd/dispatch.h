#pragma once

// Highway dispatches plain functions only, so each kernel file exports one getter for each arithmetic.
#define ROUNDOFF_EXPORT_KERNELS(Table, getter)       \
  HWY_EXPORT(getter##_float);                        \
  HWY_EXPORT(getter##_double);                       \
  template <>                                        \
  const Table<float>& getter<float>() {              \
    return *HWY_DYNAMIC_DISPATCH(getter##_float)();  \
  }                                                  \
  template <>                                        \
  const Table<double>& getter<double>() {            \
    return *HWY_DYNAMIC_DISPATCH(getter##_double)(); \
  }

#define ROUNDOFF_DEFINE_KERNELS(Table, getter, make)   \
  const Table<float>* getter##_float() {               \
    static const Table<float> table = make<float>();   \
    return &table;                                     \
  }                                                    \
  const Table<double>* getter##_double() {             \
    static const Table<double> table = make<double>(); \
    return &table;                                     \
  }
