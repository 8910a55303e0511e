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
#: k centres span fewer than k dimensions, and far more add only noise. So k and some spare are taken, in this range.
SPARE_DIMENSIONS, SPECTRAL_DIMENSIONS = 6, (16, 64)
#: If the number of groups is not given, the dimensions are as many as this many groups take.
GROUPS_EXPECTED = 30

#: The groups of a dense table come from a space of so many answers for each item, or of at least so many in all.
ANSWERS_FOR_GROUPS, FEWEST_FOR_GROUPS = 400, 200_000

# --- Gaps

#: A point is tied to so many neighbours. The tie has half its strength at this rank.
NEIGHBOURS, HALF_RANK = 20, 5
#: Mixtures and the test for gaps read this many leading dimensions. Ties and k-means read all.
GROUP_DIMENSIONS = 64
#: The log likelihood ratio that a gap must pay. Two groups that lie end to end pay up to the second price more:
#: along a curve, chance alone leaves empty stretches.
GAP_PRICE, LENGTHWISE_PRICE = 3.3, 6.0
#: Two groups with fewer members than this hardly make a curve, and pay the second price in proportion.
LONG_ENOUGH = 80
#: Groups that lie side by side pay only this share of the price for their many places.
CROSSWISE_PLACES = 0.4
#: Evidence counts up to this, which keeps one wide gap from paying for many weak ones.
CLEAR_GAP = 6.0
#: A gap is at most this share as crowded as its sides. With many items, shallower dents would count.
GAP_DEPTH = 0.8
#: A gap is judged by its weaker side. The other adds up to this share, for the tip of a curve beside a crowd.
STRONGER_SIDE = 0.5
#: The nearest test takes so many members of each group.
FEWEST_TESTED = 22
#: Members are bent if their centre's neighbour of this rank is this many times farther than their own.
BENT_RANK, BENT = 8, 1.6
#: A group is tested against so many others, by their ties. The rest are taken to be well apart.
GAP_NEIGHBOURS = 3
#: The ridge of Fisher's discriminant, in points.
GAP_RIDGE = 5.0

# --- The search for groups

#: It works on a sample of so many items, or so many for each group that is asked for, up to a most.
GROUP_SAMPLE, SAMPLE_A_GROUP, LARGEST_SAMPLE = 3000, 30, 20_000
#: The items in a piece, by each route, and the range of their number. No more groups than pieces can be found.
MIXTURE_PIECE, GRAPH_PIECE, FEWEST_PIECES, MOST_PIECES = 16, 12, 12, 150
#: In more dimensions a mixture's shape is mostly noise. Then none is shrunk, and k-means is favoured.
MOST_NARROW = 32
#: From so many groups down, the shrinking mixture takes small steps.
FINE_RUNGS = 16
#: Up to so many items, mixtures are also compared by their likelihood. They have at most one cloud for so many
#: items, and none with fewer than the last number.
FEW_ITEMS, ITEMS_A_CLOUD, SMALLEST_CLOUD = 400, 6, 4
#: Such a mixture must beat one cloud by this log likelihood. Each of its gaps needs this evidence, and their mean half.
CLOUDS_PRICE, FAINTEST_GAP = 10.0, -1.0
#: Among so few, faint groups that nobody asked for bind a tree only if they recur: in so many imitated studies,
#: with this mean adjusted Rand index.
RECURRENCE_STUDIES, RECURRENCE = 4, 0.6
#: The best of several routes may have a chance gap, so each group pays this much more.
GROUP_PRICE = 0.5
#: Refitting moves a border into any chance gap, so refitted groups must score this much.
REFIT_PRICE = 1.5
#: Each dimension offers more ways to slice one cloud, so compact groups must score this much for each, up to a most.
DIMENSION_PRICE, MOST_LUCK = 0.6, 2.4
#: Groups with fewer ties than this need not.
HARDLY_TIED = 0.05
#: The best route may cut this many times the ties of a rival that has this share of its evidence.
MORE_TIES, RIVAL_GAPS = 1.2, 0.75
#: A rival that cuts next to no ties needs less of a lead: this factor, and a quarter of the free ties.
FAR_MORE_TIES = 5.0
#: Groups run into each other if one has this share of its ties with others. They then pay this much evidence, times
#: the share of the points that lie nearer to another centre, against groups with borders midway between their centres.
LEAKY, MISFIT_PRICE = 0.03, 120.0
#: For a given number, routes compete if their mean gap is within this of the best. They compete by the ties that they
#: cut, plus so many, which makes a few more or less no reason.
LIKE_GAPS, FREE_TIES = 1.5, 3.0
#: That sum counts so many times a refitted mixture's. The freer a border is, the more ties it avoids by luck.
TIES_BY_ROUTE = {"k-means": 1.3, "spectrum": 1.4, "mixture": 1.7, "graph": 1.8}
WIDE_K_MEANS_TIES = 0.8
#: Spectral clustering makes this many times the groups, from indicators that are smoothed so many times.
SPARE_CLUSTERS, SMOOTHING_STEPS = 1.5, 8
#: More groups than the first number are compact. More than the second are the tree's cut.
MOST_SHAPED, MOST_FITTED = 100, 1000
#: The random starts of k-means have about so many centres in all, and are at most so many.
K_MEANS_CENTRES, MOST_STARTS = 60, 5
#: The mixture's shape is pulled toward a sphere as by so many points a dimension, and a group's width toward the
#: common one as by so many points.
SHAPE_PRIOR, WIDTH_PRIOR = 3.0, 10.0
#: Expectation maximisation ends after so many steps (fewer for pieces), or when the mean log likelihood rises by less.
MOST_EM_STEPS, PIECE_EM_STEPS, EM_TOLERANCE = 40, 15, 1e-3
#: A part that no answer connects to the largest gets groups if it has this share of that one's items.
SMALLEST_PART = 0.01

# --- The cut of a named linkage

#: A cut is lopsided if its median cluster is this many times smaller than the mean.
LOPSIDED = 4
#: For the default linkage, a counted tree's cut stays unless compact groups have gaps with this mean evidence.
FAINT_GAP = 2.0
#: A cut stays if it explains this share of the variance that the fitted groups explain.
GOOD_CUT = 0.9

# --- Confidence and medoids

#: So many other studies are imitated, each with up to so many draws of an item's place, and so many coordinates.
STUDIES, DRAWS_A_STUDY, PLACES_A_STUDY = 8, 8, 2_000_000
#: Positions already hold one study's noise. This share of its variance is added for the borders of another.
BORDER_NOISE = 0.5
#: The candidates for a medoid, which are compared with four times as many members.
MEDOID_SAMPLE = 1000

# --- Holding still

#: An item leaves its earlier group once that has less than this share of its nearest so many neighbours.
HOLDING_SHARE, HOLDING_NEIGHBOURS = 0.05, 10
#: An earlier group splits at a gap with the first evidence, and two merge once theirs has fallen to the second.
NEW_GAP, LOST_GAP = 5.0, -1.5
#: Unless the fresh groups then agree on this share of the items, a split needs pieces without ties, and a merge twice
#: the shortfall.
DECISIVE = 0.9
#: A given number of groups is found afresh if that gains this much evidence, times the root of the number of gaps.
BETTER_GAPS = 4.0
