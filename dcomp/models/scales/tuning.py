"""The tuned values of a scale. The benchmark `scales_quality` guards them."""

#: The lapse rates that a rater can have, and how many raters are imagined at each before any is seen. A lapse rate
#: that all share is hard to tell from a shorter scale, so the imagined ones speak for careful raters.
LAPSE_RATES = (0.0, 0.2, 0.5, 0.75, 1.0)
IMAGINED_RATERS = (2.0, 0.02, 0.02, 0.02, 0.1)
#: Some guessers keep to one side, which would pass for everyone's side bias. Their share of picks on that side
#: minus that on the other, and how many such raters are imagined for each side.
LEAN, IMAGINED_LEANERS = 0.8, 0.02
#: Presumed guesses are a view if their own scores have this standard deviation, beyond what chance gives in this
#: share of studies.
LEAST_VIEW, FALSE_VIEWS = 0.2, 0.001
#: A rater's share of ties is drawn toward everyone's as if by so many answers.
IMAGINED_ANSWERS = 20.0
#: The prior's spread is learnt as if from so many more items with this standard deviation, which keeps it finite.
IMAGINED_ITEMS, USUAL_SPREAD = 2.0, 1.5
#: A learnt prior is dropped if it costs so many times the deviance that it should, and divides the scores' variance
#: by so much. In its place comes this share of the precision that the scores have without it.
MOST_PRIOR_COST, MOST_FLATTENING, WEAKER_PRIOR = 1.5, 1.8, 0.05
#: That is only for chains, in which moving the items together costs so many times less than moving each alone.
CHAIN_GAIN = 10.0
#: Prior precisions: of the side bias, of the log-odds of a tie, and of scores that are to have no prior.
SIDE_PRECISION, TIE_PRECISION, NO_PRIOR = 1.0, 0.01, 1e-7
#: The side bias is fitted if the scores cannot stand in for this share of what the answers say about it.
SIDE_SHARE = 0.05
#: Lapse rates and the prior have settled once they move less than this, or else after so many rounds.
SETTLED_LAPSE, SETTLED_PRIOR, MOST_SETTLING_ROUNDS = 0.002, 0.02, 40

#: Below this information, or above this standard error, the answers do not place an item.
LEAST_INFORMATION, LARGEST_ERROR = 0.05, 100.0
#: An item's own spread between raters is weighed against that of all items as if the latter came from so many.
POOLED_RATERS = 30.0
#: Variances from random probes are good to this share.
PROBE_ERROR = 0.08

#: Up to so many rows all are held out in turn. Of a larger table, one tenth is.
MOST_ROWS_FOR_FOLDS, FOLDS, LARGE_FOLDS = 50_000, (0.2,) * 5, (0.1, 0.9)
#: A share of wins must be this far from the scale's to be worth a word, however sure the gap is.
LEAST_MISFIT = 0.05
#: At most this share of the studies that fit a scale have a question named as a misfit.
FALSE_MISFITS = 0.005
