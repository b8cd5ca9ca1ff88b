"""A mock Hub on loopback. It implements the routes that the client uses, with LFS uploads."""

import base64
import hashlib
import importlib
import json
import os
import re
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

WRITE_TOKEN, READ_TOKEN = "hf_writer", "hf_reader"
EMPTY_COMMIT = "0" * 40
REPOSITORY_PATTERN = r"([^/]+/[^/]+)"


@dataclass
class Repository:
    private: bool
    refs: dict[str, str] = field(default_factory=lambda: {"main": EMPTY_COMMIT})
    commits: dict[str, dict[str, bytes]] = field(default_factory=lambda: {EMPTY_COMMIT: {}})

    def create_commit(self, branch: str, files: dict[str, bytes]) -> str:
        tree = self.get_files(branch) | files
        sha = hashlib.sha1(repr((self.refs[branch], tree)).encode()).hexdigest()
        self.commits[sha], self.refs[branch] = tree, sha
        return sha

    def get_files(self, branch: str = "main") -> dict[str, bytes]:
        return self.commits[self.refs[branch]]


class HttpError(Exception):
    def __init__(self, status: int, error_code: str = "") -> None:
        self.status, self.error_code = status, error_code


class HubServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self) -> None:
        self.repositories: dict[str, Repository] = {}
        self.lfs_objects: dict[str, bytes] = {}
        self.requests: list[str] = []
        self.is_down = False
        """Whether to close every connection without a response."""
        self.forced_error: HttpError | None = None
        """If set, the response to every request."""


class HubRequestHandler(BaseHTTPRequestHandler):
    server: HubServer

    def handle_request(self) -> None:
        path = urlsplit(self.path).path
        self.server.requests.append(f"{self.command} {path}")
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.server.is_down:
            return
        self.response_headers: dict[str, str] = {}
        try:
            status, response_body = 200, self.dispatch_request(path)
        except HttpError as error:
            status, response_body = (
                error.status,
                {"error": "request failed", "url": f"{self.server.url}/a/b"},
            )
            self.response_headers["X-Error-Code"] = error.error_code
        data = (
            response_body
            if isinstance(response_body, bytes)
            else json.dumps(response_body).encode()
        )
        self.send_response(status)
        for name, value in (self.response_headers | {"Content-Length": str(len(data))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        """Suppress logging: `server.requests` records the requests."""

    def dispatch_request(self, path: str):
        if self.server.forced_error:
            raise self.server.forced_error
        if self.command == "POST" and self.token != WRITE_TOKEN:
            raise HttpError(403 if self.token else 401)
        for pattern, handler in {
            "/api/repos/create": self.create_repository,
            "/api/validate-yaml": dict,
            f"/api/models/{REPOSITORY_PATTERN}(?:/revision/(.+))?": self.get_model_info,
            f"/api/models/{REPOSITORY_PATTERN}/tree/([^/]+)": self.list_files,
            f"/api/models/{REPOSITORY_PATTERN}/branch/(.+)": self.create_branch,
            f"/api/models/{REPOSITORY_PATTERN}/preupload/(.+)": self.get_upload_modes,
            f"/api/models/{REPOSITORY_PATTERN}/commit/(.+)": self.create_commit,
            rf"/{REPOSITORY_PATTERN}\.git/info/lfs/objects/batch": self.get_lfs_upload_urls,
            r"/lfs/(\w+)": self.store_lfs_object,
            f"/{REPOSITORY_PATTERN}/resolve/([^/]+)/(.+)": self.download_file,
        }.items():
            if match := re.fullmatch(pattern, path):
                return handler(*(unquote(part) for part in match.groups() if part))
        raise HttpError(404)

    def resolve_revision(self, name: str, revision: str = "main") -> tuple[Repository, str]:
        """Return the repository and commit hash.

        As on the Hub, a private repository is indistinguishable from a missing one without a token.
        """
        repository = self.server.repositories.get(name)
        if not repository or (repository.private and self.token not in (READ_TOKEN, WRITE_TOKEN)):
            raise HttpError(404, "RepoNotFound") if self.token else HttpError(401)
        sha = repository.refs.get(revision, revision)
        if sha not in repository.commits:
            raise HttpError(404, "RevisionNotFound")
        return repository, sha

    def create_repository(self):
        payload = json.loads(self.body)
        name = f"{payload['organization']}/{payload['name']}"
        if name in self.server.repositories:
            raise HttpError(409)
        private = payload.get("private") or payload.get("visibility") == "private"
        self.server.repositories[name] = Repository(private)
        return {"url": f"{self.server.url}/{name}"}

    def get_model_info(self, name, revision="main"):
        repository, sha = self.resolve_revision(name, revision)
        siblings = [{"rfilename": path} for path in repository.commits[sha]]
        return {"id": name, "sha": sha, "private": repository.private, "siblings": siblings}

    def list_files(self, name, revision):
        repository, sha = self.resolve_revision(name, revision)
        return [
            {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
            for path, data in repository.commits[sha].items()
        ]

    def download_file(self, name, revision, path):
        repository, sha = self.resolve_revision(name, revision)
        self.response_headers["X-Repo-Commit"] = sha
        if path not in repository.commits[sha]:
            raise HttpError(404, "EntryNotFound")
        data = repository.commits[sha][path]
        self.response_headers["ETag"] = f'"{hashlib.sha1(data).hexdigest()}"'
        return data

    def create_branch(self, name, branch):
        repository, sha = self.resolve_revision(name)
        if branch in repository.refs:
            raise HttpError(409)
        repository.refs[branch] = sha
        return {}

    def get_upload_modes(self, name, revision):
        self.resolve_revision(name, revision)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        return {
            "files": [
                {"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths
            ]
        }

    def get_lfs_upload_urls(self, name):
        self.resolve_revision(name)
        objects = json.loads(self.body)["objects"]
        for lfs_object in objects:
            lfs_object["actions"] = {
                "upload": {"href": f"{self.server.url}/lfs/{lfs_object['oid']}"}
            }
        return {"transfer": "basic", "objects": objects}

    def store_lfs_object(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise HttpError(400)
        self.server.lfs_objects[oid] = self.body
        return {}

    def create_commit(self, name, branch):
        repository, _ = self.resolve_revision(name, branch)
        files = {}
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.lfs_objects[value["oid"]]
        sha = repository.create_commit(branch, files)
        return {"commitOid": sha, "commitUrl": f"{self.server.url}/{name}/commit/{sha}"}


def _unload_hub_client():
    for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
        del sys.modules[name]


@contextmanager
def run_mock_hub(cache_directory):
    """The client reads its environment variables at import time, so it is reimported."""
    with HubServer() as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        for name in list(os.environ):
            if name.startswith(("HF_", "HUGGING")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HF_ENDPOINT", server.url)
        patch.setenv("HF_HOME", str(cache_directory))
        for feature in ("XET", "TELEMETRY", "PROGRESS_BARS", "UPDATE_CHECK"):
            patch.setenv(f"HF_HUB_DISABLE_{feature}", "1")
        _unload_hub_client()
        assert server.url == importlib.import_module("huggingface_hub.constants").ENDPOINT
        yield server
        server.shutdown()
        _unload_hub_client()
