"""A job for the tests to run, in any place."""

import json
from dataclasses import dataclass
from pathlib import Path

import dcomp
from tests.store.places import Place

SCORE = '[[steps]]\nrun = "score"\nvia = "answers"\n'


@dataclass(frozen=True)
class Nightly:
    """Reads `in/` of its place, and keeps `store/` and `out/` under `prefix`."""

    place: Place
    file: Path
    prefix: str = ""

    def write(self, steps=SCORE, top=""):
        self.file.write_text(
            f"store = '{self.place / self.prefix}store'\noutput = '{self.place / self.prefix}out'\n{top}\n"
            f"[[inputs]]\nsource = '{self.place / 'in'}'\n{steps}"
        )
        return self

    def run(self, **options):
        return dcomp.run_job(self.file, storage_options=self.place.options, **options)

    def read(self, name):
        return self.place.fs.cat_file(self.place / f"{self.prefix}out/{name}")

    @property
    def files(self):
        return self.place.files(f"{self.prefix}out")

    @property
    def latest(self):
        """The highest published record, as any other tool would find it."""
        return json.loads(self.read(max(name for name in self.files if name.startswith("published/"))))

    @property
    def results(self):
        """The content of the latest run's files."""
        record = self.latest
        return {name: self.read(f"{record['folder']}/{name}") for name in record["files"]}
