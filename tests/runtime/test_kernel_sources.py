"""Machine code on disk is used only while all that went into it is unchanged, and never fails a run."""

import errno
import importlib
import os
import sys

import numba
import pytest

from dcomp.base.runtime import kernel_cache

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1\nUNUSED = 0\n",
    "table": "import numpy as np\nVALUES = np.array([100, 0])\n",
    "inner": """
from dcomp.base.runtime.jit import kernel
from made.constants import STEP

@kernel
def inner(x):
    return x + STEP
""",
    "outer": """
from dcomp.base.runtime.jit import kernel
from made import table
from made.inner import inner

@kernel
def outer(x):
    return 2 * inner(x) + table.VALUES[0]
""",
}


class Package:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in SOURCES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def load(self):
        """As a new process would."""
        self.forget()
        return importlib.import_module("made.outer").outer

    def run(self):
        """The result, and whether it took compiling."""
        outer = self.load()
        return outer(1), bool(outer.stats.cache_misses)

    def forget(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "made"]:
            del sys.modules[name]
        kernel_cache._digest_of_file.cache_clear()
        importlib.invalidate_caches()

    @property
    def cached(self):
        return sorted((self.folder / "__pycache__").iterdir())


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    made = Package(tmp_path / "made")
    yield made
    made.forget()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("inner", "x + STEP", "x - STEP"), (100, True)),
        (("constants", "STEP = 1", "STEP = 5"), (112, True)),
        (("table", "100", "200"), (204, True)),
        (("outer", "@kernel", "\n\n@kernel"), (104, True)),
        (("constants", "UNUSED = 0", "UNUSED = 1"), (104, False)),
    ],
)
def test_a_kernel_is_compiled_again_when_an_ingredient_changes(package, edit, expected):
    assert package.run() == (104, True)
    package.edit(*edit)
    assert package.run() == expected
    assert package.run() == (expected[0], False)
    assert len(package.cached) == 2


def test_old_code_is_not_saved_under_the_sources_of_an_upgrade(package):
    running = package.load()
    package.edit("inner", "x + STEP", "x - STEP")
    assert running(1) == 104
    assert package.run() == (100, True)


def test_files_of_kernels_that_are_gone_are_removed(package):
    package.run()
    (package.folder / "__pycache__" / "outer.outer-6.py311.nbi").touch()
    (package.folder / "inner.py").unlink()
    package.edit("outer", "from made.inner import inner", "inner = int")
    package.edit("outer", "def outer(x)", "def renamed(x)")
    package.forget()
    assert importlib.import_module("made.outer").renamed(1) == 102
    assert [path.name.split(".")[:2] for path in package.cached] == [["outer", "renamed"]]


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_damaged_file_is_replaced(package, damage):
    package.run()
    for path in package.cached:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes({"empty": b"", "cut": content[:100], "flipped": content}[damage])
    assert package.run() == (104, True)
    assert package.run() == (104, False)


@pytest.mark.parametrize(("built", "running"), [("", ""), ("named", "named"), ("", "elsewhere")])
def test_kernels_that_an_image_holds_are_read_where_nothing_can_be_written(
    package, tmp_path, monkeypatch, built, running
):
    monkeypatch.setattr(numba.config, "CACHE_DIR", built and str(tmp_path / built))
    assert package.run() == (104, True)
    (package.folder / "__pycache__").mkdir(exist_ok=True)
    image = set(tmp_path.rglob("*"))
    # Permissions would not stop root.
    monkeypatch.setattr(kernel_cache, "_is_read_only", lambda folder: folder in image)
    monkeypatch.setattr(numba.config, "CACHE_DIR", running and str(tmp_path / running))
    assert package.run() == (104, False)

    assert package.load()(1.5) == 105
    outer = package.load()
    assert (outer(1.5), outer(1), bool(outer.stats.cache_misses)) == (105, 104, False)
    assert {path for path in tmp_path.rglob("*.kernel") if path.parent in image} <= image


def test_a_named_folder_stands_in_for_one_that_could_be_written(package, tmp_path, monkeypatch):
    package.run()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "named"))
    assert [package.run(), package.run()] == [(104, True), (104, False)]


def test_a_full_disk_does_not_fail_the_run(package, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "replace", full)
    assert package.run() == (104, True)
    assert package.cached == []
