"""From small files in the official formats, served on loopback, through `morphoscale-prepare`."""

import hashlib
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from fixtures import save
from PIL import Image
from scipy.io import savemat

from morphoscale.datasets import IGNORED, NYUv2, NYUv2Half, Stanford2D3DS, SunRGBD, conversion

RNG = np.random.default_rng(0)


class Handler(SimpleHTTPRequestHandler):
    drops = 0
    """How many more transfers break off."""

    def copyfile(self, source, target):
        length = 100 if Handler.drops else -1
        Handler.drops = max(Handler.drops - 1, 0)
        target.write(source.read(length))

    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    (folder := tmp_path / "served").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("NYUV2_FILES", "NYUV2_METADATA", "SUNRGBD_IMAGES", "SUNRGBD_LABELS"):
        monkeypatch.setattr(conversion, name, address)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    yield folder
    server.shutdown()


def write_nyuv2(folder, monkeypatch, images, depths, labels, train, test):
    labeled = folder / "nyu_depth_v2/nyu_depth_v2_labeled.mat"
    splits = folder / "indoor_seg_sup/splits.mat"
    for path in (labeled, splits):
        path.parent.mkdir()
    with h5py.File(labeled, "w") as file:
        file["images"] = images.transpose(0, 3, 2, 1)
        file["depths"], file["labels"] = depths.transpose(0, 2, 1), labels.transpose(0, 2, 1)
    savemat(splits, {"trainNdxs": np.c_[train], "testNdxs": np.c_[test]})
    for name, path in {"NYUV2_SHA256": labeled, "NYUV2_SPLITS_SHA256": splits}.items():
        monkeypatch.setattr(conversion, name, hashlib.sha256(path.read_bytes()).hexdigest())


@pytest.fixture
def nyuv2(served, monkeypatch):
    images, depths = RNG.integers(0, 256, (3, 6, 8, 3), np.uint8), RNG.uniform(1, 9, (3, 6, 8))
    labels = RNG.choice(np.uint16([0, 1, 500, 894]), (3, 6, 8))
    write_nyuv2(served, monkeypatch, images, depths, labels, [1, 3], [2])
    savemat(served / "classMapping40.mat", {"mapClass": np.arange(894) % 40 + 1})
    savemat(served / "class13Mapping.mat", {"classMapping13": {"labels13": np.arange(40) % 13 + 1}})
    return images, depths, np.where(labels, (labels.astype(int) - 1) % 40 % 13, IGNORED)


def test_nyuv2_and_its_half(cli, nyuv2):
    images, depths, labels = nyuv2
    for name in ("nyuv2", "nyuv2_half"):
        assert "2 training and 1 test" in cli("prepare", f"data={name}", "paths.data=own").out
    depth, mask = NYUv2("own").tests()[""][0]
    np.testing.assert_allclose(depth[0] * 10, depths[1], atol=6e-4)
    np.testing.assert_array_equal(mask, labels[1])
    rgb, metres = NYUv2("own", input="rgb", target="depth").train()[1]
    np.testing.assert_allclose(rgb * 255, images[2].transpose(2, 0, 1), atol=1e-4)
    np.testing.assert_allclose(metres, depths[2], atol=6e-4)
    np.testing.assert_array_equal(NYUv2Half("own").train()[0][1], labels[0, ::2, ::2])


def test_a_dropped_download_is_tried_again(cli, nyuv2, monkeypatch):
    monkeypatch.setattr(Handler, "drops", 2)
    assert "2 training and 1 test" in cli("prepare", "data=nyuv2", "paths.data=own").out
    assert Handler.drops == 0


def test_a_download_that_always_drops_is_not_used(cli, nyuv2, tmp_path, monkeypatch):
    monkeypatch.setattr(Handler, "drops", 99)
    error = cli("prepare", "data=nyuv2", "paths.data=own", fails=True).err
    assert "could not be downloaded in 5 tries" in error and Handler.drops == 94
    assert not list((tmp_path / "own/downloads/nyuv2").iterdir())
    error = cli("train", "data=nyuv2", "paths.data=own", fails=True).err
    assert "morphoscale-prepare data=nyuv2" in error


def test_one_changed_bit_is_noticed(cli, nyuv2, served, tmp_path):
    official = served / "nyu_depth_v2/nyu_depth_v2_labeled.mat"
    changed = bytearray(official.read_bytes())
    changed[-1] ^= 1
    official.write_bytes(changed)
    own = tmp_path / "own/downloads/nyuv2" / official.name
    assert "SHA-256" in cli("prepare", "data=nyuv2", "paths.data=own", fails=True).err
    assert not own.exists()
    own.write_bytes(changed)
    assert "delete it" in cli("prepare", "data=nyuv2", "paths.data=own", fails=True).err
    assert own.read_bytes() == changed and not (tmp_path / "own/nyuv2").exists()


def test_every_download_uses_https():
    addresses = [value for value in vars(conversion).values() if str(value).startswith("http")]
    assert addresses and all(address.startswith("https://") for address in addresses)


