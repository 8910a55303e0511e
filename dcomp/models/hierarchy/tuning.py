"""The tuned values that steer trees and groups. Limits of memory are in `limits`, or beside the code that they bound.

The benchmark `groups_quality` guards the groups, their number, and trees through a space.
"""

# --- Asking an oracle

#: Without a budget, an oracle gets this many random questions for each pair of items, up to a most.
QUESTIONS_PER_PAIR, MOST_QUESTIONS = 200, 100_000_000
#: Without a budget, 4kal-active takes this many references, and this many times ln(n) landmarks.
REFERENCES, LANDMARKS_PER_LOG = 16, 16
#: A budget goes to landmarks first, once there are this many references.
FEWEST_REFERENCES = 8

# --- Trees through a space

#: The linkage's work grows as the square of its leaves. So more than `MOST_UNPOOLED` are pooled into `CELLS` cells.
MOST_UNPOOLED, CELLS = 2000, 1000
#: A larger cell is pooled again, for the same reason.
LARGEST_CELL = 3000
#: Cells need only hold neighbours, so k-means takes a few steps on a sample with this many points for each.
POOLING_STEPS, POINTS_A_CELL = 4, 30

# --- Positions from the AddS matrix

#: Randomised subspace iteration (Halko et al., 2011). Spare axes make the wanted ones converge sooner.
SPARE_AXES, POWER_ITERATIONS = 8, 4
#: Guesses give eigenvalues up to twice a cell's deviation times the root of the size. The two triplets of an
#: odd-one-out answer share a pair, which adds up to 22%.
ABOVE_NOISE = 2 * 1.3
#: A plain cut into a chosen number of groups gets its confidence from as many dimensions as this many groups use.
GROUPS_EXPECTED = 30

# --- Groups

#: k centres span fewer than k dimensions, and far more add only noise. So k and some spare are used, in this range.
SPARE_DIMENSIONS, GROUP_DIMENSIONS = 6, (16, 64)
#: A cut is lopsided if its median cluster is this many times smaller than the mean.
LOPSIDED = 4
#: A cut stays if it explains this share of the variance that the mixture's groups explain.
GOOD_CUT = 0.9
#: A cut into more groups stays as it is, because the mixture's work grows with their number.
MOST_CORRECTED = 1000
#: Starts of k-means, for the final groups and for each number that is tried.
THOROUGH_STARTS, QUICK_STARTS = 10, 2
#: The items that are sampled: for the final mixture, for each number that is tried, for Ward's start and as
#: candidates for a medoid. The last two compare all pairs.
FIT_SAMPLE, CHOICE_SAMPLE, WARD_SAMPLE, MEDOID_SAMPLE = 20_000, 4000, 2000, 1000
#: The mixture's shape is pulled toward a sphere as by so many points a dimension, and a group's width toward the
#: common one as by so many points.
SHAPE_PRIOR, WIDTH_PRIOR = 3.0, 10.0
#: Expectation maximisation ends after so many steps, or when the mean log likelihood rises by less.
MOST_EM_STEPS, EM_TOLERANCE = 40, 1e-3

# --- The number of groups

#: `n_clusters="auto"` tries at least and at most this many.
COUNTS_ALWAYS_TRIED, MOST_CHOSEN = 12, 100
#: It goes on past the last number that raised the mean log likelihood by `COUNT_GAIN`: by a factor, and some more.
COUNT_GAIN, COUNT_OVERSHOOT, COUNT_PATIENCE = 0.01, 1.2, 4
#: A gap's evidence is a log likelihood ratio. Each gap must pay a price, and the first a higher one. A ceiling keeps
#: one wide gap from paying for many weak ones.
GAP_PRICE, FIRST_GAP_PRICE, GAP_CEILING = 3.0, 1.5, 9.0
#: A gap is at most this share as crowded as its sides. With many items, shallower dents would count.
GAP_DEPTH = 0.8
#: A group is tested against so many nearest ones. The others are taken to be well apart.
GAP_NEIGHBOURS = 3
#: The ridge of Fisher's discriminant, in points. Without it, a few points in many dimensions always show a gap.
GAP_RIDGE = 5.0
