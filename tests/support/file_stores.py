"""Three places that hold files, behind one set of verbs: a disk, and stand-ins for Drive and Dropbox.

The stand-ins answer as the services' references describe. Paths are relative, such as "in/a.txt".
"""

import hashlib
import itertools
import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tests.support.providers import dropbox_error, google_error

FOLDER = "application/vnd.google-apps.folder"


class Disk:
    kind, credential = "folder", None

    def __init__(self, root):
        self.root = root

    def name(self, folder):
        return str(self.root / folder)

    def shown(self, path):
        return str(self.root / path)

    def make_folder(self, path):
        (self.root / path).mkdir(parents=True, exist_ok=True)

    def write(self, path, content=b"x", modified=None):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)
        # Set, because the kernel's clock for files is too coarse for a test's pace.
        moment = modified.timestamp() if modified else 1_700_000_000 + next(_ticks)
        os.utime(self.root / path, (moment, moment))

    def move(self, old, new):
        (self.root / new).parent.mkdir(parents=True, exist_ok=True)
        (self.root / old).rename(self.root / new)

    def delete(self, path):
        shutil.rmtree(self.root / path) if (self.root / path).is_dir() else (self.root / path).unlink()


_ticks = itertools.count()


@dataclass(frozen=True)
class Node:
    id: str
    path: str
    content: bytes | None = None  # None for a folder
    modified: str = "2026-01-01T00:00:00Z"
    revision: int = 0
    mime_type: str = "text/plain"

    @property
    def name(self):
        return self.path.rpartition("/")[2]

    @property
    def folder(self):
        return self.path.rpartition("/")[0]


class _Cloud:
    """Files by path. A subclass hears of each change, and keeps its service's log."""

    def __init__(self):
        self.nodes, self.log, self.page_size = {}, [], 1000
        self._numbers = itertools.count(1)

    def shown(self, path):
        return f"/{path}"

    def make_folder(self, path):
        if path and path not in self.nodes:
            self.make_folder(path.rpartition("/")[0])
            self._put(Node(f"id{next(self._numbers)}", path))

    def write(self, path, content=b"x", modified=None, **more):
        self.make_folder(path.rpartition("/")[0])
        number = next(self._numbers)
        moment = modified or datetime.fromtimestamp(1_700_000_000 + number, UTC)
        id = self.nodes[path].id if path in self.nodes else f"id{number}"
        self._put(Node(id, path, content, f"{moment:%Y-%m-%dT%H:%M:%SZ}", number, **more))

    def move(self, old, new):
        self.make_folder(new.rpartition("/")[0])
        before = self._take(old)
        after = [replace(node, path=new + node.path.removeprefix(old)) for node in before]
        self.nodes |= {node.path: node for node in after}
        self.moved(before, after)

    def delete(self, path):
        self.deleted(self._take(path))

    def _put(self, node):
        self.nodes[node.path] = node
        self.written(node)

    def _take(self, top):
        return [self.nodes.pop(path) for path in sorted(self.nodes) if f"{path}/".startswith(f"{top}/")]


