"""An output that is written again keeps its permissions."""

import os
import struct

import pytest

import dcomp
from dcomp.base.storage.files import write_whole
from dcomp.data.io import parquet_folder
from dcomp.data.io.writers import write_table
from dcomp.fronts.commands.cluster import write_tree_folder
from tests.reporting.samples import NAMES, answers_on

ACL = "system.posix_acl_access"


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def modes(folder):
    return {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}


def rewrite(path):
    with write_whole(path) as file:
        file.write(b"new")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666], ids=oct)
def test_a_file_and_its_draft_have_the_earlier_mode(mode, tmp_path, monkeypatch):
    rewrite(path := tmp_path / "out.csv")
    assert modes(tmp_path) == {"out.csv": 0o644}
    path.chmod(mode)
    at_birth, chown = [], os.chown
    monkeypatch.setattr(os, "chown", lambda file, *ids: (at_birth.append(os.stat(file)), chown(file, *ids)))
    with write_whole(path) as file:
        assert list(modes(tmp_path).values()) == [mode, mode]
        file.write(b"newer")
        file.close()
    assert at_birth[0].st_mode & 0o077 == 0
    assert (modes(tmp_path), path.read_bytes()) == ({"out.csv": mode}, b"newer")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_the_group_stay(tmp_path):
    rewrite(path := tmp_path / "out.csv")
    os.chown(path, 1234, 5678)
    rewrite(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize(("before", "after"), [(0o660, 0o600), (0o664, 0o644)], ids=oct)
def test_another_group_does_not_take_over_the_rights(before, after, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    rewrite(path := tmp_path / "out.csv")
    path.chmod(before)
    monkeypatch.setattr(os, "chown", refuse)
    rewrite(path)
    assert modes(tmp_path) == {"out.csv": after}


def test_an_access_control_list_stays_and_none_is_gained(tmp_path):
    # The owner may write and user 1234 may read. The group and the others may not.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    rewrite(listed := tmp_path / "listed.csv")
    rewrite(plain := tmp_path / "plain.csv")
    try:
        os.setxattr(listed, ACL, acl)
    except (OSError, AttributeError):
        pytest.skip("this disk has no access control lists")
    rewrite(listed)
    assert os.getxattr(listed, ACL) == acl
    os.setxattr(tmp_path, "system.posix_acl_default", acl)
    rewrite(plain)
    assert ACL not in os.listxattr(plain)


def test_a_result_folder_keeps_its_modes_and_a_new_file_gets_the_strictest(tmp_path):
    answers = answers_on(NAMES)
    write_tree_folder(dcomp.Hierarchy("adds").fit(answers), tmp_path)
    (tmp_path / "summary.json").chmod(0o640)
    (tmp_path / "items.csv").chmod(0o600)
    before = modes(tmp_path)
    write_tree_folder(dcomp.Hierarchy("adds", n_resamples=1).fit(answers), tmp_path)
    assert modes(tmp_path) == before | {"support.csv": 0o600}


def test_a_folder_of_parquet_files_stays_private(tmp_path, monkeypatch):
    answers, drafts, compute = answers_on(NAMES), [], parquet_folder.compute
    write_table(answers.repartition(2), tmp_path)
    (tmp_path / "rows-000000.parquet").chmod(0o640)
    (tmp_path / "rows-000001.parquet").chmod(0o600)

    def watched(*arguments):
        drafts.extend(mode for name, mode in modes(tmp_path).items() if name.endswith(".part"))
        return compute(*arguments)

    monkeypatch.setattr(parquet_folder, "compute", watched)
    write_table(answers.repartition(3), tmp_path)
    assert drafts == [0o700]
    assert [mode for _, mode in sorted(modes(tmp_path).items())] == [0o640, 0o600, 0o600]
