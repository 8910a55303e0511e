"""The tuned values that steer the choice of questions. The benchmark `design_quality` guards them."""

#: How many random questions compete for each place: this number over the share of the variance that is still unknown,
#: within these bounds. The surer the space, the rarer are questions that teach it something.
FEWEST_CANDIDATES, MOST_CANDIDATES, CANDIDATES_IF_UNKNOWN = 10, 150, 4
#: An item with less than this share of the usual item's answers gets its questions first.
SHARE_OF_USUAL = 0.5
#: In a race, an item's gap to its rival is taken to be unsure by this many variances of its score.
GAP_VARIANCES = 2.0
#: A part that no answer connects gets so many questions across for each of its items, and at most so many in all.
CONNECTING_AN_ITEM, CONNECTING_A_PART = 10, 500
#: For groups, the anchors are this share of the items: those nearest to a border. The borders are found along so many
#: of the widest axes. A question that shows an item twice is drawn again, up to so many times.
BORDER_SHARE, BORDER_AXES, BORDER_DRAWS = 0.5, 64, 8
