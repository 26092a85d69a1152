"""A websocket that tells a client who has gone from one whose pong waits behind its own audio."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol


class PatientWebSocket(WebSocketsSansIOProtocol):
    """A late pong closes the connection only if nothing else has come, and nothing is unread.

    The stream stops reading while it is behind, so a pong can lie in the socket for minutes.
    """

    _heard = False

    def data_received(self, data: bytes) -> None:
        self._heard = True
        super().data_received(data)

    def send_keepalive_ping(self) -> None:
        self._heard = False
        super().send_keepalive_ping()

    def keepalive_timeout(self) -> None:
        if self._heard or self.read_paused:
            self.send_keepalive_ping()
        else:
            super().keepalive_timeout()
