"""The likelihood of a scale, and its sums by item.

A cell's *lead* is the first item's score minus the second's, plus the bias for the side shown first. The first
wins, they tie, or the second wins, in the ratio exp(lead / 2) : odds of a tie : exp(-lead / 2) (Davidson, 1970).
Without ties that is Bradley and Terry's model. With a rater's lapse rate, the answer is a guess instead.

With four items, two pairs of levels with the lower first, the lead is the second pair's difference minus the
first's, and the first pair is called more alike with the probability Phi(lead) (Maloney and Yang, 2003).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.runtime.hashing import draw
from dcomp.base.runtime.jit import kernel

Codes = NDArray[np.int32]
Small = NDArray[np.int8]

FIRST, TIED, SECOND = range(3)
SIGNS = (1.0, -1.0, -1.0, 1.0)
NO_FOLD = -1
# No probability underflows up to this lead, nor does its product with a number above the second.
_LONGEST_LEAD, _LEAST_PRODUCT = 30.0, 1e-100


class Cells(NamedTuple):
    """The votes for each question, outcome, side, fold and rater, in that order.

    Attributes:
        codes: a row of two or four items for each cell.
        side: 1 if the first item was shown first, -1 if the second was, and 0 if that is not known.
        rater: empty if the table names none.
    """

    codes: Codes
    outcome: Small
    side: Small
    fold: Small
    rater: Codes
    votes: NDArray[np.int64]

    def take(self, rows: NDArray[np.intp]) -> "Cells":
        taken: list[NDArray[Any]] = [each[rows] if len(each) else each[:] for each in self]
        for each in taken:
            each.flags.writeable = False
        return Cells(*taken)


class Parameters(NamedTuple):
    """All that the likelihood needs. The arrays but `scores`, `rates` and `leans` are by rater.

    Attributes:
        tie_odds: where it is 0, a tie counts as half a win for each item.
        guessed_ties: the share of ties among guesses.
        rates, leans: for each type of rater, the lapse rate, and from -1 to 1 how far guesses favour the first side.
        beliefs: the probability that the rater is of each type. `lapses` is the mean rate.
    """

    scores: Doubles
    bias: float
    tie_odds: Doubles
    guessed_ties: Doubles
    rates: Doubles
    leans: Doubles
    beliefs: Doubles
    lapses: Doubles


@kernel
def gaps(codes: Codes, scores: Doubles) -> Doubles:
    """The leads without the side bias. A loop of its own lets the processor fetch many scores at once."""
    found = np.empty(len(codes))
    for row in range(len(codes)):
        found[row] = scores[codes[row, 0]] - scores[codes[row, 1]]
        if codes.shape[1] == 4:
            found[row] += scores[codes[row, 3]] - scores[codes[row, 2]]
    return found


@kernel(inline=True)
def _chances(lead: float, tie_odds: float, probit: bool) -> tuple[float, float, float, float, float, float]:
    """The probabilities of the three outcomes for a careful rater, and their derivatives by the lead."""
    lead = min(max(lead, -_LONGEST_LEAD), _LONGEST_LEAD)
    if probit:
        density, scaled = math.exp(-lead * lead / 2) / math.sqrt(2 * math.pi), lead / math.sqrt(2)
        return math.erfc(-scaled) / 2, 0.0, math.erfc(scaled) / 2, density, 0.0, -density
    root = math.exp(lead / 2)
    second = 1 / (root * (root + tie_odds) + 1)
    first, tied = root * root * second, root * tie_odds * second
    return (
        first,
        tied,
        second,
        first * (second + tied / 2),
        tied * (second - first) / 2,
        -second * (first + tied / 2),
    )


def differentiate(
    cells: Cells, at: Parameters, left_out: int, log_likelihoods: Doubles
) -> tuple[Doubles, float, float]:
    """The derivatives of the cells outside a fold. Adds to `log_likelihoods`, by rater and type, unless it is empty.

    Gives three rows: each cell's slope by its lead, its Fisher information on the lead, and that on the lead and
    the log-odds of a tie together. Then come the slope and the information of those log-odds.
    """
    is_logit = len(at.rates) == 1 and cells.codes.shape[1] == 2
    return (without_lapses if is_logit else with_lapses)(cells, at, left_out, log_likelihoods)


@kernel
def without_lapses(
    cells: Cells, at: Parameters, left_out: int, log_likelihoods: Doubles
) -> tuple[Doubles, float, float]:
    """Preferences of careful raters are an exponential family: each slope is observed minus expected.

    That takes one division and no branch on the outcome. All log-likelihood goes to the first rater.
    """
    leads, raters, tie_odds = gaps(cells.codes, at.scores), cells.rater, at.tie_odds
    outcomes, sides, folds, all_votes = cells.outcome, cells.side, cells.fold, cells.votes
    terms, tie_slope, tie_information, total = np.empty((3, len(leads))), 0.0, 0.0, 0.0
    log_odds = np.log(tie_odds + (tie_odds == 0))
    for row in range(len(leads)):
        rater, votes = raters[row] if len(raters) else 0, float(all_votes[row] * (folds[row] != left_out))
        lead = leads[row] + at.bias * sides[row]
        root, odds = math.exp(min(max(lead, -_LONGEST_LEAD), _LONGEST_LEAD) / 2), tie_odds[rater]
        second = 1 / (root * (root + odds) + 1)
        first, tied, is_tied = root * root * second, root * odds * second, 1.0 * (outcomes[row] == TIED)
        edge, share = (first - second) / 2, 1 - outcomes[row] / 2
        terms[0, row] = votes * (share * second + (share - 0.5) * tied + (share - 1) * first)
        terms[1, row] = votes * (first * second + tied * (first + second) / 4)
        terms[2, row] = -votes * edge * tied
        tie_slope += votes * (is_tied * (odds > 0) - tied)
        tie_information += votes * tied * (1 - tied)
        if len(log_likelihoods):
            log_second = math.log(second) - max(lead - _LONGEST_LEAD, 0.0)
            total += votes * (share * lead + is_tied * log_odds[rater] + log_second)
    if len(log_likelihoods):
        log_likelihoods[0, 0] += total
    return terms, tie_slope, tie_information


@kernel
def with_lapses(
    cells: Cells, at: Parameters, left_out: int, log_likelihoods: Doubles
) -> tuple[Doubles, float, float]:
    """Any model. The slopes are those of each rater's mixture, and the information is at their mean lapse rate."""
    leads, probit = gaps(cells.codes, at.scores), cells.codes.shape[1] == 4
    terms, tie_slope, tie_information = np.zeros((3, len(leads))), 0.0, 0.0
    outcomes, sides, folds, raters, all_votes = (
        cells.outcome,
        cells.side,
        cells.fold,
        cells.rater,
        cells.votes,
    )
    rates, leans, beliefs, lapses = at.rates, at.leans, at.beliefs, at.lapses
    tie_odds, guessed_ties = at.tie_odds, at.guessed_ties
    products = np.ones(log_likelihoods.shape)  # Single votes are multiplied up, which spares most logarithms.
    for row in range(len(leads)):
        if folds[row] == left_out:
            continue
        rater = raters[row] if len(raters) else 0
        first, tied, second, by_first, by_tied, by_second = _chances(
            leads[row] + at.bias * sides[row], tie_odds[rater], probit
        )
        guess_tied, lapse, votes = guessed_ties[rater], lapses[rater], float(all_votes[row])
        guess, care = (1 - guess_tied) / 2, 1 - lapse

        on_first, on_second = 1 / (care * first + lapse * guess), 1 / (care * second + lapse * guess)
        weight, information = votes * care * care, by_first**2 * on_first + by_second**2 * on_second
        if tied > 0:
            on_tied, untied = 1 / (care * tied + lapse * guess_tied), first + second
            information += by_tied**2 * on_tied
            across = untied * by_tied * on_tied - first * by_first * on_first - second * by_second * on_second
            terms[2, row] = weight * tied * across
            tie_information += (
                weight * tied**2 * (untied**2 * on_tied + first**2 * on_first + second**2 * on_second)
            )
        terms[1, row] = weight * information

        halves = outcomes[row] == TIED and tie_odds[rater] == 0
        share = votes / 2 if halves else votes
        for half in range(1 + halves):
            outcome = half * SECOND if halves else outcomes[row]
            chance = first if outcome == FIRST else second if outcome == SECOND else tied
            change = by_first if outcome == FIRST else by_second if outcome == SECOND else by_tied
            guessed, pull = guess_tied if outcome == TIED else guess, 0.0
            picked_side = sides[row] * (TIED - outcome)
            for level in range(len(rates)):
                mixed = chance + rates[level] * (guessed * (1 + leans[level] * picked_side) - chance)
                pull += beliefs[rater, level] * (1 - rates[level]) / mixed
                if not len(products):
                    continue
                if share == 1 and products[rater, level] > _LEAST_PRODUCT:
                    products[rater, level] *= mixed
                else:
                    log_likelihoods[rater, level] += share * math.log(mixed) + math.log(
                        products[rater, level]
                    )
                    products[rater, level] = 1.0
            terms[0, row] += share * pull * change
            tie_slope += share * pull * chance * ((outcome == TIED) - tied)
    log_likelihoods += np.log(products)
    return terms, tie_slope, tie_information


