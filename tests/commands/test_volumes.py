import csv
import itertools
import json
import tarfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import torch
from fixtures import result_of, run_folders, write_cells
from scans import save_scan, scan, write_decathlon
from skimage import measure

import morphoscale
from morphoscale.datasets import Folder, Hippocampus
from morphoscale.datasets.images import read_image
from morphoscale.datasets.writing import write_image
from morphoscale.deploy import load_run
from morphoscale.errors import InputError
from morphoscale.tasks.instances.maps import object_maps
from morphoscale.tasks.instances.matching import match
from morphoscale.tasks.instances.separating import Thresholds, separate

SMALL = [
    "budget=smoke",
    "trainer.precision=32",
    "model.poolings=1",
    "model.width=8",
    "lifting.levels=[1,2]",
]


def in_ras(path):
    return np.asarray(nibabel.as_closest_canonical(nibabel.load(path)).dataobj)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    data = ["data=folder", f"data.root={write_decathlon(folder / 'Task')}"]
    recipe = ["recipe.steps=70", "recipe.optimizer.lr=3e-2", "recipe.scale_jitter=0"]
    return morphoscale.train(*data, *SMALL, *recipe, f"paths.outputs={folder}").folder


def dice(one, other):
    return 2 * ((one == other) & (one > 0)).sum() / ((one > 0).sum() + (other > 0).sum())


def test_a_decathlon_folder_trains_with_no_mirroring(run):
    result = result_of(run)
    assert result["metrics"]["dice"] > 0.8 and {"dice_1", "dice_2"} < result["metrics"].keys()
    assert not result["config"]["recipe"]["flip"] and not result["config"]["recipe"]["turn"]


def test_any_orientation_or_voxel_size_gives_the_same_anatomy(run, cli):
    image, truth = scan(20)
    save_scan(Path("in/plain.nii.gz"), image)
    save_scan(Path("in/turned.nii"), image, codes="ILA")
    save_scan(Path("in/fine.nii.gz"), scan(20, (2, 2, 0.5))[0], (0.5, 0.5, 2), "PSL")
    save_scan(Path("in/movie.nii.gz"), np.stack([image, image[::-1]], -1), codes="LAS")
    wanted = ["overlays=true", "probabilities=true", "scales=true"]
    cli("predict", f"run={run}", "input=in", "output=out", *wanted)
    for path in Path("in").iterdir():
        given, written = nibabel.load(path), nibabel.load("out" / Path(path.name))
        assert written.shape == given.shape and np.array_equal(written.affine, given.affine)
        assert nibabel.load(f"out/probabilities/{path.name}").shape == (*given.shape, 3)
    plain = in_ras("out/plain.nii.gz")
    assert dice(plain, truth) > 0.8
    np.testing.assert_array_equal(in_ras("out/turned.nii"), plain)
    np.testing.assert_array_equal(in_ras("out/movie.nii.gz")[..., 0], plain)
    np.testing.assert_array_equal(in_ras("out/probabilities/plain.nii.gz").argmax(-1), plain)
    assert dice(in_ras("out/fine.nii.gz"), scan(20, (2, 2, 0.5))[1]) > 0.75
    assert "done before: 4" in cli("predict", f"run={run}", "input=in", "output=out").out
    assert (
        "another output folder"
        in cli("predict", f"run={run}", "input=in", "output=in", fails=True).err
    )


def test_scores_are_on_the_masks_own_grid(run, cli):
    for folder, values in zip(("images", "masks"), scan(30, (2, 2, 1))):
        save_scan(Path(f"other/{folder}/a.nii"), values, (0.5, 0.5, 1))
    cli("evaluate", f"run={run}", "data=folder", "data.root=other", "output=scores", "layers=true")
    [scores] = json.loads(Path("scores/evaluation.json").read_text()).values()
    model = load_run(run)
    found, truth = model(model.read("other/images/a.nii")), read_image(Path("other/masks/a.nii"))
    expected = [dice(found == label, truth.pixels[0] == label) for label in (1, 2)]
    assert scores["metrics"]["dice"] == pytest.approx(np.mean(expected))
    array = read_image(Path("other/images/a.nii")).pixels[0]
    np.testing.assert_array_equal(model(array, voxel_size=(1, 0.5, 0.5)), found)


