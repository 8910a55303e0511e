from .intake.ingesting import ingest as ingest
from .maintenance.compaction import compact as compact
from .maintenance.vacuuming import vacuum as vacuum
from .opening import open_store as open_store
from .versions import is_store as is_store
