"""Backends that run in a Python worker."""
