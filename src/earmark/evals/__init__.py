"""Benchmarks: data set readers, metrics and reports."""
