/* What `roundoff run` needs of a backend. A shared library exports roundoff_get_backend; nothing links to
 * roundoff. */
#ifndef ROUNDOFF_BACKEND_H
#define ROUNDOFF_BACKEND_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ROUNDOFF_BACKEND_VERSION 1

/* Strides count elements, and may be zero. */
typedef struct roundoff_tensor {
  void* data;        /* in host memory; null for a value that the backend is to compute */
  const char* dtype; /* PyTorch's name, such as "bfloat16" */
  int64_t rank;
  const int64_t* shape;
  const int64_t* strides;
} roundoff_tensor;

enum { ROUNDOFF_INTEGERS, ROUNDOFF_NUMBERS, ROUNDOFF_TEXT, ROUNDOFF_VALUES };

/* A single number is a list of one, a flag is an integer, and a dtype is text. */
typedef struct roundoff_argument {
  const char* name; /* of the parameter, as in ATen */
  int32_t kind;
  int64_t count;
  const int64_t* integers; /* for ROUNDOFF_VALUES, positions in the case's `values` */
  const double* numbers;   /* for ROUNDOFF_INTEGERS too */
  const char* text;
} roundoff_argument;

typedef struct roundoff_call {
  const char* op; /* ATen's name and semantics; an argument that is left out takes its default */
  int64_t argument_count;
  const roundoff_argument* arguments;
  int64_t result_count;
  const int64_t* results; /* positions in the case's `values` */
} roundoff_call;

/* Valid during `run`. Inputs must not change, unless an output lies in the same memory. */
typedef struct roundoff_case {
  int64_t value_count;
  const roundoff_tensor* values; /* the inputs, and the dtype and shape of every result */
  int64_t call_count;
  const roundoff_call* calls; /* in an order in which they can run */
  int64_t output_count;
  const int64_t* output_values;
  const roundoff_tensor* outputs; /* the buffer for each of those: poisoned, guarded and maybe strided */
} roundoff_case;

enum { ROUNDOFF_RAN, ROUNDOFF_UNSUPPORTED, ROUNDOFF_FAILED };

/* The backend owns the text, until the same thread calls it again. Each may stay null. */
typedef struct roundoff_reply {
  const char* implementation; /* which kernels ran */
  const char* message;        /* why the case is unsupported, or failed */
  const char* fallback;       /* what ran in place of the kernels under test, if anything did */
} roundoff_reply;

/* A fault that `--inject` can switch on, to show that the tests would find it. */
typedef struct roundoff_fault {
  const char* name;
  const char* op; /* one whose cases show it */
  const char* description;
} roundoff_fault;

typedef struct roundoff_backend {
  int32_t version; /* ROUNDOFF_BACKEND_VERSION */
  const char* name;
  const char* operators; /* separated by spaces; other cases are unsupported, and never reach `run` */
  const char* dtypes;    /* likewise, for every tensor of a case */
  const char* precision; /* as for --precision; null for the default */
  int64_t fault_count;
  const roundoff_fault* faults;

  /* Both may be null. `fault` is null or one of `faults`. If `open` sets a message, the backend cannot start.
   */
  void* (*open)(const char* fault, roundoff_reply* reply);
  void (*close)(void* state);
  /* Returns ROUNDOFF_RAN once the outputs are written. It must not throw. With --threads, several threads
   * call it at once. */
  int32_t (*run)(void* state, const roundoff_case* test, roundoff_reply* reply);
  /* May be null. How many buffers, handles or bytes it holds between cases; a count that keeps growing is a
   * leak. */
  int64_t (*live_objects)(void* state);
} roundoff_backend;

const roundoff_backend* roundoff_get_backend(void);

#ifdef __cplusplus
}
#endif

#endif