def test_nyuv2_real_samples(cli, served, shared_data, monkeypatch):
    from scipy.io import loadmat

    samples = shared_data / "samples/nyuv2"
    shutil.copytree(samples / "meta", served, dirs_exist_ok=True, copy_function=shutil.copyfile)
    served.chmod(0o755)
    official = hashlib.sha256((served / "splits.mat").read_bytes()).hexdigest()
    assert official == conversion.NYUV2_SPLITS_SHA256
    images, depths, forty, thirteen = (
        np.stack([Image.open(path) for path in sorted((samples / kind).iterdir())])
        for kind in ("rgb", "depth_mm", "label40", "label13")
    )
    to_40 = [0, *loadmat(served / "classMapping40.mat")["mapClass"][0]]
    raw = np.array([to_40.index(label) for label in range(41)], np.uint16)[forty]
    write_nyuv2(served, monkeypatch, images, depths / 1000, raw, [1], [2, 3, 4])
    cli("prepare", "data=nyuv2", "paths.data=own")
    for index in range(3):
        depth, mask = NYUv2("own").tests()[""][index]
        np.testing.assert_array_equal(mask + np.uint8(1), thirteen[index + 1])
        np.testing.assert_allclose(depth[0] * 10_000, depths[index + 1], atol=0.01)


def write_sunrgbd(folder, frames):
    for split in ("train", "test"):
        names = {
            f"SUNRGBD-{split}_images.tgz": "img-{:06}.jpg",
            f"sunrgb_{split}_depth.tgz": "depth/{}.png",
            f"{split}13labels.tgz": "img13labels-{:06}.png",
        }
        for kind, (archive, pattern) in enumerate(names.items()):
            with tarfile.open(folder / archive, "w:gz", compresslevel=1) as tar:
                for number, frame in enumerate(frames, 1):
                    tar.add(
                        save(folder / pattern.format(number), frame[kind]), pattern.format(number)
                    )


def test_sunrgbd_pairs_frames_by_number_and_rotates_depth(cli, served, tmp_path):
    frames = [
        (
            np.zeros((4, n, 3), np.uint8),
            np.full((4, n), 700 * n << 3 & 0xFFFF | 700 * n >> 13, np.uint16),
            np.full((4, n), n, np.uint8),
        )
        for n in range(1, 13)
    ]
    write_sunrgbd(served, frames)
    whole = (served / "test13labels.tgz").read_bytes()
    (served / "test13labels.tgz").write_bytes(whole[:-6])
    assert (
        "damaged or truncated" in cli("prepare", "data=sunrgbd", "paths.data=own", fails=True).err
    )
    assert not (tmp_path / "own/sunrgbd").exists()
    (tmp_path / "own/downloads/sunrgbd/test13labels.tgz").write_bytes(whole)
    cli("prepare", "data=sunrgbd", "paths.data=own")
    for n in range(1, 13):
        depth, mask = SunRGBD("own").train()[n - 1]
        assert (mask == n - 1).all() and depth == pytest.approx(min(0.07 * n, 0.8))
    cli("train", "data=sunrgbd", "paths.data=own", "budget=smoke")


def test_sunrgbd_real_samples_are_rooms_in_metres(cli, served, shared_data):
    scenes = [path.parent for path in (shared_data / "samples/sunrgbd").rglob("image")]
    pairs = [
        [np.asarray(Image.open(next((s / k).iterdir()))) for k in ("image", "depth")]
        for s in scenes
    ]
    write_sunrgbd(served, [(rgb, depth, np.ones(depth.shape, np.uint8)) for rgb, depth in pairs])
    cli("prepare", "data=sunrgbd", "paths.data=own")
    for index in range(2):
        _, metres = SunRGBD("own", target="depth").train()[index]
        assert (metres == 0).any() and 0.5 < np.median(metres[metres > 0]) < 5 and metres.max() <= 8


@pytest.mark.parametrize("domain", ["domain_", "domain__"])
def test_stanford(cli, tmp_path, domain):
    message = cli("prepare", "data=stanford2d3ds", "paths.data=own", fails=True).err
    assert "request 2D-3D-S" in message and "own/downloads/stanford2d3ds" in message
    root = tmp_path / "own/downloads/stanford2d3ds"
    (root / "assets").mkdir(parents=True)
    names = ["<UNK>_0_<UNK>_0_0", *["beam_1_office_1_1"] * 299, "window_2_office_1_1"]
    (root / "assets/semantic_labels.json").write_text(json.dumps(names))
    planes = {
        "rgb": np.zeros((1, 4, 4), np.uint8),
        "depth": np.uint16([[512, 1024, 65535, 256]]),
        "semantic": np.uint8([[[0, 0, 0], [0, 0, 7], [0, 1, 44], [13, 13, 13]]]),
    }
    for area in ("1", "2", "3", "4", "5a", "5b", "6"):
        for kind, pixels in planes.items():
            save(
                root / f"area_{area}/data/{kind}/camera_ab_office_1_frame_0_{domain}{kind}.png",
                pixels,
            )
    assert "5 training and 2 test" in cli("prepare", "data=stanford2d3ds", "paths.data=own").out
    depth, mask = Stanford2D3DS("own").tests()[""][0]
    assert mask.tolist() == [[IGNORED, 0, 12, IGNORED]]
    np.testing.assert_allclose(depth[0], [[0.1, 0.2, 0, 0.05]])


def test_validation_frames_are_neither_trained_nor_tested_on(data_folder):
    def frames(samples):
        return {samples[index][0].tobytes() for index in range(len(samples))}

    whole, split = NYUv2Half(data_folder), NYUv2Half(data_folder, validate=True)
    held = frames(split.validation())
    assert held and whole.validation() is None
    assert frames(split.train()) == frames(whole.train()) - held != frames(whole.train())
    assert frames(split.tests()[""]) == frames(whole.tests()[""])
