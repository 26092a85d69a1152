"""Looks for words in a backend's files."""


def on_disk(folder, word):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return any(word.lower().encode() in path.read_bytes().lower() for path in files)
