"""The style in force. Every context restates it, since speech models drift from it."""

from earmark.graphs.user import UserGraphs
from earmark.recall.query import Ask
from earmark.shapes.records import StyleRequest

_SCALES = ("speed", "volume")


def style_in_force(graphs: UserGraphs, ask: Ask, *heard: StyleRequest | None) -> dict[str, str]:
    """The asker's lasting requests and this session's, then those just heard. The newer wins."""
    history = graphs.history
    style: dict[str, str] = {}
    for row in sorted(history.styled, key=history.order):
        turn = history[row]
        here = turn.session_id == ask.session_id
        if turn.speaker != ask.speaker or (here and turn.turn_id == ask.turn_id):
            continue
        if ask.as_of is not None and turn.at > ask.as_of:
            break
        if turn.style is not None and (here or turn.style.lasting):
            style |= turn.style.values
    for request in filter(None, heard):
        style |= request.values
    # "Normal" is a point on a scale, which an application may need to return to. It is no accent.
    return {key: value for key, value in style.items() if value != "normal" or key in _SCALES}
