"""Radial basis function networks: f(x) = b + sum_k w_k exp(-gamma_k |x - c_k|^2)."""
