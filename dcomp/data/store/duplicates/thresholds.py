"""The tuned values by which copies are told from further votes. tests/store/test_copies.py guards them."""

# Chances under independent answers. A suspect costs a read, but a link skips rows or stops the ingest.
SUSPECT, LINKED = 1e-3, 1e-7
# Below this chance, a match of whole sources is taken to be no accident.
LIKELY = 0.01
# From this chance of a match, sources are also compared with several others at once.
CROWDED = 0.05

# Less than this is taken for control questions that every batch asks.
LEAST_SHARE, LEAST_ROWS = 0.02, 10
# People who answer the same questions disagree at least this often.
LEAST_DISAGREEMENT = 0.02
# Two people who get the same questions may well agree on fewer rows than the first, and never on the second.
FEW_ROWS, MANY_ROWS = 30, 1000
# A source that is gone, and disputed less often than this, may have been written again with corrections.
MOST_CORRECTED = 0.1

# The rows that are drawn from a suspect, where the manifest's sample is too small to tell.
LARGER_SAMPLE = 4096
# With many sources, each gives fewer of its hashes.
HASHES_AT_ONCE, FEWEST_HASHES = 2**15, 18
# A small piece of a large source escapes that source's sample. Most such pieces are of a recent one.
RECENT_FILES, RECENT_ROWS = 8, 2**17
