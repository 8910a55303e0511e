"""The tuned values that steer scores. Limits of memory stand beside the code that they bound.

The benchmark `evidence_quality` guards the errors of scores and the coverage of their intervals.
"""

# --- Counting

#: An item's own sampled questions outweigh the table's average rate of repeats once it has this many.
PRIOR_QUESTIONS = 20

# --- Signs that counted scores mislead

#: The checks for uneven sampling look at up to so many questions, and have no power with fewer than the second.
CHECKED_QUESTIONS, FEWEST_CHECKED_QUESTIONS = 2**15, 100
#: So many of the largest groups are checked alone, if they have so many votes for each of their items.
CHECKED_GROUPS, VOTES_TO_CHECK_A_GROUP = 16, 10
#: Items' shares of the answers may vary by half their mean, and questions may share pairs a quarter more often.
UNEVEN_ITEMS, UNEVEN_PAIRS = 1.25, 1.25
#: An excess over those must be this many standard deviations, because every table is checked.
UNEVEN_DEVIATIONS = 5
#: The correlation between the scores of a question's two options may be this high, or this many deviations.
MATCHED_CORRELATION, MATCHED_DEVIATIONS = 0.02, 4
#: Scores must spread this many deviations more than those of guesses, which one table of guesses in 200 does.
SPREAD_DEVIATIONS = 2.6
#: Of many more items, that test first takes so many.
FIRST_TESTED_ITEMS = 2**14

# --- Through a space

#: The work of all draws together. A larger space gets fewer draws, references and triangles, down to the limits below.
DISTANCES_IN_ALL, TRIANGLES_IN_ALL = 2**28, 2**30
#: Draws of the posterior. They give a score's standard deviation to within a sixth, and a tenth.
FEWEST_DRAWS, MOST_DRAWS = 16, 48
#: The items that a draw scores each item against. Each draw takes others, so their error averages out.
FEWEST_REFERENCES, MOST_REFERENCES = 256, 2048
#: Each reference is paired with at least this many others.
FEWEST_STEPS = 4
#: The split-half check averages over items, so it needs some. With more, its two fits would cost too much.
FEWEST_HALVED_ITEMS, MOST_HALVED_ITEMS = 20, 50_000
#: It scales variances by at most so much, since it is an estimate too.
LEAST_VARIANCE_FACTOR, MOST_VARIANCE_FACTOR = 0.1, 4.0

# --- Naming medoids and outliers

#: Extreme scores come mostly from items with few answers. To be named, an item needs all of these.
ENOUGH_VOTES, ENOUGH_QUESTIONS, SHARE_OF_USUAL_VOTES = 10, 5, 0.1
#: Outliers stand apart behind a gap of this many times the spread of all items. More than so many are a group.
OUTLIER_GAP, MOST_APART = 2.0, 50
