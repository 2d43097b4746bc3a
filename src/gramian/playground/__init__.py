"""A window in which to place points and watch a model fit them."""
