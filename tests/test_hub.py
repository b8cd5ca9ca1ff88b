"""The real Hub client against a mock server. All traffic stays on loopback."""

import itertools
import threading
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fontgen.errors import FontgenError, InputError
from fontgen.model import hub as hub_module
from fontgen.model.hub import HubLocation
from fontgen.model.publishing.export import export_weights, push_weights
from fontgen.model.store import load_weights
from fontgen_cli.main import app
from hub_server import (
    READ_TOKEN,
    WRITE_TOKEN,
    HttpError,
    HubRequestHandler,
    Repository,
    run_mock_hub,
)
from small_weights import create_small_run

REPOSITORY_COUNTER = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_mock_hub(tmp_path_factory.mktemp("hf-home")) as server:
        yield server


@pytest.fixture
def hub(server, monkeypatch):
    server.reset()
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    return server


@pytest.fixture
def repository_id():
    """A unique repository, so that no other test has cached it."""
    return f"mock/weights-{next(REPOSITORY_COUNTER)}"


@pytest.fixture
def run_directory(tmp_path):
    return create_small_run(tmp_path / "run")


def push_run(run_directory, location, **options):
    return push_weights(load_weights(run_directory), HubLocation.parse(location), **options)[0]


def run_weights_command(*args):
    result = CliRunner().invoke(app, ["weights", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout.strip()


def get_load_error_message(location, expected_type=InputError):
    with pytest.raises(FontgenError) as exc_info:
        load_weights(location)
    assert type(exc_info.value) is expected_type and "\n" not in str(exc_info.value)
    return str(exc_info.value)


def test_push_is_private_and_uploads_only_weights_config_and_card(
    hub, repository_id, run_directory
):
    stdout = run_weights_command("push", run_directory, f"hf://{repository_id}")
    repository = hub.repositories[repository_id]
    assert repository.private
    assert stdout == f"hf://{repository_id}@{repository.refs['main']}"
    assert set(repository.get_files()) == {"model.safetensors", "config.json", "README.md"}
    card = repository.get_files()["README.md"].decode()
    assert "license: ofl-1.1" in card and "**Apache-2.0** (1): Plain Gothic" in card


def test_pull_and_info_return_the_pushed_weights(
    hub, repository_id, run_directory, tmp_path, monkeypatch
):
    push_run(run_directory, f"hf://{repository_id}")
    monkeypatch.setenv("HF_TOKEN", READ_TOKEN)
    sha256 = load_weights(run_directory).sha256
    assert load_weights(run_weights_command("pull", f"hf://{repository_id}")).sha256 == sha256
    run_weights_command("pull", f"hf://{repository_id}", "--out", tmp_path / "copy")
    copied_files = {path.name: path.read_bytes() for path in (tmp_path / "copy").iterdir()}
    assert copied_files == hub.repositories[repository_id].get_files()
    assert sha256 in run_weights_command("info", f"hf://{repository_id}")
    assert load_weights(Path(f"hf://{repository_id}")).sha256 == sha256


def test_push_to_public_repository_requires_public_flag(
    hub, repository_id, run_directory, monkeypatch
):
    run_weights_command("push", run_directory, f"hf://{repository_id}", "--public")
    original_refs = dict(hub.repositories[repository_id].refs)
    with pytest.raises(InputError, match=r"is public.*--public"):
        push_run(run_directory, f"hf://{repository_id}")
    assert hub.repositories[repository_id].refs == original_refs
    monkeypatch.delenv("HF_TOKEN")
    assert load_weights(f"hf://{repository_id}").model.name == "compact"


def test_commits_are_immutable_and_branches_resolve_to_latest_commit(
    hub, repository_id, run_directory, tmp_path
):
    later_run_directory = create_small_run(tmp_path / "later", seed=2)
    old_hash, new_hash = (
        load_weights(run_directory).sha256,
        load_weights(later_run_directory).sha256,
    )
    first_commit = push_run(run_directory, f"hf://{repository_id}")
    push_run(later_run_directory, f"hf://{repository_id}@trial/2")
    assert load_weights(f"hf://{repository_id}").sha256 == old_hash != new_hash
    assert load_weights(f"hf://{repository_id}@trial/2").sha256 == new_hash
    push_run(later_run_directory, f"hf://{repository_id}@main")
    assert load_weights(f"hf://{repository_id}").sha256 == new_hash
    hub.requests.clear()
    assert load_weights(str(first_commit)).sha256 == old_hash
    assert not hub.requests


def test_push_preserves_edits_to_exported_card(hub, repository_id, run_directory, tmp_path):
    export_weights(load_weights(run_directory), tmp_path / "out")
    with (tmp_path / "out/README.md").open("a") as card:
        card.write("Ask the foundry.")
    push_run(tmp_path / "out", f"hf://{repository_id}")
    assert hub.repositories[repository_id].get_files()["README.md"].endswith(b"Ask the foundry.")


def test_cached_weights_load_when_hub_is_down_or_offline(
    hub, repository_id, run_directory, monkeypatch
):
    push_run(run_directory, f"hf://{repository_id}")
    sha256 = load_weights(f"hf://{repository_id}").sha256
    hub.is_down = True
    assert load_weights(f"hf://{repository_id}").sha256 == sha256
    hub.requests.clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert load_weights(f"hf://{repository_id}").sha256 == sha256
    assert "not cached" in get_load_error_message(f"hf://{repository_id}@other", FontgenError)
    assert not hub.requests


def test_failed_update_keeps_the_last_complete_snapshot(
    hub, repository_id, run_directory, tmp_path, monkeypatch
):
    def download_or_fail(handler, name, revision, path, download=HubRequestHandler.download_file):
        if path == "model.safetensors":
            raise HttpError(400)
        return download(handler, name, revision, path)

    location, later_run_directory = (
        f"hf://{repository_id}",
        create_small_run(tmp_path / "later", seed=2),
    )
    push_run(run_directory, location)
    old_hash = load_weights(location).sha256
    new_commit = push_run(later_run_directory, location)
    with monkeypatch.context() as patch:
        patch.setattr(HubRequestHandler, "download_file", download_or_fail)
        get_load_error_message(location, FontgenError)
    hub.is_down = True
    assert load_weights(location).sha256 == old_hash
    assert "not cached" in get_load_error_message(str(new_commit), FontgenError)
    hub.is_down = False
    new_hash = load_weights(location).sha256
    hub.is_down = True
    assert load_weights(location).sha256 == new_hash == load_weights(later_run_directory).sha256


def test_request_timeout_falls_back_to_cache(hub, repository_id, run_directory, monkeypatch):
    push_run(run_directory, f"hf://{repository_id}")
    sha256 = load_weights(f"hf://{repository_id}").sha256
    released = threading.Event()
    monkeypatch.setattr(hub_module, "REQUEST_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr("hub_server.HubRequestHandler.do_GET", lambda _: released.wait())
    try:
        assert load_weights(f"hf://{repository_id}").sha256 == sha256
    finally:
        released.set()


def test_download_errors_state_their_cause(hub, repository_id, run_directory, monkeypatch):
    push_run(run_directory, f"hf://{repository_id}")
    assert "has no revision 'v9'" in get_load_error_message(f"hf://{repository_id}@v9")
    assert "private or does not exist" in get_load_error_message(f"hf://{repository_id}-not")
    monkeypatch.delenv("HF_TOKEN")
    assert "HF_TOKEN" in get_load_error_message(f"hf://{repository_id}")
    hub.forced_error = HttpError(403, "GatedRepo")
    assert "is gated" in get_load_error_message(f"hf://{repository_id}")
    hub.forced_error = HttpError(500)
    assert "HTTP 500" in get_load_error_message(f"hf://{repository_id}", FontgenError)
    hub.is_down = True
    assert f"Cannot reach {hub.url}" in get_load_error_message(
        f"hf://{repository_id}", FontgenError
    )


def test_upload_errors_state_their_cause(hub, repository_id, run_directory, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", READ_TOKEN)
    with pytest.raises(InputError, match="token with write access"):
        push_run(run_directory, f"hf://{repository_id}")
    hub.is_down = True
    with pytest.raises(FontgenError, match="Cannot reach"):
        push_run(run_directory, f"hf://{repository_id}")
    assert not hub.repositories


def test_pickled_files_are_never_downloaded(hub, repository_id):
    hub.repositories[repository_id] = Repository(private=False)
    hub.repositories[repository_id].create_commit(
        "main", {"config.json": b"{}", "pytorch_model.bin": b"pickle"}
    )
    assert get_load_error_message(f"hf://{repository_id}").startswith(
        f"hf://{repository_id} contains no weights"
    )
    assert not [request for request in hub.requests if "pytorch_model" in request]


def test_corrupt_cache_error_states_the_repair_command(hub, repository_id, run_directory):
    push_run(run_directory, f"hf://{repository_id}")
    original_weights = load_weights(f"hf://{repository_id}")
    (original_weights.directory / "model.safetensors").write_bytes(b"truncated")
    assert f"fontgen weights pull hf://{repository_id} --force" in get_load_error_message(
        f"hf://{repository_id}"
    )
    run_weights_command("pull", f"hf://{repository_id}", "--force")
    assert load_weights(f"hf://{repository_id}").sha256 == original_weights.sha256


@pytest.mark.parametrize(
    "location", ["hf://", "hf://a", "hf://a/b/c", "hf://a/b@", "hf://a b/c", "hf://a/b--c"]
)
def test_malformed_location_raises_before_any_request(hub, location):
    assert location in get_load_error_message(location)
    assert not hub.requests
