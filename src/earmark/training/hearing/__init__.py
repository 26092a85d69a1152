"""Fits the networks of hearing: those that ship, and users' own."""
