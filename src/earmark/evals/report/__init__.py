"""Showing results, in the terminal and as one HTML page."""
