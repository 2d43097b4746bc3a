"""Tables of numbers, text and dates as rows of numbers."""
