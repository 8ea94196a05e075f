import errno
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

import syntaxlens as sl
from syntaxlens.core.cache import EntryCache, remembered_sha256
from syntaxlens.core.files import atomic_file, atomic_folder, recover_folder


def test_a_full_disk_leaves_the_old_file(write):
    path = write("result.csv", "old")
    with pytest.raises(sl.SyntaxLensError, match="No space left"), atomic_file(path) as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_is_replaced_whole_or_not_at_all(write):
    folder = write("model/a", "old").parent
    with pytest.raises(KeyboardInterrupt), atomic_folder(folder) as scratch:
        (scratch / "b").write_text("new")
        raise KeyboardInterrupt
    assert [path.name for path in folder.iterdir()] == ["a"]
    with atomic_folder(folder) as scratch:
        (scratch / "b").write_text("new")
    assert [path.name for path in folder.iterdir()] == ["b"]


def test_a_folder_set_aside_by_a_killed_replacement_comes_back(write, tmp_path):
    write(".model.previous/a", "old")
    recover_folder(tmp_path / "model")
    assert (tmp_path / "model" / "a").read_text() == "old"


def test_a_damaged_entry_is_a_miss(cache, capsys):
    store = EntryCache("sentences", "model")
    store.put({"a": b"first", "b": b"second"})
    with sqlite3.connect(cache / "sentences" / "model.sqlite") as database:
        database.execute("UPDATE entries SET value = ? WHERE value = ?", (b"wrong", b"first"))
    assert dict(store.get(["a", "b", "c"])) == {"b": b"second"}
    assert "damaged" in capsys.readouterr().err


def test_a_damaged_cache_file_is_started_afresh(cache, write):
    write("cache/sentences/model.sqlite", b"garbage" * 1000)
    store = EntryCache("sentences", "model")
    assert dict(store.get(["a"])) == {}
    store.put({"a": b"1"})
    assert dict(store.get(["a"])) == {"a": b"1"}


def test_an_unwritable_cache_costs_only_a_warning(cache, write, transformer, capsys):
    write("cache", "a file where the folder should be")
    vectors = write("vectors.txt", "a 1 2\nb 3 4\n")
    assert sl.embed(["a b"], transformer("bert"))["layer0"].shape == (1, 32)
    assert sl.embed(["a b"], vectors)["sum"].shape == (1, 2)
    assert capsys.readouterr().err.count("cannot be used") == 1


def test_writers_can_share_a_cache(cache):
    def fill(writer):
        for index in range(30):
            EntryCache("sentences", "model").put(
                {f"{writer}-{index}": b"x" * 5000, "shared": b"same"}
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    keys = [f"{writer}-{index}" for writer in range(4) for index in range(30)]
    assert len(dict(EntryCache("sentences", "model").get([*keys, "shared"]))) == 121


def test_a_remembered_checksum_follows_the_file(cache, write):
    before = remembered_sha256(write("weights", "one"))
    assert remembered_sha256(write("weights", "other")) != before


def test_the_cache_is_listed_and_cleared(cache, write, cli):
    write(f"cache/sentences/{'0' * 32}.sqlite", b"x" * 1000)
    model = write(f"cache/models/sp-{'0' * 12}/model.json", b"x" * 1000)
    sizes = cli("cache", "list").table.set_index("section")["megabytes"]
    assert sizes["sentences"] == sizes["models"] == 0.001
    assert cli("cache", "clear").code == 0
    assert [path for path in cache.rglob("*") if path.is_file()] == [model]
    cli("cache", "clear", "all")
    assert not [path for path in cache.rglob("*") if path.is_file()]