class Dropbox(_Cloud):
    kind = "dropbox"

    def __init__(self, providers):
        super().__init__()
        self.credential = providers.credential("dropbox")
        self.revisions, self._cursors = {}, {}
        providers.apis |= {"api.dropboxapi.com": self._api, "content.dropboxapi.com": self._download}

    def name(self, folder):
        return f"/{folder}"

    def expire_cursors(self):
        self._cursors.clear()

    def written(self, node):
        self.revisions[f"rev:{node.revision:09x}"] = node.content
        self.log.append(self._entry(node))

    def moved(self, before, after):
        self.deleted(before)
        self.log += map(self._entry, after)

    def deleted(self, nodes):
        self.log.append({".tag": "deleted", **self._names(nodes[0])})

    def _names(self, node):
        return {"name": node.name, "path_lower": f"/{node.path.lower()}", "path_display": f"/{node.path}"}

    def _entry(self, node):
        entry = {".tag": "folder", "id": f"id:{node.id}", **self._names(node)}
        if node.content is None:
            return entry
        return entry | {
            ".tag": "file",
            "rev": f"{node.revision:09x}",
            "size": len(node.content),
            "client_modified": "1999-01-01T00:00:00Z",
            "server_modified": node.modified,
            "content_hash": hashlib.sha256(hashlib.sha256(node.content).digest()).hexdigest(),
            "is_downloadable": not node.name.endswith(".paper"),
        }

    def _find(self, path):
        return next((node for node in self.nodes.values() if f"/{node.path.lower()}" == path.lower()), None)

    def _api(self, call):
        if call.headers["Content-Type"] != "application/json" or call.json.get("path") == "/":
            return 400, b"Error in call to API function", {"Content-Type": "text/plain"}
        if call.path == "/2/files/list_folder/continue":
            cursor = self._cursors.get(call.json["cursor"])
            return self._page(*cursor) if cursor else dropbox_error(409, "reset")
        path = call.json["path"].lower()
        if path and not (node := self._find(path)):
            return dropbox_error(409, "path/not_found")
        if call.path == "/2/files/get_metadata":
            return 200, self._entry(node)
        wanted = (path, call.json["recursive"])
        entries = [self._entry(node) for _, node in sorted(self.nodes.items())]
        return self._page(wanted, _within(entries, *wanted), 0, len(self.log))

    def _page(self, wanted, entries, at, logged):
        if at >= len(entries):
            entries, at, logged = _within(self.log[logged:], *wanted), 0, len(self.log)
        end = at + self.page_size
        self._cursors[cursor := f"cursor-{next(self._numbers)}"] = (wanted, entries, end, logged)
        return 200, {"entries": entries[at:end], "cursor": cursor, "has_more": end < len(entries)}

    def _download(self, call):
        content = self.revisions.get(json.loads(call.headers["Dropbox-API-Arg"])["path"])
        return dropbox_error(409, "path/not_found") if content is None else (200, content)


def _within(entries, folder, recursive):
    below = re.compile(re.escape(folder) + ("(/.*)?" if recursive else "(/[^/]*)?"))
    return [entry for entry in entries if below.fullmatch(entry["path_lower"])]


