"""The store: versions of a table of comparisons, in a folder or under a bucket prefix."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
