from .compaction import compact as compact
from .ingesting import ingest as ingest
from .opening import open_store as open_store
from .vacuuming import vacuum as vacuum
from .versions import is_store as is_store
