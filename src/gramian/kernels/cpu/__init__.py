"""Gram operators and kernel values on the CPU."""
