"""The tuned values that steer the estimates of guessing. The benchmark `raters_quality` guards them.

Limits of memory stand beside the code that they bound.
"""

#: A space learns nothing from fewer rows in all, or for each item.
FEWEST_ROWS, ROWS_AN_ITEM_TO_FIT = 50, 20
#: However many raters there are, each is judged on so many rows, which is enough to tell a guesser.
FEWEST_ROWS_A_RATER = 50
#: If raters above this lapse rate, or with another view, gave this share of the rows, the spaces
#: are fitted again without them.
GUESSER, SHARE_TO_FIT_AGAIN = 0.7, 0.25

# --- Lapse rates

#: Options are grouped by how far their log odds lie below those of a guess. These are the groups' middles.
DEPTHS = (0.15, 0.5, 1.0, 1.6, 2.3, 3.2, 4.4, 6.0)
#: The prior standard deviation of the logarithm of the slope that raters share.
SLOPE_PRIOR = 0.5
#: How much the logarithms of their own slopes may spread around it.
SLOPE_SPREADS = (0.1, 0.25, 0.45)
#: The curve is never exactly logistic, so the shared slope is held to be no surer than so many options make it.
MOST_OPTIONS_FOR_THE_SLOPE = 4000
#: In a thin table, a rate whose interval is wider than this is left out.
WIDEST_INTERVAL = 0.5

# --- Views of their own

#: Raters above the first lapse rate are tried together, and those above the second alone.
TRIED_TOGETHER, TRIED_ALONE = 0.4, 0.2
#: All who are predicted worse than usual are tried together too, if one of them is by so many standard errors.
LAG_ERRORS = 2.5
#: Their rows are sampled again unless the first sample has so many for each item and each of them.
SUSPECT_ROWS_AN_ITEM, ROWS_A_SUSPECT = 40, 200
#: Each try costs several fits, so only so many points of view are looked for, and so many raters are tried alone.
MOST_CAMPS, MOST_ALONE = 3, 16
#: A fit's cost grows with the items, so fewer raters are tried alone among many.
ITEMS_FOR_ALL_ALONE = 4000
#: The rows for each item that a rater needs for a space of their own, and from which two folds do in place of four.
ROWS_AN_ITEM_ALONE, ROWS_AN_ITEM_FOR_HALVES = 5, 40
#: A view must predict a rater by so many standard errors. Under noise, folds that train each other have long tails.
VIEW_ERRORS = 4.0
#: Once it does, fewer show that another rater shares it.
FOLLOWER_ERRORS = 3.0
