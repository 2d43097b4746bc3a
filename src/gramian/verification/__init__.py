"""Same or different, and who if anyone: pairs, verifiers, galleries and their error rates."""
