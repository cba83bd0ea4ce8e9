import io
import stat
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from miniatures import pack, write

from noisylab.datasets.fetch.archives import unpack
from noisylab.errors import DamagedError, NoisylabError

SUFFIXES = [".tar", ".tar.gz", ".zip"]


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def archive_of_two(folder, suffix):
    for name in ("a", "b"):
        write(folder / "data" / name, np.random.default_rng(ord(name)).bytes(4096))
    return pack(folder / f"data{suffix}", folder, "data")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_archive_is_unpacked_once_for_each_content_and_choice(suffix, tmp_path):
    archive, cache = archive_of_two(tmp_path, suffix), tmp_path / "cache"
    with ThreadPoolExecutor(2) as pool:
        [folder] = set(pool.map(lambda _: unpack(archive, cache), range(2)))
    assert files_under(folder) == ["data/a", "data/b"]
    assert (folder / "data/b").read_bytes() == (tmp_path / "data/b").read_bytes()
    assert files_under(unpack(archive, cache, keep="data/a".__eq__, part="a")) == ["data/a"]
    write(tmp_path / "data/c", "new")
    assert files_under(unpack(pack(archive, tmp_path, "data"), cache)) == ["data/a", "data/b", "data/c"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_archive_leaves_nothing(suffix, tmp_path):
    archive = archive_of_two(tmp_path, suffix)
    data = archive.read_bytes()
    ends = [0, 100, 3000, len(data) - 4]
    if suffix == ".tar":
        with tarfile.open(archive) as packed:
            ends[-1] = packed.getmember("data/b").offset
    for end in ends:
        write(archive, data[:end])
        with pytest.raises(DamagedError, match="not a complete tar or zip archive"):
            unpack(archive, tmp_path / "cache")
    assert not [path for path in (tmp_path / "cache" / "unpacked").iterdir() if path.is_dir()]


@pytest.mark.parametrize("suffix", [".tar", ".zip"])
@pytest.mark.parametrize("name", ["../../escaped", "a/../../../escaped", "..\\..\\escaped", "{}/escaped", "C:escaped"])
def test_an_entry_cannot_leave_the_folder(name, suffix, tmp_path):
    archive, name = tmp_path / f"bad{suffix}", name.format(tmp_path)
    if suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as packed:
            packed.writestr(name, "")
    else:
        with tarfile.open(archive, "w") as packed:
            packed.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(NoisylabError, match="points outside the archive"):
        unpack(archive, tmp_path / "cache")
    assert not list(tmp_path.rglob("*escaped"))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, "zip"])
def test_links_and_devices_are_refused(kind, tmp_path):
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "bad", "w") as packed:
            link = zipfile.ZipInfo("link")
            link.external_attr = stat.S_IFLNK << 16
            packed.writestr(link, str(tmp_path))
    else:
        with tarfile.open(tmp_path / "bad", "w") as packed:
            link = tarfile.TarInfo("link")
            link.type, link.linkname = kind, str(tmp_path)
            packed.addfile(link)
    with pytest.raises(NoisylabError, match="'link' is a link or a device"):
        unpack(tmp_path / "bad", tmp_path / "cache")
