"""Cython bindings: check shapes, release the GIL, make one call into C."""

import os

# A thread of GCC's OpenMP spins for some milliseconds before it sleeps. On a busy machine it then
# keeps the core from the very thread that it waits for. The library reads this as it is loaded.
if not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
    os.environ["GOMP_SPINCOUNT"] = "5000"
    try:
        from fastrbm._native import runtime  # noqa: F401
    finally:
        del os.environ["GOMP_SPINCOUNT"]
