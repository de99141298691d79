"""Arrays in HDF5 files and Zarr stores, here or behind a URL."""
