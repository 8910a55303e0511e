"""One function for each job that a user runs: options in, results out.

A workflow reads the files that it is told of, calls the methods, and writes the results. It prints nothing.
Commands and job steps are thin layers over these functions, whose arguments are named as their options are.
A result whose name is None is not written, and one whose name is "-" goes to standard output.
"""
