"""The file that a command owes: where it is, and what it holds."""

import os
from hashlib import file_digest
from pathlib import Path

from attrs import frozen

from ledger_core.errors import BadInput


@frozen
class Content:
    sha256: str
    bytes: int


@frozen
class Target:
    workspace: Path
    # Where the command runs.
    folder: Path
    path: Path

    @classmethod
    def of(cls, spelling: Path, workspace: Path, folder: Path) -> "Target":
        """With the folder `out`, each of `a`, `./a`, `out/a` and `out/out/a` is `out/a`."""
        workspace = _real(workspace)
        folder = _inside(workspace, workspace / folder)
        if not folder.is_dir():
            raise BadInput(f"{folder} is not a folder, so no command can run in it. Create it.")
        path, again = _inside(workspace, folder / spelling), folder.relative_to(workspace)
        while again.parts and path.is_relative_to(folder / again):
            path = _inside(workspace, folder / path.relative_to(folder / again))
        if path.is_dir():
            raise BadInput(f"The target {path} is a folder. Name the file that is owed.")
        return cls(workspace, folder, path)

    @property
    def name(self) -> str:
        return self.path.relative_to(self.workspace).as_posix()

    def content(self) -> Content | None:
        """None unless it is a plain file in its own place, and not a link to some other one."""
        try:
            if _real(self.path) != self.path or not self.path.is_file():
                return None
            with self.path.open("rb") as file:
                return Content(file_digest(file, "sha256").hexdigest(), file.tell())
        except FileNotFoundError:
            return None


def _real(path: Path) -> Path:
    # `Path.resolve` raises on a loop of links in some versions, and not in others.
    return Path(os.path.realpath(path))


def _inside(workspace: Path, path: Path) -> Path:
    if not (real := _real(path)).is_relative_to(workspace):
        raise BadInput(f"{path} is outside the workspace {workspace}. Name a path inside it.")
    return real
