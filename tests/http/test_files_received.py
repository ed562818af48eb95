import hashlib
import io
import zipfile

import pytest

from ledger_core import bodies
from ledger_core.bodies import download
from ledger_core.drivers import ActionFailed


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "body"),
    [
        ("a.csv", "\ufeffid,city\r\n1,Köln\r\n".encode(), "id,city\r\n1,Köln\r\n"),
        ("a.CSV", "id\t城市".encode("utf-16"), "id\t城市"),
        ("a.txt", b"[1]", "[1]"),
        ("a.json", b"7", 7),
        ("export", b'{"a": [1]}', {"a": [1]}),
        ("empty.csv", b"", ""),
    ],
)
def test_a_download_is_read_by_its_name_and_content(name, content, body):
    sha256 = hashlib.sha256(content).hexdigest()

    about = {"name": name, "bytes": len(content), "sha256": sha256, "body": body}
    assert download(name, content).items() >= about.items()


def test_a_zip_lists_its_entries():
    body = download("a.zip", zipped({"docs/": "", "docs/说明.txt": "abc", "../x": "a" * 999}))[
        "body"
    ]

    assert body["entries"] == [
        {"name": "docs/", "bytes": 0},
        {"name": "docs/说明.txt", "bytes": 3},
        {"name": "../x", "bytes": 999},
    ]
    assert download("a.zip", zipped({}))["body"]["entries"] == []


def test_a_zip_cut_anywhere_lists_nothing():
    whole = zipped({"a.txt": "abc", "b.txt": "def"})

    for cut in range(4, len(whole)):
        assert download("a.zip", whole[:cut])["body"].keys() == {"bytes", "sha256"}


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_ARCHIVE_ENTRIES", "more entries"), ("MAX_ARCHIVE_BYTES", "unpacks")]
)
def test_a_zip_past_a_limit_is_refused(monkeypatch, limit, cause):
    monkeypatch.setattr(bodies, limit, 2)

    assert len(download("a.zip", zipped({"a": "1", "b": "2"}))["body"]["entries"]) == 2
    with pytest.raises(ActionFailed, match=f"was downloaded, but its ZIP.* {cause}"):
        download("a.zip", zipped({"a": "1", "b": "2", "c": "3"}))


def test_a_download_past_the_limit_is_refused():
    with pytest.raises(ActionFailed, match="limit of 5 bytes"):
        download("a.txt", b"123456", limit=5)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('\ufeffa;"b,c"\r\n1,5;"x\ny"\r\n\r\n', [{"a": "1,5", "b,c": "x\ny"}]),
        ("a,b\n", []),
        ("a\n007\n", [{"a": "007"}]),
        ("", None),
        ("a,b;c\n1,2;3\n", None),
        ("a,b\n1\n", None),
        ("a,a\n1,2\n", None),
        ('a,b\n1,"2\n', None),
        pytest.param("a" * 2000 + "\n1" * 2000, None, id="large"),
    ],
)
def test_a_csv_file_has_rows_only_if_it_is_a_table_in_one_way(text, rows):
    assert download("a.csv", text.encode()).get("rows") == rows
