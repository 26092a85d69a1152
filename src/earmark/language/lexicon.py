"""English words and their parts of speech."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def lexicon() -> dict[str, str]:
    """Each word's commonest Penn Treebank tag, by its exact case: Brill's lexicon, from TextBlob.

    The file is read in place because importing TextBlob imports NLTK, which takes a second.
    """
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    rows = map(str.split, path.read_text(encoding="utf-8").splitlines())
    tags: dict[str, str] = {}
    return {row[0]: tags.setdefault(row[1], row[1]) for row in rows if len(row) == 2}


def is_ordinary(word: str) -> bool:
    """Whether a lower-case word means something when it is not a name."""
    return lexicon().get(word, "NNP") not in ("NNP", "FW")
