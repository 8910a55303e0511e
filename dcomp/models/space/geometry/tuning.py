"""The tuned values that steer a space with features. The benchmark `features_quality` guards them."""

#: Features that spread over so many effective dimensions are compared by their centred cosine, as embeddings are.
#: With fewer, an item's distance from the centre says too much to be dropped.
DIMENSIONS_FOR_COSINE = 20
#: The kernel's inputs have this mean squared length. Longer ones let an answer reach fewer neighbours.
KERNEL_LENGTH = 1.0

#: The answers change the geometry along so many of its widest axes.
CHANGED_AXES = 64
#: The change's prior variance along an axis goes by the axis's own variance to this power.
CHANGE_POWER = 0.5
#: Its summed prior variances, which are tried in turn while held-out answers gain. The geometry's own is 1.
CHANGE_VARIANCES = (0.05, 0.15, 0.45, 1.35, 4.0, 12.0)

#: What the log likelihood must gain for each step away from the features as they came: to another measure or other
#: weights of the sets, to a larger change, to a learnt part beside them.
START_PRICE, CHANGE_PRICE, LEARNT_PRICE = 4.0, 1.0, 2.0
#: What it must gain from keeping the geometry beside a learnt part, since that makes a space many times wider.
GEOMETRY_PRICE = 3.0
#: If the features leave more than this share of the learnt variance open, the answers are also fitted without them.
#: Their prior then stays only if it lowers the log loss by this share, since two sparse fits differ so much by chance.
WEAK_PRIOR, WEAK_PRIOR_GAIN = 0.7, 0.01
#: Beside a learnt part, the narrowest axes are dropped up to this share of the variance.
DROPPED_SHARE = 0.002

#: Before any answers, the options' scores differ by about this much, and this share of answers are taken for guesses.
FIRST_SCORE_GAP, FIRST_LAPSE = 1.2, 0.2
#: An item's variance is at most this share of the geometry's, and adds at most this variance to a score: sharp
#: answers that agree with the features show that the items lie where those put them.
VARIANCE_SHARE, SCORE_VARIANCE = 0.1, 0.25
#: With at most this share of an unknown item's variance, an item is placed well enough to be a neighbour.
WELL_PLACED = 0.5
