"""The tuned values that steer a space. Limits of memory stand beside the code that they bound.

The rounds of each kind of fit are in `fitting.recipes`. The benchmark `space` and the tests of quality guard
the fit, and `compare_quality` the terms.
"""

from typing import NamedTuple

# --- The prior

#: At 1, variational Bayes drops dimensions that the answers do support. Far below, it keeps some that are noise.
PRIOR_WEIGHTS = (1.4, 1.15, 0.95, 0.8, 0.67, 0.56, 0.46, 0.37, 0.28, 0.2, 0.12, 0.06, 0.03, 0.015)
#: For a fit that tries no other.
USUAL_PRIOR_WEIGHT = 0.67
#: With so few answers about an item, the usual weight would prune every dimension.
SPARSE_PRIOR_WEIGHT, SPARSE_ANSWERS = 0.3, 15
#: The rate of the exponential prior that makes non-negative dimensions sparse.
SPARSITY = 10.0
#: Two non-negative dimensions that correlate by more than this become one.
SAME_DIMENSION = 0.85
#: A rater's lapse rate is shrunk toward the common one as by so many answers.
LAPSE_PRIOR_ANSWERS = 8.0
#: The kernel on features is a Gaussian one plus this much of a linear one, which carries a trend beyond known items.
LINEAR_SHARE = 0.1

# --- The rounds


class Pace(NamedTuple):
    """How rounds move the items.

    Attributes:
        rows_an_item: a batch has so many rows for each item.
        cold_rate: a cold stage's share of a Newton step, where one batch is the whole table.
        momentum: the share of the running gradient that a round keeps.
        forgetting: the share of the curvature that a round replaces. It must be well below 1 - `momentum`: under
            sharp answers, the step of an old gradient would otherwise never shrink.
        reviews: the axes, the prior and the lapse rates are learnt again about so often in a stage.
        full_rate_share, last_rate: steps keep their size for this share of a stage, and then fall to this share of it.
    """

    rows_an_item: int
    cold_rate: float
    momentum: float
    forgetting: float
    reviews: int
    full_rate_share: float
    last_rate: float


#: Many short rounds get more from each row. Few long ones suit a scheduler, from so many items.
SHORT_ROUNDS, LONG_ROUNDS = Pace(16, 0.9, 0.7, 0.1, 8, 0.3, 0.02), Pace(50, 1.7, 0.5, 0.2, 40, 0.5, 0.05)
FEWEST_ITEMS_FOR_LONG_ROUNDS = 4096
#: With fewer answers about an item, short rounds get half the reviews. All would prune dimensions that do predict.
ANSWERS_FOR_ALL_REVIEWS = 120
#: In short rounds, cold stages and heats take the dimensions' prior variances to these powers. A narrow dimension
#: would otherwise vanish before it has found its shape.
COLD_TEMPERING, HEAT_TEMPERING = 0.7, 0.8
#: From so many answers about an item, only cold stages do. Heats would keep dimensions that are noise.
ANSWERS_FOR_PLAIN_HEATS = 200
#: Under a weak prior, the coordinates' scale drifts between reviews.
MOST_ROUNDS_UNREVIEWED = 16
#: Features reach the prior only through reviews, and a sparse table has no structure without them.
MOST_ROUNDS_WITH_FEATURES = 4
#: The rates of later stages, as shares of the cold one.
HEAT_RATE, POLISH_RATE, FINAL_RATE = 0.5, 0.42, 0.3
#: The shares of the curvature that the rounds of a later stage replace add up to at most this.
FORGOTTEN_IN_A_STAGE = 3.0
#: The link's share of its Newton step.
LINK_RATE = 0.5
#: The share of the guesses so far that counts in the next review.
KEPT_GUESSES = 0.3
#: In this first share of a cold stage, neither the link nor the prior is learnt.
COLD_SHARE = 0.1
#: The prior starts with this share of its weight, and would gain all of it over this share of a cold stage.
FIRST_WEIGHT_SHARE, RISING_SHARE = 0.2, 0.3
#: Among more items, structure emerges from noise much sooner under the dot product.
MOST_ITEMS_BY_DISTANCE = 1000

# --- The search

#: The first heat and the later ones take folds until they have so many held-out rows, or so many folds.
FIRST_HEAT, LATER_HEATS = (2000, 2), (4000, 3)
#: For the one cold fit from which all candidates of a large table start.
START_PRIOR_WEIGHT = 0.56
#: Under other settings, a dimension starts with at least this share of the mean prior variance.
REVIVED_SHARE = 0.25
#: Each step away from the usual weight must raise the held-out log likelihood by this much.
WEIGHT_PRICE = 0.5
#: A line in the order of the items' ids stays, unless another start raises it by this much.
ORDER_BONUS = 6.0
#: A weaker prior than this prunes no dimension.
WEAK_PRIOR_WEIGHT = 0.1
#: The chosen settings are trained with so many dimensions beyond the useful ones.
SPARE_DIMENSIONS = 2
#: Distances are easier to read, so the dot product must raise the held-out log likelihood by this much.
DOT_PRICE = 3.0
#: A dimension stays if it raises the held-out log likelihood by so much, and by this share.
DIMENSION_PRICE, DIMENSION_SHARE = 1.5, 2e-5
#: A dimension whose means have less than this share of their posterior's variance is not even tried.
DEAD_SHARE = 0.01
#: It is averaged over so many refits to resampled answers.
STABILITY_RESAMPLES = 4
#: A warm start keeps its settings until the table has grown or shrunk by this factor.
GROWTH_TO_SEARCH_AGAIN = 1.5

# --- The posterior

#: The fit counts each answer 1 / `prior_weight` times, and holds the coordinates independent. In simulations, the
#: precision that its answers add is right once it is multiplied by `prior_weight` to this power, over this number.
TRUST_POWER, TRUST_DIVISOR = 1.5, 1.2
#: How much the variance of the similarities flattens a prediction. For two independent options it would be pi / 4,
#: but pairs that share an item vary together.
MODERATION = 0.6
#: An item is well answered with so many answers and questions, and this share of the usual item's answers. One with
#: fewer lies near the prior's centre, and would pass for typical.
ENOUGH_ANSWERS, ENOUGH_QUESTIONS, SHARE_OF_USUAL = 10, 5, 0.1

# --- Terms for each value of `by`

#: Each dimension's prior variance is shrunk toward that of all, as by so many well-measured values.
POOLING = 3.0
#: Full steps would swing between more sharpness and fewer lapses.
WEIGHT_RATE = 0.8
#: A value needs so many rows about an item to get an offset for it.
ROWS_FOR_AN_OFFSET = 3
#: That no item has offsets is preferred, as if so many more items had none, and by this much log likelihood.
STILL_ITEMS, OFFSET_PRICE = 5.0, 4.0
#: Sharp answers that contradict an item's place would pass for lapses. So the evidence and the first steps take
#: each item to be off by this much.
OFFSET_BLUR = 0.3
#: For the blurred and the plain steps. All of a row's items move at once, so each takes a share of its Newton step.
OFFSET_RATES = (0.8, 0.8, 0.8), (0.6, 0.6, 0.6, 0.5, 0.4)
#: The axes stay unless the values differ between them by so many standard deviations.
AXIS_DEVIATIONS = 3.0
