"""BLAST+ on parts of a database, with the rows of a search of the whole."""

import lazy_loader

# The names are listed in __init__.pyi, and load on first use: `gpfdask --help` reads the flags.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
