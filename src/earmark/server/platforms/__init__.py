"""Memory for hosted voice platforms: a Chat Completions proxy, and the platforms' webhooks.

`proxy.py`, `vapi.py` and `elevenlabs.py` map requests onto `calls.py`, which holds the calls in
progress. `history.py` decides what a turn is, `recorder.py` when it is stored, and `prompt.py`
where the blocks stand.
"""
