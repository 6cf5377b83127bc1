/* The smallest backend. Build and run it with
 *   cc -shared -fPIC -I include examples/backend/relu.c -o relu.so
 *   roundoff run --backend relu.so -k relu/
 */
#include <roundoff/backend.h>

static int64_t offset_of(const roundoff_tensor* tensor, int64_t element) {
  int64_t offset = 0;
  for (int64_t axis = tensor->rank; axis-- > 0; element /= tensor->shape[axis])
    offset += element % tensor->shape[axis] * tensor->strides[axis];
  return offset;
}

static int32_t run(void* state, const roundoff_case* test, roundoff_reply* reply) {
  (void)state;
  if (test->call_count != 1) {
    reply->message = "one operator at a time";
    return ROUNDOFF_UNSUPPORTED;
  }
  const roundoff_tensor* x = &test->values[test->calls[0].arguments[0].integers[0]];
  const roundoff_tensor* y = &test->outputs[0];
  int64_t count = 1;
  for (int64_t axis = 0; axis < x->rank; ++axis) count *= x->shape[axis];
  for (int64_t i = 0; i < count; ++i) {
    const float value = ((const float*)x->data)[offset_of(x, i)];
    ((float*)y->data)[offset_of(y, i)] = value < 0 ? 0 : value;
  }
  reply->implementation = "scalar loop";
  return ROUNDOFF_RAN;
}

const roundoff_backend* roundoff_get_backend(void) {
  static const roundoff_backend backend = {
      .version = ROUNDOFF_BACKEND_VERSION, .name = "relu", .operators = "relu", .dtypes = "float32", .run = run};
  return &backend;
}
