"""What dcomp knows of survey tools: their headers, their names for the rater, and their marks for bad work."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from dcomp.data.table.kinds import KINDS, PREFERENCE

TRIAL_LIST = "trial list"


@dataclass(frozen=True)
class KnownLayout:
    """A tool's columns, in lower case. They are the items as shown if there is a `choice`. * stands for a number."""

    title: str
    kind: str
    columns: tuple[str, ...]
    choice: str | None = None
    choice_values: tuple[str, ...] | None = None
    no_choice: tuple[str, ...] = ()
    """The codes in `choice` for a question that was not answered."""
    rater: str | None = None
    """A name that means the rater in this tool only."""
    unless: str | None = None
    """A column that rules this layout out."""
    worst: str | None = None
    """The column of the worst item, where `choice` has the best."""


# Those of preferences are in preferences.py, since their first rows must be looked at too.
_BY_NAME = {name: kind for name, kind in KINDS.items() if name != PREFERENCE}
# In order of preference: where a file matches several, the one that keeps positions comes first.
KNOWN_LAYOUTS = (
    *(
        KnownLayout(TRIAL_LIST, name, kind.shown, "choice", None if kind.picks_an_item else kind.sides)
        for name, kind in _BY_NAME.items()
    ),
    *(KnownLayout("dcomp", name, kind.columns) for name, kind in _BY_NAME.items()),
    KnownLayout("Center/Left/Right/Answer", "triplet", ("center", "left", "right"), "answer"),
    KnownLayout("NEXT", "triplet", ("center_id", "left_id", "right_id"), "winner_id"),
    KnownLayout("NEXT", "triplet", ("target_center", "target_left", "target_right"), "target_winner"),
    KnownLayout("NEXT JSON", "triplet", ("q_center", "q_winner", "q_loser")),
    KnownLayout("Salmon", "triplet", ("head", "left", "right"), "winner"),
    KnownLayout("Salmon", "triplet", ("head", "winner", "loser")),
    KnownLayout("THINGS", "odd-one-out", ("image1", "image2", "image3"), "choice", ("1", "2", "3")),
    KnownLayout("MLDS", "quadruplet", ("s1", "s2", "s3", "s4"), "resp", ("1", "0"), ("-1",), "obs"),
    KnownLayout(
        "MLDS triads", "triplet", ("s2", "s1", "s3"), "resp", ("1", "0"), ("-1",), "obs", unless="s4"
    ),
    *(
        KnownLayout("anchor/positive/negative", "triplet", (anchor, "positive", negative))
        for negative in ("negative", "negative_*")
        for anchor in ("anchor", "query")
    ),
    KnownLayout("query/pos/neg", "triplet", ("query", "pos", "neg")),
)

RATER_COLUMNS = (
    *("rater", "puid", "participant_uid", "worker_id", "workerid", "participant", "participant_id"),
    *(
        "rater_id",
        "subject_id",
        "subjectid",
        "subject",
        "prolific_pid",
        "annotator",
        "annotator_id",
        "observer",
    ),
)

TIME_COLUMNS = (
    *(
        "rt",
        "response_time",
        "reaction_time",
        "responsetime",
        "reactiontime",
        "response time",
        "reaction time",
    ),
    *("rt_ms", "response_time_ms", "latency"),
)

BLANKS = ("NA", "<NA>", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None")
"""What R, pandas, Excel and jsPsych write where a choice or a count is missing."""


@dataclass(frozen=True)
class VoidMark:
    """How a tool marks work that does not count. All names are in lower case."""

    reason: str
    """Under which such rows are counted."""
    columns: str
    """A regular expression for the column's name."""
    cells: str
    """A regular expression for the mark."""
    beside: tuple[str, ...] = ()
    """Columns of which the table must have one, where the mark alone could mean anything."""

    @property
    def is_word(self) -> bool:
        """Whether a column of numbers cannot hold it."""
        return not re.fullmatch(self.cells, "1") and not self.beside


_QUALTRICS = ("responseid", "response id", "recordeddate", "distributionchannel", "startdate")
_YES = "true|1|yes"
CANCELLED = VoidMark("cancelled", "was_cancelled", _YES)  # Label Studio has it in each annotation.
VOID_MARKS = (
    # Mechanical Turk, Prolific and Gorilla.
    VoidMark("rejected", "(assignment|participant )?status", "rejected.*|returned|timed-out"),
    VoidMark("preview", "assignment_?id", "assignment_id_not_available"),
    # Qualtrics, with words or with numbers.
    VoidMark("preview", "status", "(offline )?survey (preview|test).*"),
    VoidMark("preview", "status", "1|2|9|17", _QUALTRICS),
    VoidMark("preview", "distributionchannel", "preview|test"),
    VoidMark("spam", "status", "(imported )?spam"),
    VoidMark("spam", "status", "8|12", _QUALTRICS),
    CANCELLED,
    VoidMark(
        "practice",
        "((trial|block|task|test|exp)[ _.]?)?(phase|stage|part|type)|block|task|display",
        "practi[cs]e([ _-]?(trials?|block|phase))?[ _-]?[0-9]*",
    ),
    VoidMark("practice", "(is_?)?practi[cs]e(_?trial)?", _YES),
    VoidMark("practice", r"practi[cs]e\w*\.thisn", "[0-9]+"),  # PsychoPy counts the trials of each loop.
)


def matching(folded_names: Collection[str]) -> Iterator[KnownLayout]:
    """The layouts whose columns are all among these names."""
    for layout in KNOWN_LAYOUTS:
        needed = [name for name in (*layout.columns, layout.choice) if name]
        if layout.unless not in folded_names and all(
            name in folded_names or name.replace("*", "1") in folded_names for name in needed
        ):
            yield layout
