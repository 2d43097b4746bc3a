"""`TableFeatures`: a table of numbers, text and dates as rows of numbers."""

from gramian.features.tables_identifiers import find_identifiers

__all__ = ["find_identifiers"]
