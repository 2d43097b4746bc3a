"""Tasks and rows on a Dask cluster."""
