"""A scripted Gemini Live server on loopback. The SDK's own types check what it sends and takes."""

import json
import ssl
from base64 import b64encode
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from google.genai import types
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from earmark.shapes.fence import OPENING
from tests.integrations.realtime_server import Reply


def _certificate(path):
    """The SDK connects only over TLS."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = serialization.Encoding.PEM
    path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        + draft.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
    )
    return path


class GeminiServer:
    def __init__(self, folder):
        self._pem = _certificate(folder / "loopback.pem")
        self.script = deque()
        self.texts, self.prompts = [], []
        """The conversation's text, now and as each reply saw it."""
        self.active, self.cut_by_text, self.activities, self.socket = False, 0, 0, None

    async def __aenter__(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._pem)
        self._server = await serve(self._serve, "127.0.0.1", 0, ssl=tls)
        trust = ssl.create_default_context(cafile=self._pem)
        self.http_options = types.HttpOptions(
            base_url=f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}",
            async_client_args={"ssl": trust},
        )
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._server.wait_closed()

    def blocks(self, prompt=None):
        texts = self.texts if prompt is None else self.prompts[prompt]
        return [text for text in texts if OPENING in text]

    async def transcribe(self, text):
        await self._content(inputTranscription={"text": text})

    async def respond(self):
        reply, self.active = self.script.popleft() if self.script else Reply(), True
        self.prompts.append(list(self.texts))
        if reply.tool:
            return await self._send(toolCall={"functionCalls": [{"id": "1", "name": "clock"}]})
        await self._content(outputTranscription={"text": reply.text})
        audio = {"mimeType": "audio/pcm;rate=24000", "data": b64encode(bytes(3840)).decode()}
        await self._content(modelTurn={"parts": [{"inlineData": audio}]})
        return None if reply.held else await self.finish()

    async def finish(self, *, interrupted=False):
        self.active = False
        if interrupted:
            await self._content(interrupted=True)
        await self._content(turnComplete=True)

    async def _content(self, **content):
        await self._send(serverContent=content)

    async def _send(self, **message):
        types.LiveServerMessage.model_validate_json(text := json.dumps(message))
        await self.socket.send(text)

    async def _serve(self, socket):
        with suppress(ConnectionClosed):
            await socket.recv()
            self.socket, self.texts, self.active = socket, [], False
            await self._send(setupComplete={})
            async for frame in socket:
                await self._handle(types.LiveClientMessage.model_validate_json(frame))

    async def _handle(self, message):
        if content := message.client_content:
            if self.active:
                self.cut_by_text += 1
                await self.finish(interrupted=True)
            self.texts += [part.text for turn in content.turns or () for part in turn.parts]
        live = message.realtime_input
        self.activities += bool(live and live.activity_start)
        # From Gemini 3 on, it is live input that starts a reply.
        if message.tool_response or (live and (live.text or live.activity_end)):
            await self.respond()
