"""Filling in an instance's placeholders, URLs and paths, at the last moment."""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from msgspec import UNSET
from msgspec.structs import replace

from ledger_core.errors import BadInput, Refused
from ledger_core.masking import VARIABLE_PREFIX, Redactor
from ledger_core.model import paths
from ledger_core.model.base_urls import joined
from ledger_core.model.documents import Xml, entered
from ledger_core.model.observation import Observation
from ledger_core.model.paths import plain
from ledger_core.model.placeholders import (
    AS_JSON,
    DATE,
    NUMBER,
    SECRET,
    SEEN,
    UNIQUE,
    VAR,
    day_named,
    in_path,
    names_in,
    parameter,
    secret_named_by,
    substitute,
)
from ledger_core.model.plan import Action
from ledger_core.model.requests import media_type, uploads_of
from ledger_core.model.translation import tr
from ledger_core.model.untyped import as_number
from ledger_core.model.values import Value, exact, parse_json, restored, shown
from ledger_core.signing_keys import is_signing_key

Part = TypeVar("Part")


class NeverSeen(Refused):
    """A `${seen:}` or a path names something that was not observed."""


def inside(workspace: Path, given: str) -> Path:
    """A path from an agent, which must lead to a regular file in the workspace."""
    try:
        path = (workspace / given).resolve()
        is_file = path.is_file()
    except (OSError, ValueError, RuntimeError):
        path, is_file = workspace.resolve(), False
    if not path.is_relative_to(workspace.resolve()):
        raise Refused(
            tr(
                "{given} leads outside the workspace, {workspace}. Use a file inside it.",
                given=given,
                workspace=workspace,
            )
        )
    if not is_file:
        raise Refused(
            tr(
                "There is no file {given} in the workspace, {workspace}.",
                given=given,
                workspace=workspace,
            )
        )
    if is_signing_key(path):
        raise Refused(
            tr(
                "{given} is a key that signs runs, and is never sent. Use another file.",
                given=given,
            )
        )
    return path


