"""Machine learning from comparisons: "A is more like B than like C"."""

import lazy_loader

from dcomp import migrations as _migrations

__version__ = "0.3.0"

# Names load on first use, so that the command line starts without Dask or numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_migrations.find_former_modules()
