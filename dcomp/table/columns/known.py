"""The layouts that are known by their header, in order of preference."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class KnownLayout:
    """A tool's columns. Where a file matches several, the one that keeps positions comes first."""

    title: str
    kind: str
    columns: tuple[str, ...]
    choice: str | None = None
    choice_values: tuple[str, ...] | None = None


KNOWN_LAYOUTS = (
    KnownLayout("dcomp", "triplet", ("anchor", "near", "far")),
    KnownLayout("dcomp", "quadruplet", ("near1", "near2", "far1", "far2")),
    KnownLayout("dcomp", "most-central", ("center", "other1", "other2")),
    KnownLayout("dcomp", "odd-one-out", ("odd", "other1", "other2")),
    KnownLayout("Center/Left/Right/Answer", "triplet", ("center", "left", "right"), "answer"),
    KnownLayout("NEXT", "triplet", ("center_id", "left_id", "right_id"), "winner_id"),
    KnownLayout("NEXT JSON", "triplet", ("q_center", "q_winner", "q_loser")),
    KnownLayout("Salmon", "triplet", ("head", "left", "right"), "winner"),
    KnownLayout("Salmon", "triplet", ("head", "winner", "loser")),
    KnownLayout("THINGS", "odd-one-out", ("image1", "image2", "image3"), "choice", ("1", "2", "3")),
    KnownLayout("MLDS", "quadruplet", ("s1", "s2", "s3", "s4"), "resp", ("1", "0")),
    KnownLayout("MLDS triads", "triplet", ("s2", "s1", "s3"), "resp", ("1", "0")),
)

RATER_COLUMNS = ("rater", "puid", "participant_uid", "worker_id", "workerid", "participant", "participant_id")


def matching(folded_names: Collection[str]) -> Iterator[KnownLayout]:
    """Give the layouts whose columns are all among these names."""
    for layout in KNOWN_LAYOUTS:
        if layout.title == "MLDS triads" and "s4" in folded_names:
            continue
        if all(name in folded_names for name in (*layout.columns, layout.choice) if name):
            yield layout
