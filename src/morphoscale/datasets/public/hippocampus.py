"""Task 04 of the Medical Segmentation Decathlon (Simpson et al., 2019)."""

import shutil
import tarfile
from pathlib import Path
from typing import Literal

from morphoscale.datasets.downloads import fetch, reading
from morphoscale.datasets.public.source import PublicFolder

URL = "https://msd-for-monai.s3-us-west-2.amazonaws.com/Task04_Hippocampus.tar"
MD5 = "9d24dba78a72977dbd1d2e110310f31b"

_FOLDERS = {"imagesTr": "images", "labelsTr": "masks"}


class Hippocampus(PublicFolder):
    """200 + 40 MRI volumes at 1 mm, with the anterior (1) and posterior (2) hippocampus marked.

    Args:
        directory, seed, holdout, split_seed, intensity: As for `Folder`.
        test_scales, test_voxel_sizes: Likewise.
    """

    name = "hippocampus"
    origin = "the hippocampus scans of the Medical Segmentation Decathlon"

    def __init__(
        self,
        directory: str | Path = "data",
        seed: int = 0,
        holdout: bool = False,
        split_seed: int = 0,
        intensity: Literal["relative", "absolute"] = "relative",
        test_scales: list[float] | None = None,
        test_voxel_sizes: list[list[float]] | None = None,
    ) -> None:
        super().__init__(
            directory,
            seed,
            holdout,
            split_seed=split_seed,
            intensity=intensity,
            task="classes",
            test_scales=test_scales,
            test_voxel_sizes=test_voxel_sizes,
        )

    def write(self, folder: Path) -> None:
        path = fetch(URL, self.downloads / self.name, MD5, "md5")
        with reading(path), tarfile.open(path) as archive:
            members = {"/".join(member.name.split("/")[-2:]): member for member in archive}
            for stem, split in self.split_of.items():
                for theirs, ours in _FOLDERS.items():
                    member = members.get(name := f"{theirs}/{stem}.nii.gz")
                    if not (content := member and archive.extractfile(member)):
                        raise ValueError(f"it lacks {name}")
                    (folder / split / ours).mkdir(parents=True, exist_ok=True)
                    with (folder / split / ours / f"{stem}.nii.gz").open("wb") as file:
                        shutil.copyfileobj(content, file)