def test_a_stack_is_depth_or_time_only_if_it_says_so(run, cli):
    volume = scan(21)[0].T.astype(np.uint16)
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", volume, photometric="minisblack")
    predict = ["predict", f"run={run}", "input=in", "output=out"]
    assert "stack=depth or stack=time" in cli(*predict, fails=True).err
    assert "has no depth" in cli(*predict, "stack=time", fails=True).err
    cli(*predict, "stack=depth")
    np.testing.assert_array_equal(tifffile.imread("out/a.tif"), load_run(run)(volume))


def test_a_scan_that_could_be_mirrored_is_refused_unless_all_are_alike(run, cli):
    def drop_affine(path):
        nibabel.save(nibabel.Nifti1Image(np.asarray(nibabel.load(path).dataobj), None), path)

    drop_affine(save_scan(Path("a.nii.gz"), scan(20)[0]))
    said = cli("predict", f"run={run}", "input=a.nii.gz", "output=out", fails=True)
    assert "side is left" in said.err
    root = write_decathlon(Path("scans"))
    for path in root.glob("*Tr/a_0.nii.gz"):
        drop_affine(path)
    with pytest.raises(InputError, match=r"a_0\.nii\.gz does not say"):
        Folder(root).describe()
    for path in root.glob("*Tr/*"):
        drop_affine(path)
    assert not Folder(root).describe().needs_affine


def test_thick_slices_get_the_likelier_class_and_not_the_background(run):
    model = load_run(run)
    image = scan(20)[0].T[::-1, ::-1][::2]
    labels, shares = (f(image, voxel_size=(2, 1, 1)) for f in (model, model.probabilities))
    assert (labels > 0).sum() == pytest.approx((shares.argmax(0) > 0).sum(), rel=0.02)
    assert dice(labels, shares.argmax(0)) > 0.98 and labels.any()


@pytest.mark.slow
def test_an_exported_model_takes_volumes(run, cli):
    cli("export", f"run={run}", "output=exported")
    assert json.loads(Path("exported/model.json").read_text())["voxel_size"] == [1, 1, 1]
    x = 100 * torch.rand(1, 1, 9, 20, 17)
    with torch.no_grad():
        found = torch.export.load("exported/model.pt2").module()(x)
        torch.testing.assert_close(found, load_run(run).predictor(x), atol=1e-4, rtol=1e-4)


def test_a_planar_model_takes_a_stack_plane_by_plane(cli):
    cli(
        "train",
        "data=folder",
        f"data.root={write_cells(Path('cells'))}",
        "model=cnn",
        "budget=smoke",
    )
    [run] = run_folders()
    stack = np.random.default_rng(0).integers(0, 255, (2, 3, 20, 24), np.uint8)
    notes = {"axes": "TZYX", "spacing": 3.0, "unit": "um", "finterval": 0.5}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(2, 2), metadata=notes)
    cli("predict", f"run={run}", "input=a.tif", "output=out", "probabilities=true", "overlays=true")
    with tifffile.TiffFile("out/a.tif") as file:
        assert file.series[0].axes == "TZYX" and file.pages.first.resolution == (2, 2)
        assert all(
            file.imagej_metadata[key] == notes[key] for key in ("spacing", "unit", "finterval")
        )
        np.testing.assert_array_equal(file.asarray()[1, 2], load_run(run)(stack[1, 2]))
    assert tifffile.imread("out/probabilities/a.tif").shape == (2, 3, 2, 20, 24)


def spheres(seed, radius=3.5, size=(12, 28, 28), voxel=(2, 1, 1)):
    """In pairs that touch."""
    rng, labels = np.random.default_rng(seed), np.zeros(size, np.uint16)
    points, extent = np.indices(size).T * voxel, np.multiply(size, voxel)
    for pair, (z, y) in enumerate([(0.3, 0.25), (0.7, 0.7), (0.25, 0.75)][: 2 + seed % 2]):
        centre = extent * (z, y, 0.5) + rng.uniform(-1, 1, 3)
        for side in (0, 1):
            offset = np.array([0, 0, (2 * side - 1) * 0.9 * radius])
            is_own = np.linalg.norm(points - centre - offset, axis=-1) < radius
            is_own &= (points[..., 2] > centre[2]) == side
            labels[is_own.T] = 1 + 2 * pair + side
    return (30 + 150 * (labels > 0) + rng.normal(0, 4, size)).astype(np.uint8), labels


