"""From sequencing reads to variants in one fused, in-memory Dask pipeline."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use: `gpfdask --help` needs none.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
