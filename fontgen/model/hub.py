"""Downloads from and uploads to the Hugging Face Hub.

`huggingface_hub` is slow to import, so each function imports it on first use.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from fontgen.errors import FontgenError, InputError
from fontgen.files import atomic_write

REQUEST_TIMEOUT_SECONDS = 10.0
"""Timeout of the metadata request. When it expires, a download falls back to the cache."""
# Both accept a single slash, because Path() collapses `//` to `/`.
_SCHEME = "hf:/"
_LOCATION_PATTERN = re.compile(r"hf://?(\w[\w.-]*/\w[\w.-]*)/?(?:@(\w[\w./-]*))?", re.ASCII)


def is_hub_location(location: str | Path | None) -> bool:
    return str(location).replace("\\", "/").startswith(_SCHEME)


@dataclass(frozen=True)
class HubLocation:
    """A parsed `hf://OWNER/REPO[@REVISION]`."""

    repository: str
    """`OWNER/REPO`."""
    revision: str | None = None
    """A branch, tag or commit hash. None selects the default branch."""

    @classmethod
    def parse(cls, location: str | Path) -> Self:
        match = _LOCATION_PATTERN.fullmatch(str(location).replace("\\", "/"))
        if not match or ".." in match[0]:
            raise InputError(
                f"{location} is not a Hub location. Use the form hf://OWNER/REPO[@REVISION]."
            )
        return cls(*match.groups())

    def __str__(self) -> str:
        return f"hf://{self.repository}" + (f"@{self.revision}" if self.revision else "")


def download_files(
    location: HubLocation,
    file_names: Sequence[str],
    force_download: bool = False,
    optional_file_names: Sequence[str] = (),
) -> Path:
    """Download files into the client's cache, and return the snapshot directory.

    Files that the revision does not contain are skipped. Unless `force_download` is set, a cached
    snapshot with all of `file_names` is returned if it is up to date or if the metadata request
    fails. A failed update leaves the previous snapshot current.
    """
    from huggingface_hub import HfApi, constants, errors

    api, repository = HfApi(), location.repository
    revision = location.revision or constants.DEFAULT_REVISION
    all_file_names = [*file_names, *optional_file_names]

    with _wrap_hub_errors(location, "read"):
        cached_snapshot = (
            None if force_download else _find_snapshot(repository, revision, file_names)
        )
        # A snapshot directory is named after its commit hash, and commits are immutable.
        if cached_snapshot and cached_snapshot.name == revision:
            return cached_snapshot
        try:
            # snapshot_download sends the same request, but without a timeout.
            info = api.model_info(repository, revision=revision, timeout=REQUEST_TIMEOUT_SECONDS)
        except Exception as error:
            if cached_snapshot and not isinstance(error, errors.RevisionNotFoundError):
                return cached_snapshot
            raise
        if cached_snapshot and cached_snapshot.name == info.sha:
            return cached_snapshot
        # Given a branch or tag, the client would move its cached ref before fetching any file.
        directory = api.snapshot_download(
            repository,
            revision=info.sha,
            allow_patterns=all_file_names,
            force_download=force_download,
        )
        snapshot = Path(str(directory))
        # Client 1.0 returns a partial snapshot if the connection drops after the metadata request.
        for name in {file.rfilename for file in info.siblings or ()}.intersection(all_file_names):
            if not (snapshot / name).is_file():
                raise ConnectionError(f"{name} was not downloaded")
        if revision != info.sha:
            with atomic_write(snapshot.parents[1] / "refs" / revision) as temp_path:
                temp_path.write_text(snapshot.name, "utf-8")
        return snapshot


def _find_snapshot(repository: str, revision: str, file_names: Sequence[str]) -> Path | None:
    """Return the cached snapshot of `revision` if it has all of `file_names`."""
    from huggingface_hub import try_to_load_from_cache

    paths = [try_to_load_from_cache(repository, name, revision=revision) for name in file_names]
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def upload_files(files: dict[str, bytes], location: HubLocation, public: bool) -> tuple[str, bool]:
    """Upload `files` in one commit. Return its hash and whether the repository is public."""
    from huggingface_hub import CommitOperationAdd, HfApi

    api, repository = HfApi(), location.repository
    with _wrap_hub_errors(location, "write"):
        api.create_repo(repository, private=not public, exist_ok=True)
        is_public = not api.model_info(repository, timeout=REQUEST_TIMEOUT_SECONDS).private
        if is_public and not public:
            raise InputError(
                f"hf://{repository} is public, so nothing was pushed. Add --public, or specify a "
                "private or new repository."
            )
        if location.revision:
            api.create_branch(repository, branch=location.revision, exist_ok=True)
        commit = api.create_commit(
            repository,
            [CommitOperationAdd(name, data) for name, data in files.items()],
            commit_message="Upload fontgen weights",
            revision=location.revision,
        )
    return commit.oid, is_public


@contextmanager
def _wrap_hub_errors(location: HubLocation, access: Literal["read", "write"]) -> Iterator[None]:
    """Convert the client's exceptions to a `FontgenError` that states the cause and remedy."""
    from huggingface_hub import constants, errors

    login_remedy = f"run `hf auth login` or set HF_TOKEN, using a token with {access} access"
    try:
        yield
    except FontgenError:
        raise
    except errors.HFValidationError as error:
        raise InputError(
            f"{location} is not a valid repository name on the Hub. Check the name."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(
            f"hf://{location.repository} has no revision {location.revision or 'main'!r}. "
            "Specify an existing branch, tag or commit."
        ) from error
    except errors.GatedRepoError as error:
        raise InputError(
            f"{location} is gated. Request access on its Hub page, then {login_remedy}."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{location} is private or does not exist. Check the name, or {login_remedy}."
        ) from error
    except errors.HfHubHTTPError as error:
        status_code = error.response.status_code
        if status_code in (401, 403):
            raise InputError(
                f"The Hub denied access to {location}. To authenticate, {login_remedy}."
            ) from error
        raise FontgenError(
            f"The Hub returned HTTP {status_code} for {location}. Try again later."
        ) from error
    # The client propagates the exceptions of its HTTP library, which it has replaced twice.
    except Exception as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise FontgenError(
                f"Cannot use the Hub cache for {location}: {error.strerror}. Free disk space, or "
                "set HF_HOME to another directory."
            ) from error
        cache_note = ", and its current commit is not cached" if access == "read" else ""
        raise FontgenError(
            f"Cannot reach {constants.ENDPOINT} for {location} ({type(error).__name__})"
            f"{cache_note}. Check the connection, HF_ENDPOINT and HF_HUB_OFFLINE."
        ) from error
