"""Reading ONNX models. Imported only when `fn` is one."""
