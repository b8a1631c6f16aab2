"""Beam's runners, and data in a bucket."""

import json
import os
from pathlib import Path

import pytest
from made_up import encoded, index_of, photo, stage, write_classes

import convpipe


def examples(result):
    return [(one.name, one.labels, one.split, one.record.id, one.record.width) for one in index_of(result).examples]


def test_batch_prediction_equals_plain_prediction(cli, classifier):
    write_classes(Path("new"), 3, seed=4)
    Path("new/red/broken.jpg").write_text("no image")
    plain, spread = (
        cli("predict", classifier.export, "new", "gone.png", "--json", *more)[1].splitlines()
        for more in ([], ["--runner", "direct"])
    )
    assert len(plain) == 11 and list(map(json.loads, spread)) == [
        pytest.approx(json.loads(line), abs=1e-5) for line in plain
    ]
    assert cli("predict", classifier.export, "new", "--runner", "nonsense")[0] == 2


@pytest.mark.parametrize(
    "settings",
    [{"data.path": "http://127.0.0.1:1/a"}, {"data.path": "s3://key:secret@bucket/a"}, {"push.to": "s3://bucket/a"}],
)
def test_urls_that_are_not_read(colours, settings):
    with pytest.raises(convpipe.InputError) as error:
        convpipe.run(colours, settings)
    assert "secret" not in str(error.value)


@pytest.mark.slow
def test_dask_gives_the_same_examples_and_answers(cli, colours, classifier):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        settings = {"cluster.runner": "dask", "cluster.runner_options": {"dask_client_address": address}}
        on_dask = convpipe.run(colours, settings, "dask", until="validate")
        assert all(client.run(lambda: "convpipe.components.stages.ingest" in __import__("sys").modules).values())
        assert examples(on_dask) == examples(classifier)
        assert Path(stage(on_dask, "ingest")["path"]).name == Path(stage(classifier, "ingest")["path"]).name
        out = cli(
            "predict",
            classifier.export,
            colours / "red",
            "--json",
            "--runner",
            "dask",
            "--runner-option",
            f"dask_client_address={address}",
        )[1]
    assert [json.loads(line)["label"] for line in out.splitlines()] == ["red"] * 20


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    made_up = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "made-up", "DEFAULT_REGION": "us-east-1"}
    (empty := tmp_path / "empty").touch()
    alone = {"EC2_METADATA_DISABLED": "true", "CONFIG_FILE": str(empty), "SHARED_CREDENTIALS_FILE": str(empty)}
    for name, value in (
        made_up | alone | {"ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}
    ).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    yield boto3.Session().resource("s3").create_bucket(Bucket="pictures")
    server.stop()


@pytest.mark.slow
def test_a_bucket_reads_as_its_folder_and_only_changes_are_fetched(bucket, colours, classifier):
    for path in colours.glob("*/*"):
        bucket.put_object(Key=f"my set/{path.relative_to(colours)}", Body=path.read_bytes())
    bucket.put_object(Key="my set/red/", Body=b"")
    bucket.put_object(Key="my set 2/red/other.png", Body=b"")
    url = "s3://pictures/my set"
    assert examples(convpipe.run(url, until="validate")) == examples(classifier)

    (kept,) = Path().glob("convpipe-workspace/unpacked/*/blue/0.jpg")
    fetched = kept.stat().st_ino
    bucket.put_object(Key="my set/red/1.png", Body=encoded(photo(70), "PNG"))
    bucket.put_object(Key="my set/red/bad.png", Body=b"no image")
    bucket.Object("my set/red/0.jpg").delete()
    result = convpipe.run(url, until="validate")
    assert stage(result, "ingest")["reason"] == "1 image added, 1 image removed, 1 image changed"
    assert f"{url}/red/bad.png" in [one["path"] for one in result.data["findings"]] and kept.stat().st_ino == fetched
    for wrong in ("s3://pictures/nothing", "s3://no-such-bucket/a"):
        with pytest.raises(convpipe.InputError, match="Check the URL"):
            convpipe.run(wrong)
