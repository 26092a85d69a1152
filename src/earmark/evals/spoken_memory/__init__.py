"""spoken-memory: generated calls, spoken aloud and heard through the audio path."""
