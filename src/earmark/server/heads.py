"""Bounds what an HTTP client can make the server hold before any route sees its request."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from earmark.errors import TooLarge
from earmark.server.failures import error_response

# Several times what proxies let through by default.
MAX_HEAD_BYTES = 128 * 2**10
MAX_PIPELINED = 1_024


class BoundedHttp(HttpToolsProtocol):
    """httptools gathers headers for as long as they come, and uvicorn queues any request."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if len(self.pipeline) > MAX_PIPELINED:
            self.pipeline.clear()
            self.transport.abort()
        elif self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            error = TooLarge(f"the URL and headers are over the limit of {MAX_HEAD_BYTES:,} bytes")
            body = bytes(error_response(error).body)
            self.transport.write(
                b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
                b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
                % (len(body), body)
            )
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
