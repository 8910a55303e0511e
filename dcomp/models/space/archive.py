"""The sorts of file that a space writes. See docs/model-format.md."""

from dcomp.base.storage.array_files import ArrayFile

SPACE = ArrayFile("space", 2, "dcomp fit or Space.save", "fit anew")
CHECKPOINT = SPACE._replace(tag="space-checkpoint", newest=2, made_by="an earlier run of this fit")
