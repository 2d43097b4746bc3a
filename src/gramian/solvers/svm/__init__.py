"""The dual problem of the support vector machines, and its solvers."""
