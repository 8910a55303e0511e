"""Measures of rankings, trees and predictions."""
