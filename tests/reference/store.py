"""A store, read as docs/store-format.md describes it, with no code of dcomp's."""

import gzip
import json
from collections import Counter

import fsspec
import pyarrow.parquet as pq

ITEM_COLUMNS = {
    "triplet": ["anchor", "near", "far"],
    "quadruplet": ["near1", "near2", "far1", "far2"],
    "most-central": ["center", "other1", "other2"],
    "odd-one-out": ["odd", "other1", "other2"],
}


def stored_rows(url, storage_options=None):
    """How often the latest version holds each row of ids, as text."""
    fs, root = fsspec.url_to_fs(str(url), **(storage_options or {}))
    fs.invalidate_cache()
    manifest = json.loads(fs.cat_file(max(fs.glob(f"{root}/manifests/*.json"))))

    def list_file(path):
        return json.loads(gzip.decompress(fs.cat_file(f"{root}/{path}")))

    if manifest["format"] >= 2:
        last = list_file(manifest["lists"]["data"])
        manifest["data"] = [
            file for part in [*map(list_file, last["earlier"]), last] for file in part["entries"]
        ]

    def rows_of(file):
        with fs.open(f"{root}/{file['path']}") as stream:
            return pq.read_table(stream).to_pylist()

    ids = {row["code"]: str(row["id"]) for row in rows_of(manifest["items"])}
    return Counter(
        tuple(ids[row[column]] for column in ITEM_COLUMNS[manifest["kind"]])
        for file in manifest["data"]
        for row in rows_of(file)
    )
