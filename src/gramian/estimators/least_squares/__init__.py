"""Kernel machines that are fitted by least squares."""
