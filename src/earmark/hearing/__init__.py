"""Audio in; words and delivery out. `Ear` is the way in, and needs the `audio` extra."""
