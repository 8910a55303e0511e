"""One set of answers, written as each tool writes it."""

import csv
import gzip
import io
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

import dcomp

CASES = Path(__file__).parent / "cases"
CLEAN = [(1, 2, 3), (2, 3, 10), (10, 1, 2), (1, 2, 3)]
HEADER = "anchor,near,far\n"
BODY = "".join(f"{a},{b},{c}\n" for a, b, c in CLEAN)


def rows(table):
    """The rows in file order, one for each vote."""
    return [tuple(row) for row in table.to_array().tolist()]


def saved(folder, content, name="answers.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def quietly(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dcomp.DcompWarning)
        return dcomp.read(source, **options)


def as_csv(header, records, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *records] if header else records)
    return text.getvalue()


def triplet_files(folder, triplets, swaps):
    """Pairs of a path and its options. Where `swaps` is true, the nearer item was shown on the right."""
    shown = [
        (a, *((c, b) if swap else (b, c)), b, swap) for (a, b, c), swap in zip(triplets, swaps, strict=True)
    ]
    ours = as_csv(["anchor", "near", "far"], triplets)
    frame = pd.DataFrame(triplets, columns=["anchor", "near", "far"]).astype(str)
    texts = {
        "ours.csv": ours,
        "ours.csv.gz": gzip.compress(ours.encode()),
        "ours.txt": as_csv(frame.columns.tolist(), triplets, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC),
        "salmon.csv": as_csv(
            ["", "loser", "puid", "head", "winner"], [(0, c, "p", a, b) for a, b, c in triplets]
        ),
        "sides.csv": as_csv(["head", "left", "right", "winner"], [row[:4] for row in shown]),
        "next.csv": as_csv(["center_id", "left_id", "right_id", "winner_id"], [row[:4] for row in shown]),
        "labs.csv": as_csv(["Center", "Left", "Right", "Answer"], [row[:4] for row in shown], delimiter=";"),
        "mlds.csv": as_csv(
            ["resp", "S1", "S2", "S3"], [(int(not swap), x, a, y) for a, x, y, _, swap in shown]
        ),
        "next.json": json.dumps({"participant_responses": {"p": [{"q": [b, c, a]} for a, b, c in triplets]}}),
        "records.json": frame.to_json(orient="records"),
        "columns.json": frame.to_json(),
        "split.json": frame.to_json(orient="split"),
        "lines.jsonl": "".join(
            json.dumps(dict(zip(frame.columns, row, strict=True))) + "\n" for row in triplets
        ),
    }
    for name, content in texts.items():
        yield saved(folder, content, name), {}

    turk = [
        ('Which is\r\nmore, "alike"?', a, x, y, "right" if swap else "left") for a, x, y, _, swap in shown
    ]
    yield (
        saved(folder, as_csv(["Title", "Input.a", "Input.l", "Input.r", "Answer.pick"], turk), "mturk.csv"),
        {
            "kind": "triplet",
            "columns": "Input.a,Input.l,Input.r",
            "choice": "Answer.pick",
            "choice_values": "left,right",
        },
    )
    frame.to_parquet(folder / "ours.parquet")
    frame.to_excel(folder / "ours.xlsx", index=False)
    np.save(folder / "rows.npy", frame.to_numpy(dtype=str))
    with zipfile.ZipFile(folder / "ours.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/ours.csv", ours)
        archive.writestr("__MACOSX/data/._ours.csv", b"\0\5\26\7")
    for name in ("ours.parquet", "ours.xlsx", "rows.npy", "ours.zip"):
        yield folder / name, {"kind": "triplet"}
