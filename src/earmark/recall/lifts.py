"""What a turn gains, beyond the fitted fusion, for its sound or for being one side of a choice.

No public data has such queries in any number, so these are set and not fitted.
"""

import numpy as np

from earmark.mind.arrays import Floats, Ids
from earmark.recall.match import Hits

# Enough to lift a turn that shares no word with the query over those that share some.
_SOUNDED_BONUS = 6.0
# A turn with half of the best match's terms gets a sixteenth of it.
_SHARPNESS = 4
_BEHIND_THE_BEST = 0.5


def lifted(hits: Hits, rows: Ids, scores: Floats, by_user: Floats) -> Floats:
    """`by_user` is 1 for each turn that is not the assistant's."""
    if hits.sounded:
        scores = scores + _SOUNDED_BONUS * _sounded_as_asked(hits, rows, scores)
    for side in hits.sides:
        held = hits.terms.count(side, rows) * by_user
        if held.max() >= min(side.bit_count(), 2):
            best = np.lexsort((scores, held))[-1]
            scores[best] = max(scores[best], scores.max() - _BEHIND_THE_BEST)
    return scores


def _sounded_as_asked(hits: Hits, rows: Ids, scores: Floats) -> Floats:
    """A long memory has many anxious turns. "Anxious about the move" wants those on the move."""
    sounded = np.isin(rows, list(hits.sounded))
    on_topic = hits.terms.share(hits.terms.present[rows] & np.uint32(hits.topic))
    fit: Floats = sounded * (on_topic / best if (best := on_topic.max()) else 1.0) ** _SHARPNESS
    if sounded.any() and fit.max() < 1:
        # The topic may be only a turn of phrase, so the likeliest of them keeps its chance.
        fit[np.where(sounded, scores, -np.inf).argmax()] = 1
    return fit
