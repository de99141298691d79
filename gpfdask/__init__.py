"""From sequencing reads to variants and quality control, in one Dask pipeline."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use: `gpfdask --help` needs none.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("arrays")  # it needs an extra, and help() and `import *` load all that is listed
__dir__ = __all__.copy
