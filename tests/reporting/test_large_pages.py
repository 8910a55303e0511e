"""Pages about many items, from simulated findings."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform

import dcomp
from dcomp.fronts.plot.pictures import Pictures
from dcomp.fronts.reporting import rendering
from dcomp.fronts.reporting.content import pruned
from dcomp.fronts.reporting.structure import Structure
from tests.reporting.pages import Page
from tests.reporting.simulated import simulated_findings


class EndlessNoise(dict):
    """Pictures that cannot be compressed."""

    def get(self, item):
        return np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)


def random_ids(count, length):
    rng = np.random.default_rng(0)
    return sorted(rng.bytes(length // 2).hex() for _ in range(count))


@given(st.lists(st.booleans(), min_size=2, max_size=25).filter(lambda kept: sum(kept) >= 2))
def test_a_pruned_tree_joins_its_leaves_where_the_whole_one_does(kept):
    kept = np.array(kept)
    whole = dcomp.Tree(linkage(np.random.default_rng(len(kept)).random((len(kept), 2))))
    whole = whole._with(None, whole.linkage[:, 2] / 2)
    part = pruned(whole, kept)
    assert part.items.tolist() == np.flatnonzero(kept).tolist()
    expected = squareform(cophenet(whole.linkage))[kept][:, kept]
    np.testing.assert_array_equal(squareform(cophenet(part.linkage)), expected)
    np.testing.assert_array_equal(part.support, part.linkage[:, 2] / 2)


@pytest.mark.slow
def test_past_the_limit_a_page_keeps_the_extremes_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(rendering, "MOST_ITEMS", 500)
    findings = simulated_findings(range(2000))
    page = Page(rendering.render(findings, "", None))
    sheet = page.sheet()
    assert "holds 500 of the 2,000 items" in page.cautions("items")
    assert {*range(1, 11), *range(1991, 2001)} <= set(sheet["place"])
    np.testing.assert_allclose(
        sheet["map_x"], findings.item_map.points[sheet.index.astype(int), 0], atol=1e-3
    )
    assert sorted(page.data["tree"]["left"] + page.data["tree"]["right"]) == list(range(998))
    assert sum(group["size"] for group in page.data["groups"]) == 2000


def test_the_items_of_a_small_given_tree_are_on_the_page(monkeypatch):
    monkeypatch.setattr(rendering, "MOST_ITEMS", 200)
    tree = dcomp.Tree([[0, 1, 1, 2], [2, 3, 2, 3]], [5, 500, 1500])
    findings = dataclasses.replace(simulated_findings(range(2000)), structure=Structure(tree, None, 0, None))
    assert Page(rendering.render(findings, "", None)).data["tree"]["newick"] == tree.to_newick()


def test_ids_that_take_too_much_room_cost_items(monkeypatch):
    monkeypatch.setattr(rendering, "MOST_ITEMS", 500)
    monkeypatch.setattr(rendering, "_DATA_BYTES", 200_000)
    page = Page(rendering.render(simulated_findings(random_ids(500, 600)), "", None))
    assert len(page.part("packed-data").text) <= 200_000
    assert f"holds {len(page.sheet())} of the 500 items" in page.cautions("items")


@pytest.mark.slow
def test_fifty_thousand_items_with_long_names_and_pictures_fit_in_ten_megabytes():
    ids = [f"/stimuli/{name}_cropped.png" for name in random_ids(50_000, 32)]
    page = Page(rendering.render(simulated_findings(ids), "", Pictures(EndlessNoise())))
    assert page.size < 10_000_000
    assert page.sheet().index.tolist() == ids
    assert f"only {len(page.pictures):,} items have their picture" in page.text("items")


@pytest.mark.slow
def test_a_million_items_stay_under_ten_megabytes():
    page = Page(rendering.render(simulated_findings(range(1_000_000)), "", Pictures(EndlessNoise())))
    assert page.size < 10_000_000
    assert "holds 50,000 of the 1,000,000 items" in page.cautions("items")
