"""One module for each command, whose class declares its options and does its work. `shared` has what they share."""
