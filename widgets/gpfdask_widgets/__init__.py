"""Live views of a gpfdask run for Jupyter, and the same figures as one HTML file."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use: the report needs no Jupyter.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
