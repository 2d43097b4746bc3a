"""Readers of tables: text, workbooks, Parquet and ARFF."""
