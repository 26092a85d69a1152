"""The seeded generator behind affect-memory and spoken-memory. Its wording is model-written."""
