"""The operators and the backends of `backend_corpus`."""
