"""Rough seconds that one core takes for each kind of work.

Solvers choose between methods by formulas over these rates, and never by the clock, so that results
repeat. Only their ratios matter much. The rates of one formula were fitted together.
"""

# Kernel values.
NANOSECOND = 1e-9
STORED_VALUE = 1e-9  # gathered from a stored matrix
CACHED_VALUE = 5e-10  # read in order from the kernel cache
WRITTEN_VALUE = 3e-9  # written to fresh memory
MIRRORED_VALUE = 6e-9  # copied across the diagonal
WORTH_CACHING = 1.5e-9  # a cheaper value is as quick to compute again as to fetch
WORTH_STORING = 2e-9  # the same, for a whole matrix that a search shares
WEIGHTED_VALUE = 1.5e-10  # multiplied by a weight and summed
PACKED_ENTRY = 4e-9  # of a row that is gathered for BLAS
STREAMED_ENTRY = 7e-10  # of a row in a dot product
GATHERED_ENTRY = 3e-9  # of a row that is copied in float64

# Dense linear algebra. A factorisation's rate is for each unit of the cube of its side.
FLOAT32_FLOP = 1.2e-11
RIDGE_FLOP = 1e-11
HESSIAN_FLOP = 7e-12
BLOCKED_CHOLESKY_FLOP = 5e-12
SCATTER_FLOP = 1.4e-11
OUTER_PRODUCT_FLOP = 1.6e-11
OUTER_PRODUCT_ENTRY = 1.5e-9
SPARSE_SCATTER_VALUE = 4e-9
TRIANGULAR_SOLVE_ENTRY = 1e-9
VECTOR_ENTRY = 4e-9  # in a few passes of NumPy over a vector

# Python's share of one iteration.
ROUND = 1e-4
SWEEP = 2e-5
QUASI_NEWTON_STEP = 2e-4
NEWTON_STEP = 3e-4

# Support vector machines.
SMO_STEP = 6e-8
SMO_SCANNED_BYTE = 1e-10
SMO_BLOCK_VALUE = 2e-9  # the steps of a whole solve, for each value of its block
SETUP_VARIABLE = 3e-7
KKT_VARIABLE = 1e-8
NEWTON_VARIABLE = 5e-8
SWEEP_VARIABLE = 4e-8
SWEEP_ENTRY = 2e-9
WORKING_SETS = 0.004  # the rounds of one problem, beside their kernel values
INDEXED_WORKING_SETS = 0.015  # where each round builds an inverted index
TOURNAMENT_CLASS = 2e-3

# Linear models: scoring a row and pulling it back. A product is an entry times an output.
DENSE_ROW, DENSE_OUTPUT, DENSE_ENTRY, DENSE_PRODUCT = 1e-8, 2e-9, 3e-10, 7e-11
SPARSE_ROW, SPARSE_OUTPUT, SPARSE_ENTRY, SPARSE_PRODUCT = 2e-8, 4e-9, 1.5e-9, 1e-10
# The same in float64, for conjugate gradients.
CG_DENSE_ENTRY, CG_DENSE_PRODUCT, CG_SPARSE_PRODUCT = 2e-9, 6e-11, 3e-10
CENTRED_ENTRY = 1e-9
SPARSE_OUTER_ENTRY, SPARSE_OUTER_PAIR = 4e-9, 7e-10
QUASI_NEWTON_UNKNOWN = 4e-8
HESSIAN_SAMPLED_ROW = 2e-8
CONTEST = 3e-5

# Threads.
WORTH_THREADS = 3e-4  # a shorter job does not repay waking them
SHORTEST_TASK, LONGEST_TASK = 2e-4, 0.03  # shorter ones lose to hand-over; longer ones delay Ctrl-C
USUAL_TASK = 2e-3
