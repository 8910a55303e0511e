"""One module for each thing that a file can hold, in whichever format."""
