"""`dcomp.ask`."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.runtime.tasks import compute
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import find_labels
from dcomp.data.table.ids import sorted_index
from dcomp.data.table.kinds import CHOICES, PREFERENCE, RATER
from dcomp.data.table.purposes import CHOSEN, MEDOID, OUTLIERS, RACES, RANDOM, SHARED
from dcomp.errors import DcompWarning, InputError, check_count, check_type, counted, name_some
from dcomp.models.design.asked import AskedQuestions, Slots
from dcomp.models.design.balanced import balanced, fewest_to_connect
from dcomp.models.design.pairs import pair_groups
from dcomp.models.design.questions import Questions, uniform
from dcomp.models.design.race import Race
from dcomp.models.design.study import Study, open_study
from dcomp.models.design.trial_lists import Budget, QuestionGroup, trial_list
from dcomp.models.evidence.facts import Evidence
from dcomp.models.scoring.race import is_race
from dcomp.models.scoring.scores_by_kind import IDENTIFIED

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space

log = logging.getLogger("dcomp")

GROUPS = "groups"
GOALS = ("space", GROUPS, *RACES)
MOST_TRIALS = 10_000_000
_USUAL_TOP = {MEDOID: 1, OUTLIERS: 5}


@plain_numbers
def ask(
    answers: Comparisons | Evidence | pd.DataFrame | None = None,
    *,
    items: Any = None,
    features: Any = None,
    n_questions: int,
    goal: str = defaults.GOAL,
    kind: str | None = None,
    top: int | None = None,
    n_clusters: int | None = None,
    raters: int | Sequence[Any] | None = None,
    random_share: float = defaults.RANDOM_SHARE,
    shared_share: float = defaults.SHARED_SHARE,
    catch_share: float = defaults.CATCH_SHARE,
    space: "Space | None" = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """The next batch of questions, as a trial list: the items as shown, a blank `choice`, and each trial's `purpose`.

    With neither answers nor features, all items come up equally often and are connected. Otherwise the questions are
    those that serve the goal best. Fill in `choice` with the item picked, or with "left", "middle" or "right".

    Args:
        answers: all answers so far, as a table or as filled-in lists in one frame. None starts a study.
        items: the ids to ask about, old and new, or their number. By default, those of the answers and features.
        features: as in `Space.fit`. With them, the first batch is already chosen.
        n_questions: the trials in the list, over all raters and purposes.
        goal: "space" to learn the similarity of all items, "groups" to ask at the borders between `n_clusters`
            groups, or "medoid" or "outliers" to find those. For these two, the frame's `attrs["standing"]` has the
            `leaders`, the `confidence` in them, whether that is `settled` at 95%, and the items `in_the_running`.
            `n_questions=0` gives just that.
        kind: the kind of question. By default that of the answers, or "triplet".
        top: how many items to find. By default one medoid, or five outliers. For preferences, the pairs then
            serve to tell the best so many from the rest, and not to place every item.
        n_clusters: how many groups there are, for the goal "groups". A rough number will do.
        raters: split the list among so many raters, who are numbered on from those of the answers, or among these.
        random_share: the share of questions to draw at random, on which accuracy can be judged fairly.
        shared_share, catch_share: the shares of each rater's trials that all raters get, and that test attention.
        space: a `Space` that is fitted to the answers, to save fitting one.
        random_state: the seed. Each batch of a study can use the same one.
    """
    check_goal(goal, n_clusters, has_features=features is not None)
    _check(n_questions, goal, random_share, shared_share, catch_share)
    evidence = answers if isinstance(answers, Evidence) else None
    study = open_study(answers.table if isinstance(answers, Evidence) else answers, items, kind, features)
    if (n_clusters or 0) >= len(study.items):
        raise InputError(f"`n_clusters=` must be below the number of items, which is {len(study.items):,}.")
    if study.kind != PREFERENCE:
        if top is not None and goal not in RACES:
            raise InputError('`top=` goes with preferences, or with `goal="medoid"` or `goal="outliers"`.')
        top = _checked_top(study, goal, top) if goal in RACES else None
    random = np.random.default_rng([seed_from(random_state), study.n_rows])
    names = _rater_names(raters, study, n_questions)
    if study.kind == PREFERENCE:
        if goal != defaults.GOAL or space is not None or features is not None:
            raise InputError(
                "Preferences take no `goal=`, `space=` or `features=`. To find the best items, pass `top=`."
            )
        # An item against itself has no wrong answer, so there are no catch trials.
        budget = Budget.of(n_questions, len(names), 0, shared_share)
        if study.table is None:
            _check_connects(study, budget, n_questions)
        pairs = pair_groups(study, budget, top, random_share, random)
        return trial_list(study.kind, study.ids, pairs, names, 0, False, random)
    budget = Budget.of(n_questions, len(names), catch_share, shared_share)
    asked_before = AskedQuestions(study.kind, len(study.items), study.table, random)
    race = Race(study.table, goal, top) if top and study.table is not None else None
    can_choose = study.table is not None or bool(study.features) or (space is not None and top is None)
    if not can_choose:
        _check_connects(study, budget, n_questions)
    if race is None:
        asked_before.check_room(budget.shared + budget.single, study.n_rows)
    n_chosen = budget.single - round(random_share * budget.single) if can_choose else 0
    if race is None and n_chosen and not _has_structure(space := _fitted(study, evidence, space)):
        log.info("The answers show no structure yet, so this batch is drawn at random too.")
        n_chosen = 0

    # A race goes on when all questions have been asked once, so its random ones may be old.
    counts = {RANDOM: budget.single - n_chosen, SHARED: budget.shared}
    parts = [
        QuestionGroup(name, _at_random(asked_before, count, may_repeat=bool(race)))
        for name, count in counts.items()
    ]
    if race is not None:
        parts.append(QuestionGroup(goal, *race.questions(n_chosen, random)))
    elif space is not None and n_chosen:
        parts += _chosen(space, study, n_chosen, n_clusters, asked_before)
    trials = trial_list(study.kind, study.ids, parts, names, budget.catch, goal in RACES, random)
    if goal in RACES:
        trials.attrs["standing"] = _standing(study, goal, race)
    return trials


def _chosen(
    space: "Space", study: Study, count: int, n_clusters: int | None, asked_before: AskedQuestions
) -> list[QuestionGroup]:
    from dcomp.models.design.borders import at_borders
    from dcomp.models.design.connecting import connecting
    from dcomp.models.design.informative import informative
    from dcomp.models.space.estimator import posterior_of

    posterior = posterior_of(space).for_items(study.items)
    found = [connecting(posterior, count, asked_before)]
    if (left := count - len(found[0])) and n_clusters is None:
        found.append(informative(posterior, study.items, left, asked_before))
    elif left and n_clusters:
        found.append(at_borders(posterior, n_clusters, left, asked_before))
    return [QuestionGroup(CHOSEN, questions) for questions in found]


def _at_random(asked_before: AskedQuestions, count: int, *, may_repeat: bool) -> Questions:
    def propose(slots: Slots, attempt: int) -> Questions:
        return (uniform if attempt else balanced)(
            asked_before.kind, asked_before.n_items, len(slots), asked_before.random
        )

    if may_repeat:
        return uniform(asked_before.kind, asked_before.n_items, count, asked_before.random)
    return asked_before.fill(count, propose)


def _fitted(study: Study, evidence: Evidence | None, space: "Space | None") -> "Space":
    from dcomp.models.space.estimator import Space

    if space is not None:
        check_type(space, Space, "a fitted dcomp.Space for `space=`")
        if not len(space.items.astype(str).intersection(study.items.astype(str))):
            raise InputError(f"The space knows none of these items, only {name_some(space.items)}.")
        return space
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DcompWarning)  # They are about its accuracy, which nobody sees here.
        if study.features:
            return Space().fit(study.answers, study.features)
        assert study.answers is not None
        return (evidence or Evidence(study.answers)).space()


def _has_structure(space: "Space") -> bool:
    from dcomp.models.space.estimator import posterior_of

    return posterior_of(space).found_signal


def _standing(study: Study, goal: str, race: Race | None) -> dict[str, Any]:
    if race is None:
        everyone = study.items.tolist()
        return {"goal": goal, "leaders": [], "confidence": 0.0, "settled": False, "in_the_running": everyone}
    is_race(race.table)  # Warns if the candidates were lost.
    return race.standing()


def check_goal(goal: str, n_clusters: int | None, *, has_features: bool) -> None:
    if goal not in GOALS:
        raise InputError(f'Unknown goal "{goal}". The goals are: {", ".join(GOALS)}.')
    if (goal == GROUPS) != (n_clusters is not None):
        raise InputError('`goal="groups"` and `n_clusters=` go together. A rough number of groups will do.')
    check_count("`n_clusters=`", n_clusters, least=2, optional=True)
    if has_features and goal in RACES:
        raise InputError(f"A search for the {goal} rests on counted answers, so it takes no `features=`.")


def _check(n_questions: int, goal: str, *shares: float) -> None:
    check_count("The number of questions", n_questions, least=0 if goal in RACES else 1)
    if n_questions > MOST_TRIALS:
        raise InputError(f"A batch holds at most {MOST_TRIALS:,} questions, not {n_questions:,}.")
    for name, share, most in zip(("random", "shared", "catch"), shares, (1, 0.5, 0.5), strict=True):
        if not isinstance(share, Real) or not 0 <= share <= most:
            raise InputError(f"`{name}_share=` must be a number from 0 to {most}, not {share!r}.")


def _checked_top(study: Study, goal: str, top: int | None) -> int:
    if not IDENTIFIED[study.kind]:
        raise InputError(
            f"Answers to {study.kind} questions give no score for the {goal}. "
            'Ask `kind="triplet"`, `kind="most-central"` or `kind="odd-one-out"`.'
        )
    if study.answers is not None and study.answers.asked != study.kind:
        asked = '"pick k of n"' if study.answers.asked == CHOICES else study.answers.asked
        raise InputError(
            f"A search for the {goal} with {study.kind} questions cannot go on from {asked} answers."
        )
    check_count("`top=`", top, optional=True)
    if top is not None and top >= len(study.items):
        raise InputError(f"`top=` must be below the number of items, which is {len(study.items):,}.")
    return top or min(_USUAL_TOP[goal], len(study.items) // 2)


def _check_connects(study: Study, budget: Budget, n_questions: int) -> None:
    if budget.single < (fewest := fewest_to_connect(study.kind, len(study.items))):
        left = f", and catch trials and shared questions leave {budget.single:,}" * (
            budget.single < n_questions
        )
        raise InputError(
            f"It takes {fewest:,} {study.kind} questions just to connect {len(study.items):,} items. You asked "
            f"for {n_questions:,}{left}. A useful first batch has about ten for each item."
        )


def _rater_names(raters: int | Sequence[Any] | None, study: Study, n_questions: int) -> pd.Index:
    if raters is None:
        return pd.Index([])
    names = pd.Index(list(raters)) if isinstance(raters, Iterable) and not isinstance(raters, str) else None
    if names is None:
        check_count("`raters=` is a list of names, or it", raters)
    count = cast(int, raters) if names is None else len(names)
    if count > n_questions > 0:
        raise InputError(f"{counted(n_questions, 'question')} cannot be split among {count:,} raters.")
    if names is None:
        return pd.Index(np.arange(count) + 1 + _last_rater(study.answers))
    if not count or len(sorted_index(names)) < count:
        raise InputError(
            f"`raters=` needs names that are all different and not blank, not: {name_some(names)}."
        )
    return names


def _last_rater(answers: Comparisons | None) -> int:
    """New raters get new numbers, or two people would be checked as one."""
    if answers is None or RATER not in answers.carried:
        return 0
    known = [*compute(find_labels(answers, RATER)).index, *answers.catch_trials]
    return max((int(name) for name in map(str, known) if name.isdecimal() and len(name) < 16), default=0)
