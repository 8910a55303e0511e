"""Colours that colour-blind readers can tell apart, for the plots and the report."""

# Okabe and Ito's palette. Yellow comes last because it is faint on white.
CATEGORIES = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
    "#F0E442",
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
MAIN = CATEGORIES[0]
ACCENT = CATEGORIES[3]
NEUTRAL = "#888888"
STRIPE = "#F1F3F6"
SEQUENTIAL = "viridis"
DIVERGING = "PuOr_r"


def colour(category: int) -> str:
    """The colour of a category by its number; a negative number means none."""
    return NEUTRAL if category < 0 else CATEGORIES[category % len(CATEGORIES)]


def marker(category: int) -> str:
    """A second cue besides colour. Seven shapes against eight colours give 56 combinations."""
    return MARKERS[max(category, 0) % len(MARKERS)]
