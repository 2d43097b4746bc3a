"""Low-rank (Nystrom) fits: f(x) = b + sum_j a_j k(x, c_j) over m landmarks c_j, on all the rows.

They minimise sum_i w_i loss(f(x_i), y_i) + a'Ka / (2 C), where K is the landmarks' Gram matrix.
Rows are met in passes, so the memory is that of a few m x m matrices.
"""
