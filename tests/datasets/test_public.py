"""From small archives in the official formats, served on loopback, to folders that train."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import OxfordIIITPet

from morphoscale.datasets import DSB2018, EMPS, IGNORED, Nuclei, Pets
from morphoscale.datasets.public import bbbc038, emps, source
from morphoscale.datasets.public.diameters import read_diameters
from morphoscale.datasets.public.pairs import Pair
from morphoscale.errors import InputError, MissingDataError

IDS = [hashlib.sha256(bytes([index])).hexdigest() for index in range(9)]
PETS = [f"{breed}_{number}" for number in range(1, 4) for breed in ("Bengal", "american_bulldog")]
NAMES = {
    "nuclei": [name[:12] for name in IDS[:8]],
    "dsb2018": [name[:12] for name in IDS[:8]],
    "emps": [name[:10] for name in IDS[:8]],
    "pets": PETS,
}
SIZES = {"nuclei": (240, 60), "dsb2018": (451, 50), "emps": (366, 99), "pets": (300, 238)}


def encoded(pixels, mode=None, kind="PNG"):
    picture, file = Image.fromarray(pixels), io.BytesIO()
    (picture.convert(mode) if mode else picture).save(file, kind)
    return file.getvalue()


def scene(index):
    """Two squares that touch, of side 4 + 2·index."""
    side, mask = 4 + 2 * index, np.zeros((48, 64), np.uint16)
    mask[2 : 2 + side, : 2 * side] = np.repeat([1, 2], side)
    return np.where(mask, 200, 10 + index).astype(np.uint8), mask


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


def stems(samples):
    return {Path(item.image).stem for item in samples.keys}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def write_microscopy(folder):
    with ZipFile(folder / "stage1_train.zip", "w") as bowl, ZipFile(folder / "main.zip", "w") as em:
        for index, name in enumerate(IDS):
            image, mask = scene(index)
            bowl.writestr(f"{name}/images/{name}.png", encoded(image, "RGBA"))
            for number, file in [(2, "b" * 64), (1, "a" * 64)]:
                bowl.writestr(f"{name}/masks/{file}.png", encoded(mask == number, "L"))
            em.writestr(f"emps-main/images/{name[:10]}.png", encoded(image, "RGB"))
            em.writestr(f"emps-main/segmaps/{name[:10]}.png", encoded(mask * 150))


def write_pets(folder):
    members = {"images": {}, "annotations": {}}
    for index, name in enumerate([*PETS, "pug_1"]):
        height, width = (400, 600) if index == 0 else (60, 40)
        photo = np.full((height, width, 3), (30 * index, 90, 200), np.uint8)
        trimap = np.full((height, width), 2, np.uint8)
        trimap[: height // 2], trimap[: height // 4] = 3, 1
        # Some of the official .jpg files are of other formats.
        content = encoded(photo, "RGBA") if index == 1 else encoded(photo, kind="JPEG")
        members["images"][f"images/{name}.jpg"] = content
        members["annotations"][f"annotations/trimaps/._{name}.png"] = b"macOS"
        members["annotations"][f"annotations/trimaps/{name}.png"] = encoded(trimap)
    for kind, files in members.items():
        with tarfile.open(folder / f"{kind}.tar.gz", "w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The last two names of each data set are its test split."""
    (folder := tmp_path / "served").mkdir()
    write_microscopy(folder)
    write_pets(folder)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def moved(url, algorithm="md5"):
        file = folder / url.rsplit("/", 1)[1]
        checksum = hashlib.new(algorithm, file.read_bytes()).hexdigest()
        return f"http://127.0.0.1:{server.server_port}/{file.name}", checksum

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, value in zip(("URL", "SHA256"), moved(bbbc038.URL, "sha256")):
        monkeypatch.setattr(bbbc038, name, value)
    monkeypatch.setattr(emps, "URL", moved(emps.URL)[0])
    resources = [moved(url) for url, _ in OxfordIIITPet._RESOURCES]
    monkeypatch.setattr(OxfordIIITPet, "_RESOURCES", resources)
    parts = {"train": slice(-2), "test": slice(-2, None)}
    monkeypatch.setattr(source, "listed", lambda name, split: NAMES[name][parts[split]])
    yield folder
    server.shutdown()
    server.server_close()


