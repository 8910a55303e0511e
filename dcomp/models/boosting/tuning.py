"""The tuned values that steer a classifier. Limits of memory stand beside the code that they bound.

The benchmark `classification_quality` guards the accuracy and the probabilities.
"""

# --- Through a space

#: Training blurs an item by its posterior variance, and by this many times the squared gap between neighbours. Past
#: a few dimensions, neighbours are nearly as far apart as classes are, and so the gap counts for less.
BLUR, FEW_DIMENSIONS = 2.0, 3
#: That gap is a median, for which this many items are enough.
MEASURED_GAPS = 256
#: A space is wide from so many dimensions, which it seldom has without features.
WIDE = 48
#: There, up to so many unlabelled items for each training item may stand in.
MOST_OTHERS_AN_ITEM = 8
#: The inverse penalty of the regression that must agree, for coordinates whose variances sum to 1.
REGRESSION_C = 50.0
#: And the partner in a pair meets a rival for every so many labels, up to so many rivals.
LABELS_A_RIVAL, MOST_RIVALS = 8, 12
#: Every round asks about every item that it is trained on. More than so many add time, but hardly any accuracy.
MOST_BOOSTED = 2**14
#: A sample of them keeps this many of each label, so that it loses no rare one.
FEWEST_OF_A_LABEL = 64

# --- Trials, which are cross-validated runs

#: The training items are dealt into so many folds. A table's answers among them fall with the cube of their number,
#: so the trial that calibrates a model on a table takes more folds. So does one with few items.
FOLDS, FINE_FOLDS, FEW_ITEMS = 4, 8, 600
#: Folds are run until the held-out items are this many, and the standard error of their accuracy is this small. An
#: item with several labels says more.
FEWEST_HELD_OUT, ENOUGH_ERROR, ENOUGH_ERROR_IF_SEVERAL = 150, 0.015, 0.025
#: Each fold takes this share of the model's rounds, and at least so many.
TRIAL_SHARE_OF_ROUNDS, FEWEST_TRIAL_ROUNDS = 1 / 4, 400
#: On a table, later rounds use the same answers again, which no shorter run foresees. So a first trial with this share
#: of the rounds only chooses the way. Unless it is this accurate, one of full length follows.
FIRST_SHARE_OF_ROUNDS, NEARLY_PERFECT = 1 / 16, 0.97
#: A trial also scores this many unlabelled items, to see whether those have answers too.
PROBED_ITEMS = 64

# --- Calibration

#: The slope is also fitted after this part of a trial's rounds, to see how it changes.
EARLIER = 4
#: The variances of the errors that held-out items are given, as multiples of the space's mean variance. They span
#: items from the well answered to the nearly unknown.
ERROR_VARIANCES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
#: A fold judges at most so many items. Few items are copied, until this many get each of the errors.
MOST_JUDGED, FEWEST_BLURRED = 1000, 400

# --- Warnings

#: A model that leaves more than this share of the other items unknown gets a warning.
MANY_UNKNOWN = 0.1
#: Counting those takes a pass. It is made if a trial left some unknown, or an item can expect fewer votes than this.
FEW_VOTES = 10
#: Scores that say nothing of the labels seldom gain so much log likelihood on held-out items.
LEAST_GAIN = 2.0
#: On fewer held-out items, useful scores often gain less too.
FEWEST_FOR_A_WARNING = 40
