"""Plain arrays in and out: nothing here imports Dask or pandas."""
