"""The tuned values that steer `compare`. The benchmark `compare_quality` guards them.

Limits of memory stand beside the code that they bound.
"""

# --- The design

#: Fewer answers of a group, or of a rater, can show no difference.
FEWEST_OF_A_GROUP, FEWEST_OF_A_RATER = 20, 5
#: With fewer ways to exchange the raters' conditions, single questions are exchanged instead.
FEWEST_WAYS = 50

# --- The score vectors

#: The widest so many dimensions count, for the items and for the metric. Narrower ones add mostly noise.
ITEM_AXES, METRIC_AXES = 16, 8
#: Whitening adds at least this share of the mean variance, so that it does not blow up an empty direction.
LEAST_RIDGE = 0.02
#: Sharp answers that contradict an item's place would pass for lapses. So each item is taken to be off by this much.
ITEM_BLUR, METRIC_BLUR, STEP_BLUR = 0.3, 0.6, 0.15
#: A rater with another view looks like a guesser to the common space, and must not be silenced as one.
MOST_LAPSE = 0.3
#: A gradient misjudges a long move, so each item also tries steps. These are so many times the cloud's deviations.
N_STEPS, STEP_SIZE = 64, 0.65

# --- Kinds of raters

#: A kind needs so many raters, and this share of all, or a few outliers would make one.
MOST_KINDS, FEWEST_RATERS, LEAST_SHARE = 5, 3, 0.04
#: Two halves of an even spread are 3.5 of their own standard deviations apart.
SEPARATION = 4.5
#: Each further kind must gain this much in BIC, which is strong evidence on the usual scale.
BIC_PRICE = 6.0
#: A rater whose answers weigh less than this share of the median rater's gets no kind.
LEAST_WEIGHT = 0.25
