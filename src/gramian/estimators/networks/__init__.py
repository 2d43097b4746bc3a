"""Networks of Gaussian units."""
