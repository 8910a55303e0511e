"""Conditions on a table's columns, and the rows that meet them."""
