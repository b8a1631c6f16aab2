import base64
import io
import re
import select
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pytest
import tensorflow as tf
from local_server import serving, until
from made_up import COLOURS, COMMAND, encoded, photo
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from convpipe.components.server.repository import ModelRepository

FILES = {name: encoded(photo(0, colour, (40, 30)), "PNG") for name, colour in COLOURS.items()}
PREDICT = "/v1/models/photos:predict"


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def add_version(export, folder, number):
    Path(shutil.copytree(export, folder / ".draft")).rename(folder / str(number))


@pytest.fixture(
    scope="module",
    params=["tensorflow", *(pytest.param(one, marks=pytest.mark.slow) for one in ("onnxruntime", "openvino"))],
)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def client(classifier, tmp_path_factory, engine):
    folder = tmp_path_factory.mktemp("served") / "photos"
    for number in (1, 2):
        add_version(classifier.export, folder, number)
    with (
        serving(folder, engine=engine) as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield client


def test_status_and_metadata_have_tensorflow_servings_form(client):
    ready = {"version": "2", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert client.get("/v1/models/photos").json()["model_version_status"][0] == ready
    assert client.get("/v1/models/photos/versions/1").json() == {"model_version_status": [ready | {"version": "1"}]}
    metadata = client.get("/v1/models/photos/versions/2/metadata").json()
    assert metadata["model_spec"] == {"name": "photos", "signature_name": "", "version": "2"}
    tensor = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["image_bytes"]
    assert tensor["dtype"] == "DT_STRING"
    assert tensor["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    for path in ("/v1/models/other", "/v1/models/photos/versions/3", "/v1/models/photos/versions/x", "/nothing"):
        assert (client.get(path).status_code, list(client.get(path).json())) == (404, ["error"])


def test_every_form_of_request_gets_the_saved_models_answer(client, classifier):
    signature = tf.saved_model.load(classifier.export).signatures["serving_default"]
    expected = signature(image_bytes=tf.constant(list(FILES.values())))["probabilities"].numpy()
    files = list(map(b64, FILES.values()))
    pixels = [np.asarray(Image.open(io.BytesIO(data))).tolist() for data in FILES.values()]
    for body in (
        {"instances": files},
        {"instances": [{"image_bytes": one} for one in files]},
        {"instances": pixels, "signature_name": "serving_pixels"},
    ):
        rows = client.post(PREDICT, json=body).json()["predictions"]
        assert [row["label"] for row in rows] == list(FILES)
        assert np.allclose([row["probabilities"] for row in rows], expected, atol=1e-5)
    for body in ({"inputs": files}, {"inputs": {"image_bytes": files}}):
        response = client.post("/v1/models/photos/versions/1:predict", json=body)
        assert response.json()["outputs"]["label"] == list(FILES) and response.headers["x-model-version"] == "1"


def test_plain_uploads(client):
    tiff = encoded(photo(0, COLOURS["red"]), "TIFF")
    assert client.post("/predict", content=tiff).json()["label"] == "red"
    assert client.post("/predict", files={"file": FILES["blue"]}).json()["label"] == "blue"
    assert client.post("/predict?threshold=1", content=encoded(photo(0), "PNG")).json()["label"] is None


@pytest.mark.parametrize(
    ("path", "request_", "status", "cause"),
    [
        (PREDICT, {"content": b'{"instances": ['}, 400, "not JSON"),
        (PREDICT, {"content": b"[" * 100_000}, 400, "not JSON"),
        (PREDICT, {"content": b"\xff\xfe"}, 400, "not JSON"),
        (PREDICT, {"json": [1]}, 400, "JSON object"),
        (PREDICT, {"json": {"instances": [], "inputs": []}}, 400, "either"),
        (PREDICT, {"json": {"instances": []}}, 400, "1 to 256"),
        (PREDICT, {"json": {"instances": [{"b64": "@@@"}]}}, 400, "base64"),
        (PREDICT, {"json": {"instances": [{"b64": "é"}]}}, 400, "base64"),
        (PREDICT, {"json": {"instances": ["photo.jpg"]}}, 400, "b64"),
        (PREDICT, {"json": {"instances": [b64(FILES["red"]), b64(b"text")]}}, 400, "Input 1 cannot be read"),
        (PREDICT, {"json": {"instances": [b64(FILES["red"][:200])]}}, 400, "damaged"),
        (PREDICT, {"json": {"instances": [1], "signature_name": ["x"]}}, 400, "no such signature"),
        (PREDICT, {"json": {"instances": [[[[0.5, 0.5, 0.5]]]], "signature_name": "serving_pixels"}}, 400, "whole"),
        (PREDICT, {"json": {"instances": [[[[1, 2, 300]]]], "signature_name": "serving_pixels"}}, 400, "0 to 255"),
        (PREDICT, {"json": {"instances": [[[[1, 2, 3]], [1]]], "signature_name": "serving_pixels"}}, 400, "shape"),
        (PREDICT, {"content": b" " * (2**20 + 1)}, 413, "larger than 1 MiB"),
        (PREDICT, {"content": b" " * 2**25, "headers": {"connection": "close"}}, 413, "larger than 1 MiB"),
        (PREDICT, {"content": [b" " * 2**19] * 3}, 413, "larger than 1 MiB"),
        ("/predict", {"content": b""}, 400, "empty"),
        ("/predict", {"files": {"file": (None, "photo.jpg")}}, 400, "no file"),
        ("/predict", {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=a"}}, 400, "form"),
        ("/predict?threshold=high", {"content": FILES["red"]}, 400, "threshold"),
    ],
)
def test_a_bad_request_gets_a_message_and_the_server_goes_on(client, path, request_, status, cause):
    response = client.post(path, **request_)
    assert response.status_code == status and cause in response.json()["error"]
    assert client.post("/predict", content=FILES["red"]).json()["label"] == "red"


def test_16_clients_lose_nothing_in_10_swaps_and_a_broken_version_is_passed_over(classifier, engine):
    folder, done = Path("photos"), threading.Event()
    add_version(classifier.export, folder, 1)

    def ask(number):
        name, versions = [*FILES, None][number % 4], set()
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as own:
            while not done.wait(0.1):
                response = own.post(PREDICT, json={"instances": [b64(FILES.get(name, b"not an image"))]})
                assert response.json()["predictions"][0]["label"] == name if name else response.status_code == 400
                versions.add(response.headers.get("x-model-version"))
        return versions

    with (
        serving(folder, engine=engine) as address,
        ThreadPoolExecutor(16) as pool,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        askers = [pool.submit(ask, number) for number in range(16)]
        try:
            for number in range(2, 12):
                add_version(classifier.export, folder, number)
                until(lambda number=number: client.get("/health").json()["version"] == number)
                shutil.rmtree(folder / str(number - 1))
            shutil.copytree(classifier.export, folder / "12", ignore=shutil.ignore_patterns("variables"))
            until(lambda: client.get("/v1/models/photos").json()["model_version_status"][0]["state"] == "END")
        finally:
            done.set()
        assert {str(number) for number in range(2, 12)} <= set().union(*(asker.result() for asker in askers))
        families = text_string_to_metric_families(client.get("/metrics").text)
        values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
        assert values["convpipe_version",] == 11 and values["convpipe_unloadable_versions",] == 1
        assert values["convpipe_batch_size_count",] < values["convpipe_batch_size_sum",]
        assert values["convpipe_batch_size_sum",] == values["convpipe_requests_total", "200"]
        shutil.copytree(Path(classifier.export, "variables"), folder / "12/variables")
        until(lambda: client.get("/health").json()["version"] == 12)


def test_a_broken_top_version_and_a_reused_number(classifier, detector, engine):
    add_version(classifier.export, Path("photos"), 1)
    shutil.copytree(classifier.export, "photos/2", ignore=shutil.ignore_patterns("variables"))
    repository = ModelRepository(Path("photos"), engine)
    assert (repository.current.number, list(repository.failures)) == (1, [2])
    shutil.rmtree("photos")
    add_version(detector.export, Path("photos"), 1)
    repository.refresh()
    assert repository.current.model.task.name == "detect"


@pytest.mark.slow
def test_the_command_binds_loopback_and_ends_on_sigterm(cli, classifier):
    with subprocess.Popen(
        [*COMMAND, "serve", classifier.export, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address, port = re.search(r"(http://127\.0\.0\.1:(\d+))/", server.stderr.readline()).groups()
            assert (
                httpx.post(f"{address}/predict", content=FILES["red"], timeout=60, trust_env=False).json()["label"]
                == "red"
            )
            assert cli("serve", classifier.export, "--port", port)[0] == 2
        finally:
            server.terminate()
        assert server.wait(30) in (0, -signal.SIGTERM) and "Traceback" not in server.stderr.read()


def test_stalled_uploads_make_room_for_predictions(classifier, monkeypatch):
    monkeypatch.setattr("convpipe.components.server.body.FULL_BODIES", 1)  # 16 MiB in all
    with serving(Path(classifier.export)) as address, ExitStack() as stack:
        stalled = []
        for _ in range(17):
            stalled.append(stack.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(address).port), 30)))
            stalled[-1].sendall(
                b"POST /predict HTTP/1.1\r\nHost: a\r\nContent-Length: 1048576\r\n\r\n" + bytes(2**20 - 1)
            )
        reply = httpx.post(f"{address}/predict", content=FILES["red"], trust_env=False, timeout=60)
        assert reply.json()["label"] == "red"
        assert select.select(stalled, [], [], 30)[0][0].recv(12) == b"HTTP/1.1 408"


def test_an_unknown_parameter_and_an_absurd_version_are_the_clients_fault(client):
    for path in ("/predict?conf=0.9", "/predict?threshold=0.1&threshold=0.9", f"{PREDICT}?threshold=0.9"):
        reply = client.post(path, content=FILES["red"])
        assert reply.status_code == 400 and "query parameter" in reply.json()["error"]
    assert "picture" not in client.post("/predict?draw=false", content=FILES["red"]).json()
    assert client.get(f"/v1/models/photos/versions/{'9' * 5000}").status_code == 404
    assert client.post(f"/v1/models/photos/versions/{'9' * 5000}:predict", json={}).status_code == 404
