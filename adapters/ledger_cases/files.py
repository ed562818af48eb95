"""From a path to text, within the limits."""

import os
from pathlib import Path

import webencodings
from attrs import frozen

from ledger_core.errors import BadInput
from ledger_core.model.limits import MAX_BODY_BYTES, MAX_INSTANCES, MAX_NESTING


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


@frozen(kw_only=True)
class Limits:
    """Input past one of these is refused, never cut."""

    instances: int = MAX_INSTANCES
    file_bytes: int = MAX_BODY_BYTES
    nesting: int = MAX_NESTING


@frozen
class Reader:
    encoding: str
    limits: Limits
    # Set when paths come from an agent, which may read nothing outside this folder.
    workspace: Path | None

    def text(self, path: Path) -> str:
        try:
            with self._allowed(path).open("rb") as file:
                content = file.read(self.limits.file_bytes + 1)
        except OSError as error:
            raise BadInput(f"{path}: {error.strerror}. Check the path.") from None
        if len(content) > self.limits.file_bytes:
            raise BadInput(
                f"{path}: the file is larger than the limit of {self.limits.file_bytes:,} bytes. "
                "Split it."
            )
        remedy = "Save it as UTF-8, or name its encoding, like --encoding gbk or --encoding cp1252."
        try:
            text: str = webencodings.decode(content, self.encoding, errors="strict")[0]
        except LookupError:
            raise BadInput(f"{path}: {self.encoding!r} is no known encoding. {remedy}") from None
        except UnicodeDecodeError as error:
            line = len(error.object[: error.start + 1].splitlines())
            raise BadInput(f"{path}:{line}: this is not {self.encoding} text. {remedy}") from None
        if "\0" in text:
            raise BadInput(
                f"{path}: the file holds NUL characters. Save it as UTF-8 text, or if it is "
                "UTF-16, add --encoding utf-16le or --encoding utf-16be."
            )
        return text

    def _allowed(self, path: Path) -> Path:
        if self.workspace is None:
            return path
        workspace = self.workspace.resolve()
        real = None if "\0" in str(path) else Path(os.path.realpath(workspace / path))
        if real and real.is_relative_to(workspace) and real.is_file():
            return real
        raise BadInput(f"{path}: there is no such regular file inside the workspace {workspace}.")

    def require_few(self, count: int, path: Path, things: str) -> None:
        if count > self.limits.instances:
            raise BadInput(
                f"{path}: it has more {things} than the limit of {self.limits.instances:,} "
                "instances. Split it."
            )
