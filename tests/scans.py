"""Generated NIfTI files."""

import nibabel
import numpy as np
from nibabel import orientations


def scan(seed, zoom=(1, 1, 1)):
    """In RAS: two balls that look alike, which only their side tells apart."""
    rng, size = np.random.default_rng(seed), np.multiply((24, 16, 16), zoom).astype(int)
    points = (np.indices(size).T + 0.5) / zoom
    centre = np.array([12, 8, 8]) + rng.uniform(-1, 1, 3)
    inside = np.linalg.norm((points - centre) / (2, 1, 1), axis=-1).T < 4.5
    labels = inside * (1 + (centre[0] < points[..., 0].T))
    image = 100 + 200 * labels + rng.normal(0, 5, size)
    return image.astype(np.int16), labels.astype(np.uint8)


def save_scan(path, values, voxel=(1, 1, 1), codes="RAS"):
    path.parent.mkdir(parents=True, exist_ok=True)
    file = nibabel.Nifti1Image(values, np.diag([*voxel, 1.0]))
    turn = orientations.ornt_transform(*map(orientations.axcodes2ornt, ("RAS", codes)))
    nibabel.save(file.as_reoriented(turn), path)
    return path


def write_decathlon(root, count=6):
    for index in range(count):
        for folder, values in zip(("imagesTr", "labelsTr"), scan(index)):
            save_scan(root / folder / f"a_{index}.nii.gz", values, codes=["RAS", "LPI"][index % 2])
    save_scan(root / "imagesTs/b.nii.gz", scan(50)[0])
    (root / "dataset.json").write_text('{"labels": {"0": "background"}}')
    return root