@kernel
def expectations(cells: Cells, at: Parameters) -> Doubles:
    """Two rows: the first item's expected share of a cell's votes, where a tie is a half, and one vote's variance."""
    leads, probit = gaps(cells.codes, at.scores), cells.codes.shape[1] == 4
    found = np.empty((2, len(leads)))
    for row in range(len(leads)):
        rater = cells.rater[row] if len(cells.rater) else 0
        first, tied, second, _, _, _ = _chances(
            leads[row] + at.bias * cells.side[row], at.tie_odds[rater], probit
        )
        lapse = at.lapses[rater]
        tied += lapse * (at.guessed_ties[rater] - tied)
        edge = (1 - lapse) * (first - second)
        found[0, row], found[1, row] = (1 + edge) / 2, max(1 - tied - edge * edge, 0.0) / 4
    return found


@kernel
def add_by_item(codes: Codes, sides: Small, terms: Doubles, sums: Doubles) -> None:
    """For each item: its slope, its information, and that shared with the side bias and with the ties."""
    width = codes.shape[1]
    for row in range(len(codes)):
        slope, information, across = terms[0, row], terms[1, row], terms[2, row]
        for place in range(width):
            item, sign, times = codes[row, place], SIGNS[place], 1.0
            if width == 4:  # The two pairs may share an item.
                times = 0.0
                for other in range(width):
                    times += sign * SIGNS[other] * (codes[row, other] == item)
            sums[item, 0] += sign * slope
            sums[item, 1] += times * information
            sums[item, 2] += sign * information * sides[row]
            sums[item, 3] += sign * across


