"""Finding the data, containers and the cache."""

import gzip
import io
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from ferjax import FerjaxError
from ferjax.data import fer_csv, limits, load
from ferjax.files import cache_directory


def pack(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))
    return path


def test_every_container_gives_the_same_data(rows, faces, write_csv, tmp_path):
    plain = write_csv(rows, "a folder/fer2013.csv")
    write_csv(rows[:3], "a folder/fer2013.backup.csv")
    content = plain.read_bytes()
    (tmp_path / "fer2013.csv.gz").write_bytes(gzip.compress(content))
    tar = pack(tmp_path / "fer2013.tar.gz", {"fer2013/fer2013.csv": content, "fer2013/README": b"hello"})
    sources = [
        plain,
        plain.parent,
        tmp_path / "fer2013.csv.gz",
        tar,
        pack(tmp_path / "a.zip", {"fer2013.csv": content, "__MACOSX/._fer2013.csv": b"x"}),
        pack(tmp_path / "b.zip", {"x/y/icml_face_data.csv": content}),
        pack(tmp_path / "c.zip", {"fer2013.tar.gz": tar.read_bytes(), "train.csv": b"", "example.csv": b""}),
    ]
    for source in sources:
        dataset = load(None, str(source))
        assert (dataset.name, dataset.fingerprint()) == ("fer2013", faces.fingerprint()), source


def test_votes_inside_or_beside_an_archive(rows, vote_rows, write_csv, tmp_path):
    files = {path.name: path.read_bytes() for path in (write_csv(rows), write_csv(vote_rows, "fer2013new.csv"))}
    (tmp_path / "apart").mkdir()
    both = pack(tmp_path / "apart/both.zip", files)
    assert [load(name, both).name for name in ("ferplus", "fer2013", "ferplus")] == ["ferplus", "fer2013", "ferplus"]
    assert load("ferplus", pack(tmp_path / "one.tgz", {"fer2013.csv": files["fer2013.csv"]})).name == "ferplus"


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_cannot_write_outside(name, tmp_path, monkeypatch):
    scratch = tmp_path / "one" / "two"
    scratch.mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    for member in ("../../out.csv", "a/../../../out.csv", "..\\..\\out.csv", str(tmp_path / "out.csv")):
        with pytest.raises(FerjaxError, match="points outside"):
            load(None, pack(tmp_path / name, {member: b"x"}))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [name]


def test_links_in_an_archive_are_refused(tmp_path):
    link = tarfile.TarInfo("happy")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(link)
    with pytest.raises(FerjaxError, match="is a link"):
        load(None, tmp_path / "a.tar")


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_archive_limits_apply_before_anything_is_written(name, tmp_path, monkeypatch):
    path = pack(tmp_path / name, {f"{number}.csv": bytes(1000) for number in range(5)})
    monkeypatch.setattr(shutil, "copyfileobj", lambda *_: pytest.fail("a member was written"))
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 4999)
    with pytest.raises(FerjaxError, match=r"limit of .* GB"):
        load(None, path)
    monkeypatch.setattr(limits, "MAX_ITEMS", 3)
    with pytest.raises(FerjaxError, match="limit of 3 files"):
        load(None, path)


def test_archives_nest_only_so_deep(tmp_path):
    path = pack(tmp_path / "a.zip", {"a.csv": b""})
    for _ in range(limits.MAX_NESTING):
        pack(path, {"a.zip": path.read_bytes()})
    with pytest.raises(FerjaxError, match="too many archives"):
        load(None, path)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.csv.gz"])
@pytest.mark.parametrize("fault", ["cut", "checksum"])
def test_a_damaged_container(name, fault, rows, write_csv, tmp_path):
    content, path = write_csv(rows).read_bytes(), tmp_path / name
    packed = bytearray(gzip.compress(content) if "csv" in name else pack(path, {"a.csv": content}).read_bytes())
    packed[1000 if "zip" in name else -6] ^= 1
    path.write_bytes(packed[:900] if fault == "cut" else packed)
    with pytest.raises(FerjaxError, match=rf"{name}.*damaged or cut short"):
        load(None, path)


def test_a_fault_inside_an_archive_names_the_archive(rows, write_csv, tmp_path):
    rows[2][0] = "9"
    path = pack(tmp_path / "a.zip", {"faces.csv": write_csv(rows).read_bytes()})
    with pytest.raises(FerjaxError) as caught:
        load(None, path)
    assert str(caught.value).startswith(f"{path / 'faces.csv'}, row 3")


