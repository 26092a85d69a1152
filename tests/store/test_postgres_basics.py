"""What `make test` checks of PostgreSQL. `make test-postgres` checks the rest."""

import sys
import traceback

import pytest

from earmark import Memory
from earmark.errors import Invalid, Unavailable
from earmark.store.database import Database, exists, shown
from tests.helpers import say, texts


def test_a_store_is_made_in_an_empty_database_under_either_scheme(postgres_url):
    assert not exists(postgres_url)
    with Memory(postgres_url.replace("postgresql://", "postgres://")) as memory:
        say(memory, "I work at Acme.")
        assert "Acme" in texts(memory.items("dana", kind="fact"))[0]
    assert exists(postgres_url)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(Unavailable, match=r"pip install '\.\[postgres\]'"):
        Database("postgresql:///earmark")


@pytest.mark.parametrize("password", ["se@cret", "secret/1", "1/secret", "secret%", "a@b/secret"])
def test_a_password_that_was_not_escaped_is_refused_and_not_shown(password):
    with pytest.raises(Invalid, match="percent-encode") as refusal:
        shown(f"postgresql://dana:{password}@127.0.0.1/earmark")
    assert "cret" not in "".join(traceback.format_exception(refusal.value))


def test_a_store_is_named_without_its_password():
    url = "postgresql://dana:secret@127.0.0.1:6432/earmark?sslpassword=secret"
    assert shown(url) == "postgresql://127.0.0.1:6432/earmark"