@kernel(fastmath=True)
def add_product(codes: Codes, information: Doubles, vectors: Doubles, sums: Doubles) -> None:
    """Add the scores' information matrix times each column of `vectors`, without building that matrix."""
    if vectors.shape[1] == 1 and codes.shape[1] == 2:
        for row in range(len(codes)):
            one, two = codes[row, 0], codes[row, 1]
            pull = information[row] * (vectors[one, 0] - vectors[two, 0])
            sums[one, 0] += pull
            sums[two, 0] -= pull
        return
    pulls = np.empty(vectors.shape[1])
    for row in range(len(codes)):
        pulls[:] = 0.0
        for place in range(codes.shape[1]):
            item, factor = codes[row, place], SIGNS[place] * information[row]
            for column in range(len(pulls)):
                pulls[column] += factor * vectors[item, column]
        for place in range(codes.shape[1]):
            item, sign = codes[row, place], SIGNS[place]
            for column in range(len(pulls)):
                sums[item, column] += sign * pulls[column]


@kernel
def add_matrix(codes: Codes, information: Doubles, matrix: Doubles) -> None:
    for row in range(len(codes)):
        for one in range(codes.shape[1]):
            for two in range(codes.shape[1]):
                matrix[codes[row, one], codes[row, two]] += SIGNS[one] * SIGNS[two] * information[row]


@kernel
def add_noise(cells: Cells, information: Doubles, seed: int, sums: Doubles) -> None:
    """Add random columns whose covariance is the information matrix. The last row but one is the side bias's."""
    codes, pulls = cells.codes, np.empty(sums.shape[1])
    for row in range(len(codes)):
        size, stream, bits = math.sqrt(information[row]), draw(seed, row), np.uint64(0)
        for column in range(len(pulls)):
            bits = draw(stream, column) if column % 64 == 0 else bits >> np.uint64(1)
            pulls[column] = size * (2.0 * np.float64(bits & np.uint64(1)) - 1)
            sums[-2, column] += cells.side[row] * pulls[column]
        for place in range(codes.shape[1]):
            item, sign = codes[row, place], SIGNS[place]
            for column in range(len(pulls)):
                sums[item, column] += sign * pulls[column]