@pytest.mark.parametrize("zoom", [1, 2, 6])
def test_the_maps_of_touching_spheres_part_them_at_any_magnification(zoom):
    _, labels = spheres(1, 3.5 * zoom, (12 * zoom, 28 * zoom, 28 * zoom))
    found, _ = separate(object_maps(labels, (2, 1, 1))[:3], Thresholds())
    assert found.max() == 6 and match(found, labels.astype(np.int32)).true_ious.min() > 0.8


def test_from_numbered_stacks_to_a_table_of_volumes(cli):
    size = {"resolution": (2, 2), "metadata": {"axes": "ZYX", "spacing": 1.0, "unit": "um"}}
    for folder in ("balls/images", "balls/masks", "new"):
        Path(folder).mkdir(parents=True)
    for index in range(6):
        image, labels = spheres(index)
        tifffile.imwrite(f"balls/images/{index}.tif", image, imagej=True, **size)
        tifffile.imwrite(f"balls/masks/{index}.tif", labels, photometric="minisblack")
    recipe = ["recipe.steps=120", "recipe.optimizer.lr=3e-2", "recipe.object_radius=3.5"]
    said = cli("train", "data=folder", "data.root=balls", *SMALL, *recipe).out
    assert "0.001×0.0005×0.0005" in said
    image, _ = spheres(9)
    tifffile.imwrite("new/a.tif", image, imagej=True, **size)
    cli("predict", f"run={run_folders()[0]}", "input=new", "output=out", "overlays=true")
    regions = measure.regionprops(tifffile.imread("out/a.tif"), spacing=(1, 0.5, 0.5))
    with Path("out/objects.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(regions) >= 3
    for row, region in zip(rows, regions):
        names = ["centroid_z", "centroid_y", "centroid_x", "volume", "equivalent_diameter"]
        own = [*region.centroid, region.area, region.equivalent_diameter_area]
        assert [float(row[name]) for name in names] == pytest.approx(own, 1e-5)


def test_the_comparison_on_resampled_scans(cli):
    for index in range(6):
        for folder, values in zip(("images", "masks"), scan(index)):
            save_scan(
                Path(f"p/hippocampus/{'train' if index else 'test'}/{folder}/{index}.nii"), values
            )
    small = ["budget=smoke", "paths.data=p", "model.width=2", "recipe.steps=1", "seed=0"]
    said = cli("reproduce", "experiment=volumes", *small).out
    assert "missing" not in said.lower() and "plain_unet_jitter" in said
    tests = Hippocampus("p", test_voxel_sizes=[[2, 0.5, 1]]).tests()
    assert [part.shape for part in tests["2x0.5x1mm"][0]] == [(1, 16, 16, 24), (8, 32, 24)]


def test_class_folders_of_volumes(cli):
    for index in range(8):
        save_scan(Path(f"kinds/{'ab'[index % 2]}/{index}.nii"), scan(index)[0])
    cli("train", "data=folder", "data.root=kinds", "budget=smoke")
    cli("predict", f"run={run_folders()[0]}", "input=kinds", "output=out")
    assert len(Path("out/predictions.csv").read_text().splitlines()) == 9


def test_nnunets_channel_files_are_one_image(cli):
    for index in range(5):
        image, labels = scan(index)
        save_scan(Path(f"Dataset1/labelsTr/c{index}.nii.gz"), labels.astype(np.float32))
        for channel, values in enumerate([image, -image]):
            save_scan(Path(f"Dataset1/imagesTr/c{index}_000{channel}.nii.gz"), values)
    [first, second] = Folder("Dataset1").train()[0][0]
    np.testing.assert_array_equal(first, -second)
    cli("train", "data=folder", "data.root=Dataset1", *SMALL)
    said = cli("predict", f"run={run_folders()[0]}", "input=Dataset1/imagesTr", "output=out").out
    assert "Predicted 5 of 5" in said and nibabel.load("out/c0_0000.nii.gz").shape == (24, 16, 16)


def test_a_mask_must_lie_on_its_image(tmp_path):
    root = write_decathlon(tmp_path)
    expected = Folder(root, holdout=True).train()[0][1]
    for index in range(6):
        save_scan(root / f"labelsTr/a_{index}.nii.gz", scan(index)[1], codes="SAL")
    np.testing.assert_array_equal(Folder(root, holdout=True).train()[0][1], expected)
    stored = np.asarray(nibabel.load(root / "imagesTr/a_1.nii.gz").dataobj)
    save_scan(root / "labelsTr/a_1.nii.gz", (stored > 200).astype(np.uint8), (2, 1, 1))
    with pytest.raises(InputError, match=r"a_1\.nii\.gz .* do not lie on each other"):
        Folder(root).describe()


def test_a_shifted_mask_and_a_folder_for_each_case_are_refused(tmp_path):
    root = write_decathlon(tmp_path / "shifted")
    moved = nibabel.load(root / "labelsTr/a_1.nii.gz")
    moved.affine[0, 3] += 3
    nibabel.Nifti1Image(moved.get_fdata(), moved.affine).to_filename(moved.get_filename())
    with pytest.raises(InputError, match="do not lie on each other"):
        Folder(root).describe()
    for case, part in itertools.product("abc", ("t1", "t2", "seg")):
        save_scan(tmp_path / f"cases/{case}/{case}_{part}.nii", scan(0)[0])
    with pytest.raises(InputError, match="channels in one file"):
        Folder(tmp_path / "cases").describe()


def test_an_atlas_keeps_its_numbers_and_three_planes_are_no_colours(cli):
    for folder in ("thin/images", "thin/masks"):
        Path(folder).mkdir(parents=True)
    for index in range(5):
        image, labels = (part.T[7:10] for part in scan(index))
        atlas = np.array([0, 17, 53], np.uint8)[labels]
        for folder, values in (("images", image.astype(np.uint16)), ("masks", atlas)):
            tifffile.imwrite(
                f"thin/{folder}/{index}.tif", values, photometric="rgb", planarconfig=2
            )
    cli("train", "data=folder", "data.root=thin", "data.stack=depth", *SMALL)
    cli("predict", f"run={run_folders()[0]}", "input=thin/images", "output=out")
    assert load_run(run_folders()[0]).classes == ["0", "17", "53"]
    labels = tifffile.imread("out/0.tif")
    assert labels.shape == (3, 16, 24) and set(labels.flat) <= {0, 17, 53}


def test_a_volume_past_the_limit_is_refused_by_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((600, 600, 600))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4))
    with pytest.raises(InputError, match="more than 160,000,000"):
        read_image(tmp_path / "a.nii")


