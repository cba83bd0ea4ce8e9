"""Fetching from the Hugging Face Hub: all files from one commit, with retries, and with errors that name the cause."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils import httpx, parse_ratelimit_headers

from noisylab.errors import NoisylabError
from noisylab.models.backbones.sources import CONFIG, PREPROCESSOR, WEIGHTS_FILES

log = logging.getLogger(__name__)
Result = TypeVar("Result")

WAITS = (1, 3, 8)
"""The seconds before each further try."""
LONGEST_WAIT = 60
"""If the server asks for a longer pause, the command stops and says so."""
_LOG_IN = "log in with `hf auth login` or set HF_TOKEN"


def fetch_repository(repository: str, instead: str) -> Path:
    """The folder, in Hugging Face's cache, of a model's files. `instead` is where this user would name a folder."""
    with explained(repository, f"You can also give {instead} a local folder that holds the repository's files."):
        try:
            commit = latest_commit(repository)
        except (OSError, httpx.HTTPError):
            if (folder := _cached_folder(repository)) is None:
                raise
            return folder
        if (config := _download(repository, CONFIG, commit)) is None:
            raise NoisylabError(f"{repository} on Hugging Face has no {CONFIG}, so it holds no model.")
        _download(repository, PREPROCESSOR, commit)
        if not any(_download(repository, name, commit) for name in WEIGHTS_FILES):
            raise NoisylabError(f"{repository} on Hugging Face has neither {' nor '.join(WEIGHTS_FILES)}.")
        # The client records the latest commit only when it is asked for a branch. Offline, that record finds the files.
        with suppress(OSError):
            (branches := config.parents[2] / "refs").mkdir(exist_ok=True)
            (branches / constants.DEFAULT_REVISION).write_text(commit)
        return config.parent


def latest_commit(repository: str) -> str:
    def ask() -> str | None:
        try:
            return get_hf_file_metadata(hf_hub_url(repository, CONFIG)).commit_hash
        except errors.RemoteEntryNotFoundError as error:
            return error.response.headers.get(constants.HUGGINGFACE_HEADER_X_REPO_COMMIT, constants.DEFAULT_REVISION)

    if not (commit := retried(ask)):
        raise errors.FileMetadataError
    return commit


def is_cached(repository: str, name: str) -> bool:
    return isinstance(try_to_load_from_cache(repository, name), str)


def retried(request: Callable[[], Result]) -> Result:
    """Tries again after a rate limit, a server error or a failed connection. The client does not always do so."""
    for usual in WAITS:
        try:
            return request()
        except (errors.HfHubHTTPError, httpx.TransportError) as error:
            passing = not (status := _status(error)) or status in (408, 429) or status >= 500
            if not passing or (wait := max(usual, _asked_wait(error))) > LONGEST_WAIT:
                raise
            log.warning(
                "Hugging Face %s. Trying again in %d s.", f"answered {status}" if status else "is not reached", wait
            )
            time.sleep(wait)
    return request()


@contextmanager
def explained(repository: str, advice: str) -> Iterator[None]:
    """Requests in the block carry no telemetry, and a failure becomes a message that names its cause."""
    constants.HF_HUB_DISABLE_TELEMETRY = True  # The environment is read only at import, which may have come earlier.
    try:
        yield
    except NoisylabError:
        raise
    except Exception as error:  # The client and timm pass on whatever the connection, the disk or a loader raises.
        raise NoisylabError(f"cannot fetch {repository}: {_cause(error)}\n{advice}") from error


def _download(repository: str, name: str, commit: str) -> Path | None:
    """None only if the Hub says that the commit has no such file."""
    try:
        return Path(retried(lambda: hf_hub_download(repository, name, revision=commit)))
    except errors.EntryNotFoundError as error:
        if _status(_underlying(error)) != 404:  # A mirror's 404 may lack the header that names what is missing.
            raise
        return None


def _cached_folder(repository: str) -> Path | None:
    """Of the commit that was fetched last, if its weights arrived."""
    config = try_to_load_from_cache(repository, CONFIG)
    if not isinstance(config, str) or not any(is_cached(repository, name) for name in WEIGHTS_FILES):
        return None
    return Path(config).parent


def _underlying(error: BaseException) -> BaseException:
    """The client reports any failure to reach a file as if the file were missing."""
    return error.__cause__ or error if isinstance(error, errors.LocalEntryNotFoundError) else error


def _status(error: BaseException) -> int:
    return error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 0


def _asked_wait(error: BaseException) -> int:
    """In seconds, or 0."""
    if not isinstance(error, errors.HfHubHTTPError):
        return 0
    if _status(error) == 429 and (limit := parse_ratelimit_headers(error.response.headers)) and not limit.remaining:
        return limit.reset_in_seconds
    return int(asked) if (asked := error.response.headers.get("Retry-After", "")).isdecimal() else 0


def _cause(error: BaseException) -> str:
    error = _underlying(error)
    status, first_line = _status(error), str(error).strip().partition("\n")[0]
    later = f"Try again in {wait:,} seconds." if (wait := _asked_wait(error)) else "Try again in a few minutes."
    match error:
        case errors.OfflineModeIsEnabled():
            return "offline mode is on, and the model is not in Hugging Face's cache. Unset HF_HUB_OFFLINE to fetch it."
        case errors.GatedRepoError():
            return f"the repository is gated. Request access on its page at Hugging Face, and {_LOG_IN}."
        case errors.RepositoryNotFoundError():
            return f"the repository does not exist on Hugging Face, or it is private. Check its name, or {_LOG_IN}."
        case errors.DisabledRepoError():
            return "the repository has been disabled on Hugging Face."
        case errors.RemoteEntryNotFoundError():
            return "the repository lacks the file with its weights."
        case errors.FileMetadataError():
            return f"{constants.ENDPOINT} does not answer as Hugging Face does. Check HF_ENDPOINT and your proxy."
        case httpx.TransportError():
            return f"the connection to {constants.ENDPOINT} failed ({first_line or 'timed out'}). Check your network."
        case OSError(errno=int()) if not status:
            return f"cannot write to {constants.HF_HUB_CACHE} ({error.strerror}). Set HF_HOME to another folder."
    if status == 429:
        return f"Hugging Face limits the rate of requests from here (HTTP 429). {later} Logging in raises the limit."
    if status >= 500:
        return f"Hugging Face's server is unavailable (HTTP {status}). {later}"
    if status == 401:
        return f"Hugging Face refused your token (HTTP 401). Unset HF_TOKEN, or {_LOG_IN}."
    if status == 403:
        return "access is forbidden (HTTP 403). Check your token's permissions, and whether a proxy blocks the model."
    if status == 404:
        return "the repository was not found on Hugging Face (HTTP 404). Check its name."
    return first_line
