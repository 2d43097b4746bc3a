"""The results of the studies, as sentences and as sections of a report."""
