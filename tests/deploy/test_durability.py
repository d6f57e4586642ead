"""The service on its SQLite file, when it is killed and when its disk fills."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.support.http import example, refusal, wait_until
from tests.support.numbered import document, number_served
from tests.support.programs import system_program
from tests.support.server import Server, serving

EXAMPLES = {name: example(name) for name in ("weather", "activity", "entities", "phrases")}


def decode_examples(client):
    requests = [
        {"model_id": name, "observations": request["observations"], "include": ["trellis"]}
        for name, request in EXAMPLES.items()
    ]
    return [client.post("/decode", json=each).raise_for_status().content for each in requests]


def register_until_killed(url, numbers, acknowledged):
    with httpx.Client(base_url=url, trust_env=False) as client, suppress(httpx.TransportError):
        for number in numbers:
            client.put(f"/models/{number}", json=document(number, 100_000)).raise_for_status()
            acknowledged.append(number)


def test_models_survive_kills_during_writes_and_decode_bit_for_bit(tmp_path):
    numbers, acknowledged = count(), []
    with serving(tmp_path) as server, ThreadPoolExecutor(3) as pool:
        for name, request in EXAMPLES.items():
            server.client.put(f"/models/{name}", json=request["model"]).raise_for_status()
        before = decode_examples(server.client)

        for enough in 10, 30:
            arguments = register_until_killed, server.url, numbers, acknowledged
            writers = [pool.submit(*arguments) for _ in range(3)]
            wait_until(lambda enough=enough: len(acknowledged) >= enough)
            server.kill()
            for writer in writers:
                writer.result()
            server.start()

        assert decode_examples(server.client) == before
        for number in range(next(numbers)):
            allowed = [number] if number in acknowledged else [number, None]
            assert number_served(server.client, str(number)) in allowed


def test_a_full_disk_gives_a_clear_error_and_then_recovery(tmp_path):
    # A mount namespace lets any user have a small disk that only the service sees.
    disk = tmp_path / "disk"
    disk.mkdir()
    unshare = [system_program("unshare"), "--map-root-user", "--mount"]
    on_small_disk = [*unshare, "sh", "-c", 'mount -t tmpfs -o size=4m disk "$0" && exec "$@"', disk]
    if subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("this system does not let users mount a file system")

    server = Server(tmp_path, database_url=f"sqlite:///{disk / 'models.db'}")
    server.command = [*on_small_disk, *server.command]
    with server:
        client = server.client
        client.put("/models/m", json=document(1)).raise_for_status()
        filler = Path(f"/proc/{server.process.pid}/root{disk}/filler")
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(2**22))

        for model_id in "m", "new":
            reply = client.put(f"/models/{model_id}", json=document(2, padding=100_000))
            assert "disk is full" in refusal(reply, 503, "store_unavailable")["detail"]
        assert (number_served(client, "m"), number_served(client, "new")) == (1, None)

        filler.unlink()
        client.put("/models/m", json=document(2, padding=100_000)).raise_for_status()
        assert number_served(client, "m") == 2
