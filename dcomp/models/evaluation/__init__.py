"""`dcomp.evaluate`, which judges predictions by answers, and `dcomp.describe`, which judges the answers."""
