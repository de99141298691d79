"""How the plan of a query runs on Dask."""
