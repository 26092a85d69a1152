"""How a turn was spoken, against how its speaker usually speaks."""

from earmark.hearing.manner.baseline import Earlier
from earmark.hearing.manner.description import describe
from earmark.hearing.manner.measures import Measures, measure

__all__ = ["Earlier", "Measures", "describe", "measure"]
