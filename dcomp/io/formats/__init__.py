"""One module for each file format. Each turns a file into an outline: column names and chunks."""
