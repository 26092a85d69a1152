"""What the contract suite needs of each backend. Each has a `rig_NAME.py` with a class `Rig`."""

from typing import Protocol


class Rig(Protocol):
    """One fresh backend under a folder, and another program that uses it through the real library.

    It is built as `Rig(folder)`, and skips with `pytest.importorskip` if its extra is missing.
    An embedded library may allow one client, so each method is given the open adapter, from which
    it may borrow the library's client. The suite never calls one while the adapter is working.
    `user` is a plain id such as "dana", as that other program would know it.
    """

    settings: dict
    """What `Settings.load` needs, `backend` too."""

    def add(self, backend, user, text) -> str:
        """Store a memory as the library's own users do, and return its `Entry.key`."""

    def edit(self, backend, user, key, text) -> None: ...

    def delete(self, backend, user, key) -> None:
        """Delete any entry, and return once the backend shows that."""

    def search(self, backend, user, query) -> list[str]:
        """The texts that the library's own search finds, best first."""

    def residue(self, word) -> bool:
        """Whether the word is anywhere in the backend's files or state, in any encoding it uses."""

    def close(self) -> None: ...
