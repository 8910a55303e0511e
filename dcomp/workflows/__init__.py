"""One function for each job that a user runs: options in, results out.

A workflow reads the files that it is told of, calls the methods, and writes the results. It prints nothing.
The command line and job files are thin layers over these functions.
"""
