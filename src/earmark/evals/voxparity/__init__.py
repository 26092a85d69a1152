"""VoxParity (Mangla, 2026): the same words, with other audio, must lead to another tool call."""

from earmark.evals.voxparity.driver import EarmarkDriver

__all__ = ["EarmarkDriver"]
