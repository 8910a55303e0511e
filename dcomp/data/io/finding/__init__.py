"""From a path, glob, folder or URL to the files that it stands for. `sources` is the entry."""
