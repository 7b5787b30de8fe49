cpdef tuple check_bounds(bounds, n_dims=*, bint finite=*)
