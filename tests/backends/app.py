"""Stands for an application whose own object `backend_factory` returns."""

FACTORY = f"{__name__}:build"
built = None


def build():
    return built
