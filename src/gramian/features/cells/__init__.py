"""The one reader of numbers, dates, missing marks and spellings, for files and data frames."""
