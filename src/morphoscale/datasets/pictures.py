"""Masks and overlays to look at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from morphoscale.datasets.source import IGNORED
from morphoscale.files import atomic

# Red and blue first, as in Sangalli's figures; these nine are safe for colour-blind readers.
_DISTINCT = "000000 d7301f 0072b2 f0e442 009e73 cc79a7 56b4e9 e69f00 ffffff"
PALETTE = np.random.default_rng(0).integers(48, 256, (256, 3), np.uint8)
PALETTE[:9] = np.frombuffer(bytes.fromhex(_DISTINCT), np.uint8).reshape(9, 3)
PALETTE[IGNORED] = 128


def to_rgb(image: np.ndarray) -> np.ndarray:
    """(C,H,W) as 8-bit (H,W,3), stretched to its own range but for hot pixels; no data is black."""
    step = max(image.shape[1:]) // 512 + 1
    some = image[:3, ::step, ::step].astype(np.float32)
    some = some[~np.isnan(some)]
    low, high = np.quantile(some, [0.0002, 0.9998]) if some.size else (0, 1)
    rgb = np.empty((*image.shape[1:], 3), np.uint8)
    for channel in range(3):
        plane = image[channel if len(image) >= 3 else 0].astype(np.float32)
        plane -= low
        plane *= 255 / ((high - low) or 1)
        rgb[..., channel] = np.nan_to_num(plane, copy=False).clip(0, 255, out=plane)
    return rgb


def overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Class 0 is left clear."""
    rgb = to_rgb(image)
    for row, classes in zip(rgb, labels):  # row by row, to spare memory on huge images
        marked = classes > 0
        row[marked] = row[marked] // 2 + PALETTE[classes[marked]] // 2
    return rgb


def in_colours(objects: np.ndarray) -> np.ndarray:
    """Numbered objects on black, with ignored pixels in grey."""
    return PALETTE[np.where(objects > 0, 1 + (objects - 1) % 254, objects % 256)]


def outlined(image: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """The outermost pixels of each numbered object, in its colour."""
    rgb, edges = to_rgb(image), np.zeros(objects.shape, bool)
    for numbers, marks in ((objects, edges), (objects.T, edges.T)):
        differs = numbers[1:] != numbers[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    edges &= objects > 0
    rgb[edges] = PALETTE[1 + objects[edges] % 7]
    return rgb


def save_sheet(path: Path, pictures: Sequence[tuple[str, np.ndarray]], spatial_dims: int) -> None:
    """Captioned RGB pictures on a grid. A volume's three sections get twice the width."""
    columns, room = (6, (224, 224)) if spatial_dims == 2 else (3, (454, 180))
    caption = 18
    cell = (room[0] + 6, room[1] + 6 + caption)
    sheet = Image.new("RGB", (columns * cell[0], -(-len(pictures) // columns) * cell[1]), "white")
    for index, (title, rgb) in enumerate(pictures):
        left, top = index % columns * cell[0] + 3, index // columns * cell[1] + 3
        picture = Image.fromarray(rgb)
        zoom = min(room[0] / picture.width, room[1] / picture.height)
        width, height = (max(round(n * zoom), 1) for n in picture.size)
        sheet.paste(picture.resize((width, height)), (left, top + caption))
        ImageDraw.Draw(sheet).text((left, top), title[:36], fill="black", font_size=12)
    with atomic(path) as partial:
        sheet.save(partial)
