"""Operator families of the held-out corpora: each module emulates kernels and lists them in `OPS`."""