@pytest.fixture
def own(tmp_path):
    return tmp_path / "own"


@pytest.mark.parametrize("name", SIZES)
def test_the_listed_splits_are_whole_and_apart(name):
    train, test = source.listed(name, "train"), source.listed(name, "test")
    assert (len(train), len(test)) == SIZES[name] and len({*train, *test}) == sum(SIZES[name])


@pytest.mark.parametrize("name", SIZES)
def test_the_lists_name_the_files_of_our_figures(name, shared_data):
    for split in ("train", "test"):
        found = sorted(path.stem for path in (shared_data / name / split / "images").iterdir())
        assert source.listed(name, split) == found


@pytest.mark.parametrize("name", ["nuclei", "dsb2018", "emps", "pets", "pet_breeds"])
def test_a_missing_set_names_the_command_that_makes_it(name, cli, served):
    arguments = [f"data={name}", "paths.data=own"]
    error = cli("train", *arguments, "budget=smoke", fails=True).err
    assert f"morphoscale-prepare data={name.replace('pet_breeds', 'pets')}" in error
    assert f"data={name} is ready" in cli("prepare", *arguments).out


@pytest.mark.parametrize(("kind", "suffix", "step"), [(DSB2018, "png", 1), (EMPS, "jpg", 150)])
def test_objects_keep_their_numbers(kind, suffix, step, served, own):
    kind(own).prepare()
    root, name, (image, mask) = own / kind.name / "test", NAMES[kind.name][7], scene(7)
    assert len(list(root.parent.glob("*/*/*"))) == 16
    found = pixels(root / f"masks/{name}.png")
    assert found.dtype == np.uint16 and np.array_equal(found, mask * step)
    grey = pixels(root / f"images/{name}.{suffix}")
    np.testing.assert_allclose(grey.astype(int), image, atol=0 if suffix == "png" else 20)


def test_nuclei_get_binary_masks_and_an_index_from_the_same_download(served, own):
    DSB2018(own).prepare()
    (served / "stage1_train.zip").unlink()
    (nuclei := Nuclei(own)).prepare()
    first = NAMES["nuclei"][0]
    assert np.array_equal(pixels(own / f"nuclei/train/masks/{first}.png"), scene(0)[1] > 0)
    assert read_diameters(own / "nuclei/index.csv")[first] == 4.5  # each square, not the two
    assert len(nuclei.train()) == 5 and list(nuclei.tests()) == ["medium"]


def test_pets_are_shrunk_and_read_as_masks_or_breeds(served, own):
    Pets(own).prepare()
    train = Pets(own).train()
    by_name = {Path(item.image).stem: train[index] for index, item in enumerate(train.keys)}
    image, mask = by_name["Bengal_1"]
    assert image.shape == (3, 213, 320) and mask[[0, 80, 200], 0].tolist() == [1, IGNORED, 0]
    assert by_name["american_bulldog_1"][0].shape == (3, 60, 40)
    breeds = Pets(own, target="breeds", longest_side=32)
    assert breeds.describe().classes == ["Bengal", "american_bulldog"]
    for item, (image, label) in zip(breeds.train().keys, breeds.train()):
        assert label == ("bulldog" in item.image) and max(image.shape) == 32
    assert stems(Pets(own, holdout=True, target="breeds").tests()[""]) < stems(breeds.train())
    with pytest.raises(InputError, match="for classification"):
        Pets(own, longest_side=32).describe()
    with pytest.raises(InputError, match="masks or breeds"):
        Pets(own, target="cats")


