"""The system's Firefox, driven over Marionette, since Playwright drives only a build of its own."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.browser import PATIENCE
from tests.support.programs import system_program
from tests.support.server import free_port


@contextmanager
def firefox(folder):
    """A session in which finding an element waits for it, and downloads go to `folder`."""
    from marionette_driver.marionette import Marionette  # Its import warns.

    port, profile = free_port(), folder / "profile"
    preferences = {
        "marionette.port": port,
        "browser.download.folderList": 2,
        "browser.download.dir": str(folder),
        "network.dns.disabled": True,  # Firefox would otherwise call on its makers' services.
    }
    profile.mkdir()
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in preferences.items())
    )
    command = [system_program("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    with (
        (folder / "firefox.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, env={"HOME": str(folder)}) as process,
    ):
        try:
            browser = Marionette("127.0.0.1", port)
            browser.start_session({"strictFileInteractability": False}, timeout=PATIENCE / 1000)
            browser.timeout.implicit = PATIENCE / 1000
            browser.set_window_rect(width=1360, height=1000)
            yield browser
            browser.delete_session()
        finally:
            process.terminate()
