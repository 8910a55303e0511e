import re
import shutil
import zipfile
from pathlib import Path

import dcomp
from dcomp.base.runtime.build import BUILD, source_digest

PACKAGE = Path(dcomp.__file__).parent


def test_the_build_starts_with_the_version_that_is_cited():
    assert re.fullmatch(rf"{re.escape(dcomp.__version__)}\+[0-9a-f]{{12}}", BUILD)
    assert f"\nversion: {dcomp.__version__}\n" in (PACKAGE.parent / "CITATION.cff").read_text()


def test_only_a_change_to_the_source_makes_another_build(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "dcomp", ignore=shutil.ignore_patterns("__pycache__"))
    module = copy / "data" / "table" / "kinds.py"
    module.write_bytes(module.read_bytes().replace(b"\n", b"\r\n"))
    (copy / ".#errors.py").write_text("an editor's lock")
    archive = shutil.make_archive(tmp_path / "wheel", "zip", tmp_path, "dcomp")
    seen = {BUILD.partition("+")[2], source_digest(copy), source_digest(zipfile.Path(archive, "dcomp/"))}
    assert len(seen) == 1

    for changed in (module, next(copy.rglob("*.js")), next(copy.rglob("*.jinja"))):
        changed.write_bytes(changed.read_bytes() + b" ")
        seen.add(source_digest(copy))
    module.rename(module.with_name("kinds_.py"))
    assert len(seen | {source_digest(copy)}) == 5
