"""affect-memory: questions whose answer lies in how something was said."""
