"""The tuned values that steer the checks of raters. The benchmark `raters_quality` guards them.

The thresholds that users can set are in `concerns`, and limits of memory stand beside the code that they bound.
"""

#: A space learns nothing from fewer rows in all, or for each item.
FEWEST_ROWS, ROWS_AN_ITEM_TO_FIT = 50, 20
#: However many raters there are, each is judged on so many rows, which is enough to tell a guesser.
FEWEST_ROWS_A_RATER = 50
#: One failed catch trial can be a slip, and the mean of a few times says little.
FEWEST_FAILED, FEWEST_TIMED = 2, 10

# --- Telling a minority from guessers

#: The suspects are sampled again unless the first sample has so many of their rows for each item and each of them.
SUSPECT_ROWS_AN_ITEM, ROWS_A_SUSPECT = 40, 200
#: Each try costs several fits, so only so many points of view are looked for, and so many raters are tried alone.
MOST_CAMPS, MOST_ALONE = 3, 16
#: A fit's cost grows with the items, so fewer raters are tried alone among many.
ITEMS_FOR_ALL_ALONE = 4000
#: The rows for each item that a rater needs for a space of their own, and from which two folds do in place of four.
ROWS_AN_ITEM_ALONE, ROWS_AN_ITEM_FOR_HALVES = 3, 40
