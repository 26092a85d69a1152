import pytest

from earmark.transcripts import ReadOptions, read_transcript


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file. Its suffix says nothing unless a test names one."""

    def read(content, name="chat.dat", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_transcript(path, ReadOptions(**options))

    return read


@pytest.fixture
def turns(read):
    def turns(content, **options):
        [conversation] = read(content, **options)
        return conversation.turns

    return turns
