"""Readers of arrays and of sparse rows."""
