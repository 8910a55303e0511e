from dcomp.data.table.kinds import KINDS

#: The kinds that points can answer.
OF_SIMILARITY = [name for name, kind in KINDS.items() if kind.pair]
