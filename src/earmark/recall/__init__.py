"""The read path, a file per stage. Nothing here writes, or calls an LLM or a backend."""
