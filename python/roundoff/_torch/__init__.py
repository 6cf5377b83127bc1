"""Tracing PyTorch programs. Imported only when `fn` is one."""
