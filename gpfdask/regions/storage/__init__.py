"""Datasets as files, in local folders or at the URLs of fsspec."""