@pytest.mark.parametrize(
    ("name", "shape", "axes"),
    [
        ("anatomical.nii", (1, 25, 41, 33), "ZYX"),
        ("example4d.nii.gz", (2, 24, 96, 128), "ZYX"),
        ("xyz_8bit__mitotic_plate_calibrated.tif", None, "ZYX"),
        ("xyzc_16bit__spots.tif", None, "ZYX"),
        ("Fluorescence_example.tif", None, "YX"),
    ],
)
def test_real_files_are_written_back_as_they_came(shared_data, tmp_path, name, shape, axes):
    picture = read_image(shared_data / "samples/volumes" / name)
    assert picture.placement.axes == axes and shape in (None, picture.pixels.shape)
    pixels = picture.pixels
    write_image(tmp_path / name, pixels[0] if len(pixels) == 1 else pixels, picture.placement)
    again = read_image(tmp_path / name)
    np.testing.assert_array_equal(again.pixels, pixels)
    assert again.placement.voxel_size() == pytest.approx(picture.placement.voxel_size())


def test_the_hippocampus_is_taken_from_its_archive(tmp_path, monkeypatch):
    write_decathlon(tmp_path / "Task04_Hippocampus", 3)
    with tarfile.open(archive := tmp_path / "a.tar", "w") as file:
        file.add(tmp_path / "Task04_Hippocampus", "Task04_Hippocampus")
    monkeypatch.setattr("morphoscale.datasets.public.hippocampus.fetch", lambda *_: archive)
    assert len(Hippocampus().split_of) == 240
    monkeypatch.setattr(Hippocampus, "split_of", {"a_0": "train", "a_1": "train", "a_2": "test"})
    source = Hippocampus(tmp_path / "data")
    source.prepare()
    assert (len(source.train()), source.describe().spatial_dims) == (2, 3)
