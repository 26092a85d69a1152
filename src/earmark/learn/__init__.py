"""The write path: committing turns, and the jobs that learn from them."""
