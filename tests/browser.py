"""Real Chromium, with a microphone that plays a recording."""

import shutil
import wave
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from tests.hearing.speech import pcm, say, silence

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def needs_chromium(test):
    missing = not (CHROMIUM and find_spec("playwright"))
    reason = "needs the dev-heavy extra, and Chromium on the path"
    return pytest.mark.extras(pytest.mark.skipif(missing, reason=reason)(test))


@contextmanager
def browser_saying(text, folder):
    """A browser whose microphone says `text` once, each time that a page opens it."""
    from playwright.sync_api import sync_playwright

    with wave.open(str(recording := folder / "microphone.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm(silence(0.5)) + pcm(say(text)) + pcm(silence(2)))
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={recording}%noloop",
        "--disable-background-networking",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        try:
            yield browser
        finally:
            browser.close()
