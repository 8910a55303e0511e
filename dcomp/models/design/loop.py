"""`dcomp.collect`: choosing questions and having a program answer them, batch by batch."""

import logging
import math
import warnings
from typing import Any

from dcomp.base import defaults
from dcomp.base.arguments import plain_numbers
from dcomp.data.oracles.active import Active
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import PREFERENCE, possible_questions
from dcomp.data.table.purposes import RACES
from dcomp.errors import DcompError, DcompWarning, InputError, check_count, check_type, counted
from dcomp.models.design.balanced import fewest_to_connect
from dcomp.models.design.front import ask, check_goal
from dcomp.models.design.race import in_words

log = logging.getLogger("dcomp")

_ENOUGH_TO_JUDGE = 20
#: An item without answers is given up after so many skipped questions. `ask` would spend ever more on it.
_SKIPS_TO_GIVE_UP = 3


@plain_numbers
def collect(
    judge: Active,
    *,
    features: Any = None,
    goal: str = defaults.GOAL,
    top: int | None = None,
    n_clusters: int | None = None,
    n_batches: int = 16,
    random_share: float = defaults.RANDOM_SHARE,
    random_state: int | None = 0,
) -> Comparisons:
    """Spend an active oracle's budget on the questions that `ask` chooses, and return all of its answers.

    A search for the medoid or the outliers stops as soon as it is settled. If the oracle has a store, the same
    call goes on after a crash.

    Args:
        judge: an `Active` oracle with a `kind` and a `budget`.
        n_batches: the budget is spent in about so many batches, each chosen by the answers before it.
        features, goal, top, n_clusters, random_share, random_state: as in `ask`.
    """
    from dcomp.models.space.estimator import Space
    from dcomp.models.space.features import check_match, feature_tables

    check_type(judge, Active, "a dcomp.oracles.Active")
    check_count("`n_batches=`", n_batches)
    if judge.kind is None or judge.budget is None:
        raise InputError(
            'The judge needs a kind and a budget, as in Active(f, items, kind="triplet", budget=5000).'
        )
    check_goal(goal, n_clusters, has_features=features is not None)
    check_match(tables := feature_tables(features, judge.items), judge.items)
    budget, total = judge.budget // judge._n_orders, possible_questions(judge.kind, len(judge.items))
    is_scaled = judge.kind == PREFERENCE
    if goal not in RACES and not is_scaled and budget > total:
        raise InputError(
            f"{counted(len(judge.items), 'item')} allow only {counted(total, f'{judge.kind} question')}, "
            f"and the budget pays for {budget:,}. Lower it."
        )
    size = max(
        math.ceil(budget / n_batches), 1 if tables else fewest_to_connect(judge.kind, len(judge.items))
    )
    space, asked, at_start = Space(warm_start=True), 0, judge.n_questions
    while (count := judge._allowed(size)) > 0:
        answers = judge.answers
        count = count if answers.n_rows else min(count, total)
        if is_fitted := goal not in RACES and not is_scaled and bool(answers.n_rows or tables):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DcompWarning)  # Early batches may well show nothing yet.
                space.fit(answers, tables or None)
        refused = judge._refused_items(_SKIPS_TO_GIVE_UP)
        trials = ask(
            answers,
            items=judge.items.difference(refused) if len(refused) else None,
            n_questions=count,
            goal=goal,
            top=top,
            n_clusters=n_clusters,
            random_share=random_share,
            space=space if is_fitted else None,
            random_state=random_state,
        )
        if goal in RACES and answers.n_rows:
            log.info("%s", in_words(trials.attrs["standing"]))
            if trials.attrs["standing"]["settled"]:
                break
        judge.answer(trials)
        log.info("%s of %s are made.", f"{judge.n_calls:,}", counted(judge.budget, "call"))
        asked, answered = asked + count, judge.n_questions - at_start
        if asked >= _ENOUGH_TO_JUDGE and 2 * answered < asked:
            raise DcompError(
                f"The judge answered only {answered:,} of {asked:,} questions, so the run stopped. "
                "Check what it returns. Its answers so far are kept."
            )
    return judge.answers