class Values:
    """What one instance can refer to. Real values live here, in memory only."""

    def __init__(
        self,
        row: dict[str, Any],
        redactor: Redactor,
        base_url: str | None,
        workspace: Path,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.row, self._redactor, self._variables = row, redactor, variables or {}
        self._base_url, self._workspace = base_url, workspace
        self.unique = f"u{os.urandom(5).hex()}"
        self._started = datetime.now().astimezone()
        # The newest observation of each name.
        self.seen: dict[str, Observation] = {}

    def filled(self, part: Part) -> Part:
        filled: Part = substitute(part, self._resolve)
        return filled

    def zone_for(self, expected: object) -> int | None:
        """Where the dates in `expected` are meant, if they come from this machine's clock."""
        if not any(name.startswith(DATE) for name in names_in(expected)):
            return None
        return (self._started.utcoffset() or timedelta()) // timedelta(minutes=1)

    def at(self, path: str) -> Observation:
        """`observation` for a path that may still hold placeholders."""
        return self.observation(in_path(path, self._resolve) if "${" in path else path)

    def resource(self, path: str) -> Value:
        """`one`, but None where a filter could have matched and did not."""
        it, search = self.at(path), paths.Search()
        segments = paths.parse(it.path)
        is_none = paths.extract(it.real, segments, search) is paths.MISSING and search.has_missed
        return None if is_none and not (search.fault or search.was_blind()) else self.one(it)

    def one(self, observation: Observation) -> Value:
        """The value at its path. Raises `Refused` if there is none, or a filter gives several."""
        segments = paths.parse(observation.path)
        found = paths.extract(observation.real, segments, search := paths.Search())
        where = paths.joined(observation.name, observation.path)
        if search.fault is not None:
            cause = (
                tr("ran past its time limit")
                if type(search.fault) is TimeoutError
                else search.fault
            )
            raise Refused(tr("The filter in {where} {cause}.", where=where, cause=cause))
        if paths.is_absent(found):
            raise self.missing(observation)
        if type(found) is paths.Every and paths.Special not in map(type, segments):
            raise Refused(
                tr(
                    "{where} matches {count} items, and one is needed. Narrow the filter, or "
                    "follow it with .0 for the first match or .* for a list of all.",
                    where=where,
                    count=len(found),
                )
            )
        return plain(found)

    def ready(self, action: Action) -> Action:
        """`action` as a driver takes it."""
        action = self.filled(replace(action, description=None))
        if action.url is not None:
            action = replace(action, url=self._absolute(action.url))
        if action.do == "upload":
            files = action.value if isinstance(action.value, list) else [action.value]
            action = replace(action, value=list(map(self._to_upload, files)))
        return action

    def _to_upload(self, given: object) -> object:
        """A path in the workspace, or a file that is given by its name and content."""
        if not isinstance(given, dict):
            return str(inside(self._workspace, str(given)))
        with suppress(BadInput):
            ((_, it),) = uploads_of({"value": given})
            if it.path is None and it.name:
                return {"name": it.name, "type": it.type or media_type(it.name), **it.content}
        raise Refused(
            tr(
                'A file to upload is a path, or like {"name": "a.txt", "body": "text"}. For bytes, '
                "give `base64` in place of `body`."
            )
        )

    def observation(self, path: str) -> Observation:
        """The handle for a path such as `order.body.id`, whether or not that part exists."""
        try:
            name, *rest = paths.parse(path) or ("",)
        except BadInput as error:
            raise Refused(str(error)) from None
        if name not in self.seen:
            known = ", ".join(self.seen) or tr("none yet")
            raise NeverSeen(
                tr(
                    "Nothing was observed as {name!r}. The observations are: {known}.",
                    name=name,
                    known=known,
                )
            )
        return self.seen[name].at(paths.written(rest))

    def real(self, observation: Observation) -> Value:
        return paths.extract(observation.real, paths.parse(observation.path))

    def missing(self, observation: Observation) -> NeverSeen:
        """The refusal for a path that leads nowhere, with what is there instead."""
        segments = paths.parse(observation.path)
        reached, found = paths.nearest(observation.stored, segments)
        if type(found) is paths.Every:
            found = found[0]
        found = data.data if type(data := entered(found)) is Xml else data
        there = tr("is no list or object")
        if isinstance(found, dict):
            there = tr("has the keys: {found}", found=", ".join(list(found)[:40]) or tr("none"))
        elif isinstance(found, list):
            there = tr("is a list of {count} items", count=len(found))
        parent = paths.written([observation.name, *segments[:reached]])
        if paths.has_filter(segments[reached : reached + 1]) and isinstance(found, list | dict):
            there += tr(", and the filter matches none")
        elif segments[reached : reached + 1] == (paths.Special.EVERY,) and type(found) is dict:
            there += tr(". For each value of an object, write [?@], and not *")
        elif found == []:
            there += tr(". To show that it lacks an item, end the path there")
        where = paths.joined(observation.name, observation.path)
        return NeverSeen(
            tr("There is no {where}; {parent} {there}.", where=where, parent=parent, there=there)
        )

    def _resolve(self, name: str) -> Any:
        if name == UNIQUE:
            return self.unique
        if name.startswith(DATE):
            return day_named(name, self._started.date()).isoformat()
        if name.startswith(VAR):
            if (value := self._variables.get(name.removeprefix(VAR))) is None:
                known = ", ".join(self._variables) or tr("none")
                raise Refused(
                    tr(
                        "${{{name}}} is no variable of these cases (there are: {known}).",
                        name=name,
                        known=known,
                    )
                )
            return value
        if name.startswith(SEEN):
            return restored(self.one(self.at(name.removeprefix(SEEN))))
        cell = parameter(name, self.row)
        secret = name.removeprefix(SECRET) if name.startswith(SECRET) else secret_named_by(cell)
        if secret is not None:
            cell = self._secret(secret)
        if cell is UNSET:
            columns = ", ".join(self.row) or tr("none")
            raise Refused(
                tr(
                    "${{{name}}} is no parameter (there are: {columns}). For an observed value "
                    "write ${{{seen}{name}}}; for the text itself, $${{{name}}}.",
                    name=name,
                    columns=columns,
                    seen=SEEN,
                )
            )
        if name.startswith(NUMBER) and name not in self.row:
            if (number := as_number(cell)) is None:
                raise Refused(
                    tr(
                        "${{{name}}} needs a number, and this row has {cell}.",
                        name=name,
                        cell=shown(exact(cell)),
                    )
                )
            return number
        return cell

    def _secret(self, wanted: str) -> Any:
        name = wanted.removesuffix(AS_JSON)
        if (text := self._redactor.declared(name)) is None:
            raise Refused(
                tr(
                    "There is no secret named {name}. Secrets come only from the cases and from "
                    "{variable_prefix}* variables. For a masked value that the target gave, write "
                    "${{{seen}its.path}}.",
                    name=name,
                    variable_prefix=VARIABLE_PREFIX,
                    seen=SEEN,
                )
            )
        if name == wanted:
            return text
        try:
            return parse_json(text)
        except ValueError:
            raise Refused(
                tr(
                    "{variable_prefix}{name} must hold JSON.",
                    variable_prefix=VARIABLE_PREFIX,
                    name=name,
                )
            ) from None

    def _absolute(self, url: str) -> str:
        try:
            if urlsplit(url).scheme:
                return url
        except ValueError:
            return url
        if self._base_url is None:
            raise Refused(
                tr(
                    "{url} is relative, and there is no base URL. Give one with --base-url.",
                    url=url,
                )
            )
        return joined(self.filled(self._base_url), url)
