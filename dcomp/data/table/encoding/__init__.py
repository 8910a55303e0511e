"""From the rows of a file, frame or array to blocks of item codes."""
