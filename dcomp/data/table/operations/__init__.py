"""The methods of `Comparisons` that give another table, a frame or an array."""