@pytest.mark.parametrize("holdout", [False, True])
def test_train_size_keeps_a_seeded_choice_and_the_same_tests(holdout, served, own):
    build = partial(DSB2018, own, holdout=holdout)
    build().prepare()
    two, four, every = (build(train_size=size) for size in (2, 4, None))
    assert len(two.train()) == 2 and stems(two.train()) < stems(four.train()) < stems(every.train())
    assert stems(two.tests()[""]) == stems(every.tests()[""])
    assert stems(build(seed=1, train_size=2).train()) == stems(two.train())
    assert stems(build(split_seed=1, train_size=2).train()) != stems(two.train())
    for size in (0, 1.5, 7):
        with pytest.raises(InputError, match="train_size"):
            build(train_size=size).train()


@pytest.mark.parametrize("kind", [Nuclei, EMPS, Pets])
def test_an_interrupted_set_is_missing_and_a_whole_one_is_left_alone(kind, served, own):
    save = Pair.save

    def interrupted(pair, folder):
        save(pair, folder)
        if pair.split == "test":
            raise KeyboardInterrupt

    (own / kind.name).mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Pair, "save", interrupted)
        kind(own).prepare()
    with pytest.raises(MissingDataError, match="morphoscale-prepare"):
        kind(own).check()
    kind(own).prepare()
    (own / "downloads").rename(own / "elsewhere")
    (own / f".{kind.name}.lock").unlink(missing_ok=True)
    before = {path: path.stat().st_mtime_ns for path in [own, *own.rglob("*")]}
    kind(own).prepare()
    assert before == {path: path.stat().st_mtime_ns for path in [own, *own.rglob("*")]}


@pytest.mark.parametrize(
    ("kind", "file", "message"),
    [
        (Nuclei, "nuclei/train/images/mine.png", "lacks index.csv; move it away"),
        (Pets, "pets", "lacks train/images; move it away"),
        (Pets, "downloads/pets/images.tar.gz", "MD5"),
        (DSB2018, "downloads/bbbc038/stage1_train.zip", "SHA-256"),
        (EMPS, "downloads/emps/emps-main.zip", "damaged or truncated"),
    ],
)
def test_a_users_file_is_never_replaced(kind, file, message, served, own):
    (own / file).parent.mkdir(parents=True)
    (own / file).write_text("mine")
    with pytest.raises(InputError, match=message):
        kind(own).prepare()
    assert (own / file).read_text() == "mine"


@pytest.mark.parametrize("kind", [DSB2018, EMPS, Pets])
def test_an_archive_without_a_listed_image_makes_no_folder(kind, served, own, monkeypatch):
    monkeypatch.setitem(NAMES, kind.name, [*NAMES[kind.name], "absent"])
    with pytest.raises(InputError, match=r"lacks .*absent"):
        kind(own).prepare()
    assert not (own / kind.name).exists()


@pytest.mark.parametrize(
    "content",
    [
        b"name,median_diameter_px\n\na,7.5\n  \nb,20\n",
        b"\xef\xbb\xbf \r\nName;Median_Diameter_PX\r\na;7,5\r\n;\r\nb;20\r\n",
        b'note, NAME ,median_diameter_px,\r\xb5m,a,"7,5",\r"x;y", b ,20,\r',
        "name\tmedian_diameter_px\na\t7.5\nb\t20".encode("utf-16"),
    ],
)
def test_the_index_may_come_from_a_spreadsheet(content, tmp_path):
    (file := tmp_path / "index.csv").write_bytes(content)
    assert read_diameters(file) == {"a": 7.5, "b": 20}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "needs the columns"),
        (b"name,size\na,7", "needs the columns"),
        (b"PK\x03\x04\x00\xff" * 30000, "needs the columns"),
        (b"name,median_diameter_px\n\na", "line 3: median_diameter_px must be a size"),
        (b"name,median_diameter_px\na,nan", "not 'nan'"),
        (b"name,median_diameter_px\na,7,5", "more values than columns"),
        (b"name,median_diameter_px\na,7\na,9", "another diameter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_index_is_one_line(content, message, tmp_path):
    (file := tmp_path / "index.csv").write_bytes(content)
    with pytest.raises(InputError, match=message) as caught:
        read_diameters(file)
    assert "\n" not in str(caught.value) and str(file) in str(caught.value)