class Drive(_Cloud):
    """A top folder whose name starts with "shared" is a shared drive."""

    kind = "drive"

    def __init__(self, providers):
        super().__init__()
        self.credential = providers.credential("google")
        self.generation, self.trashes, self.is_member = 0, True, True
        self._paths, self._listings = {}, {}
        providers.apis["www.googleapis.com"] = self._api

    def name(self, folder):
        return self.nodes[folder].id if folder else "root"

    def expire_cursors(self):
        self.generation += 1
        self._listings.clear()

    def written(self, node):
        self._paths[node.id] = node.path
        self.log.append((self._drive_of(node), node.id, None))

    def moved(self, before, after):
        self._paths |= {node.id: node.path for node in after}
        drives = {self._drive_of(after[0]), self._drive_of(before[0])}
        self.log += [(drive, after[0].id, None) for drive in drives]  # nothing about what is inside

    def deleted(self, nodes):
        for node in reversed(nodes):
            del self._paths[node.id]
            last = {
                "id": node.id,
                "name": node.name,
                "mimeType": FOLDER if node.content is None else "text/plain",
            }
            self.log.append(
                (self._drive_of(node), node.id, last | {"trashed": True} if self.trashes else None)
            )

    def _drive_of(self, node):
        top = node.path.partition("/")[0]
        return f"drive-{top}" if top.startswith("shared") else None

    def _shows(self, drive, query):
        if drive and query.get("includeItemsFromAllDrives") != "true":
            return False
        return query.get("driveId") == (drive if self.is_member else None)

    def _item(self, node):
        item = {
            "id": node.id,
            "name": node.name,
            "mimeType": FOLDER if node.content is None else node.mime_type,
            "parents": [self.nodes[node.folder].id if node.folder else "my-drive"],
            "trashed": False,
            "modifiedTime": node.modified,
        }
        if "google-apps" not in item["mimeType"]:
            item |= {"size": str(len(node.content)), "md5Checksum": hashlib.md5(node.content).hexdigest()}
        return item | ({"driveId": drive} if (drive := self._drive_of(node)) else {})

    def _node(self, id):
        return self.nodes.get(self._paths.get(id))

    def _api(self, call):
        route, query = call.path.removeprefix("/drive/v3/"), call.query
        if "driveId" in query and query.get("supportsAllDrives") != "true":
            return google_error(403, "supportsTeamDrivesRequired")
        if "driveId" in query and not self.is_member:
            return google_error(403, "teamDriveMembershipRequired")
        if route == "changes/startPageToken":
            return 200, {"startPageToken": f"{self.generation}-{len(self.log)}"}
        if route in ("changes", "files"):
            status, body = self._changes(query) if route == "changes" else self._children(query)
        elif route in ("files/root", "files/my-drive"):
            status, body = 200, {"id": "my-drive", "name": "My Drive", "mimeType": FOLDER}
        elif not (node := self._node(route.split("/")[1])):
            return google_error(404, "notFound", "File not found.")
        elif route.endswith("/export"):
            return 200, f"{query['mimeType']}:".encode() + node.content
        elif query.get("alt") == "media":
            return self._download(node, call)
        else:
            status, body = 200, self._item(node)
        return status, _only(body, set(re.findall(r"\w+", query["fields"]))) if status == 200 else body

    def _download(self, node, call):
        if "google-apps" in node.mime_type:
            return google_error(403, "fileNotDownloadable")
        last = int(call.headers["Range"].removeprefix("bytes=0-"))
        return (206, node.content[: last + 1]) if node.content else (416, b"Request range not satisfiable")

    def _changes(self, query):
        generation, at = map(int, query["pageToken"].split("-"))
        if generation != self.generation:
            return google_error(400, "invalid", "Invalid Value")
        end, changes = (
            min(at + self.page_size, len(self.log)),
            [{"changeType": "drive"}][: at < len(self.log)],
        )
        for drive, id, last in self.log[at:end]:
            if self._shows(drive, query):
                node = self._node(id)
                file = self._item(node) if node and self._drive_of(node) == drive else last
                changes.append({"fileId": id, "removed": not file, **({"file": file} if file else {})})
        name = "nextPageToken" if end < len(self.log) else "newStartPageToken"
        return 200, {"changes": changes, name: f"{generation}-{end}"}

    def _children(self, query):
        if "pageToken" in query:
            if query["pageToken"] not in self._listings:
                return google_error(400, "invalid", "Invalid Value")
            nodes, at = self._listings[query["pageToken"]]
        else:
            id = re.fullmatch(r"'(.+)' in parents and trashed=false", query["q"])[1]
            if not (folder := Node(id, "") if id == "my-drive" else self._node(id)):
                return google_error(404, "notFound", "File not found: .")
            inside = (node for node in self.nodes.values() if node.folder == folder.path)
            nodes, at = [node for node in inside if self._shows(self._drive_of(node), query)], 0
        end = at + self.page_size
        current = filter(None, (self._node(node.id) for node in nodes[at:end]))
        page = {"files": [self._item(node) for node in current], "incompleteSearch": False}
        if end < len(nodes):
            self._listings[token := f"page-{next(self._numbers)}"] = (nodes, end)
            page["nextPageToken"] = token
        return 200, page


def _only(value, fields):
    """Drive leaves out what `fields` does not name."""
    if isinstance(value, dict):
        return {name: _only(inner, fields) for name, inner in value.items() if name in fields}
    return [_only(inner, fields) for inner in value] if isinstance(value, list) else value
