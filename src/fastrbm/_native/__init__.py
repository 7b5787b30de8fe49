"""Cython bindings: check shapes, release the GIL, make one call into C."""
