"""The tuned values that steer a classifier. Limits of memory stand beside the code that they bound.

The benchmark `classification_quality` guards the accuracy and the probabilities.
"""

# --- Through a space

#: Training blurs an item by its posterior variance, and by this many times the squared gap between neighbours. Past
#: a few dimensions, neighbours are nearly as far apart as classes are, and so the gap counts for less.
BLUR, FEW_DIMENSIONS = 2.0, 3
#: That gap is a median, for which this many items are enough.
MEASURED_GAPS = 256
#: Every round asks about every item that it is trained on. More than so many add time, but hardly any accuracy.
MOST_BOOSTED = 2**14
#: A sample of them keeps this many of each label, so that it loses no rare one.
FEWEST_OF_A_LABEL = 64

# --- Trials, which are short cross-validated runs

#: The training items are dealt into folds, of which only as many are run as hold out this many items.
FOLDS, ENOUGH_HELD_OUT = 4, 300
#: All folds together take this share of the model's rounds, which bounds their cost. Each takes at least so many.
TRIAL_SHARE_OF_ROUNDS, FEWEST_TRIAL_ROUNDS = 1 / 8, 400
#: A trial also scores this many unlabelled items, to see whether those have answers too.
PROBED_ITEMS = 64

# --- Calibration

#: The slope is also fitted after this part of a trial's rounds, to see how it changes.
EARLIER = 4
#: On a table, later rounds mostly use the same answers again, so the slope falls by a higher power than in a trial.
#: It was higher by 0.1 to 0.3 on each of eight simulated tables, from very sparse to dense.
REUSE_POWER = 0.2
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