def test_the_name_picks_among_sets(rows, faces, write_csv, save, tmp_path, monkeypatch):
    write_csv(rows)
    for row, label in enumerate(["anger", "happy"]):
        save(faces.images[row], f"CK+48/{label}/S01{row}_001_00000011.png")
    monkeypatch.setenv("FERJAX_DATA", str(tmp_path))
    assert [load(name, tmp_path).name for name in ("ckplus", "fer2013", None)] == ["ckplus", "fer2013", "fer2013"]
    assert load("ckplus").name == load("fer2013", "ckplus").name == load("jaffe", tmp_path / "CK+48").name == "ckplus"
    assert load("fer2013", "demo").name == "demo"
    with pytest.raises(FerjaxError, match="several data sets"):
        load("mmi", tmp_path)


def test_other_data_in_the_folder_is_counted_or_refused(rows, faces, write_csv, save, tmp_path):
    for name in ("train", "eval", "test", "extra"):
        write_csv([row[:2] for row in rows], f"tables/{name}.csv")
    dataset = load(None, tmp_path / "tables")
    assert dataset.parts.tolist() == [0] * 28 + [1] * 28 + [2] * 28
    assert dataset.notes == ("Tables, archives and folders that name no split are left out (1): extra.csv",)

    folder = write_csv(rows, "mine/fer2013.csv").parent
    for name in ("jaffe/KA.AN1.39.tiff", "train/happy/a.png"):
        save(faces.images[0], f"mine/{name}")
    assert "Data sets and folders beside fer2013.csv are left out (2): jaffe, train" in load(None, folder).notes
    save(faces.images[0], "mine/happy/a.png")
    with pytest.raises(FerjaxError, match=r"is the data fer2013\.csv, or the class folders beside it \(happy\)"):
        load("fer2013", folder)


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("fer2031", None, "Did you mean 'fer2013'"),
        ("fer2013", "nowhere.csv", "no such file"),
        ("fer2013", "", "no such file"),
        (None, None, "--data"),
        ("jaffe", None, "cannot be downloaded"),
    ],
)
def test_nothing_to_read(name, source, cause):
    with pytest.raises(FerjaxError, match=cause):
        load(name, source)


def test_a_source_is_parsed_once_until_it_changes(rows, write_csv, monkeypatch):
    parsed = []
    monkeypatch.setattr(fer_csv, "read_csv", lambda *a, read=fer_csv.read_csv: parsed.append(a[0]) or read(*a))
    path = write_csv(rows)
    first, status = load(None, path), path.stat()
    assert (load(None, path).fingerprint(), len(parsed)) == (first.fingerprint(), 1)
    rows[1][0] = "5"
    os.utime(write_csv(rows), ns=(status.st_atime_ns, status.st_mtime_ns))  # the same size and time
    assert load(None, path).labels[0] == 5
    assert len(list(cache_directory("parsed").iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-50], lambda b: b[:30_000] + b"????" + b[30_004:]])
def test_a_damaged_cache_is_rebuilt(damage, rows, faces, write_csv):
    path = write_csv(rows)
    load(None, path)
    (entry,) = cache_directory("parsed").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert load(None, path).fingerprint() == faces.fingerprint()


def test_a_cache_that_cannot_be_written_stops_nothing(rows, write_csv, monkeypatch):
    path = write_csv(rows)
    monkeypatch.setenv("FERJAX_CACHE", str(path / "below a file"))
    assert len(load(None, path)) == 28
    for name, cause in (("fer2013", r"Set \$FERJAX_CACHE"), ("jaffe", "Name your copy")):
        with pytest.raises(FerjaxError, match=cause):
            load(name)


def test_reading_a_csv_imports_nothing_heavy(rows, write_csv):
    script = "import sys, ferjax.data as d; d.load(None, sys.argv[1]); d.load(None, sys.argv[1]); print(*sys.modules)"
    root = Path(__file__).parents[2]
    modules = subprocess.check_output([sys.executable, "-c", script, write_csv(rows)], text=True, cwd=root).split()
    assert not {"jax", "cv2", "sklearn", "tensorflow_datasets", "PIL", "requests"}.intersection(modules)
