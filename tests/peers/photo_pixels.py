"""Holds the pixels of io/photos.hpp to torchvision's.

Usage: photo_pixels.py                  writes the photos of tests/unit/photos.cpp, and torchvision's pixels for them
       photo_pixels.py DECODE_PHOTOS    compares that program with torchvision on photos up to 48 megapixels
Needs torchvision.
"""

import struct
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torchvision import transforms

BICUBIC = transforms.InterpolationMode.BICUBIC
RECIPES = {
    "cropped": [transforms.Resize(11), transforms.CenterCrop(8)],
    "stretched": [transforms.Resize((6, 9), BICUBIC)],
    "enlarged": [transforms.Grayscale(), transforms.Resize(20, BICUBIC), transforms.CenterCrop(20)],
}
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def scene(width: int, height: int, seed: int = 0) -> Image.Image:
    """Detail at every scale, as in a photograph."""
    random = np.random.default_rng(seed)
    made = Image.new("RGB", (1, 1), "grey")
    for level in range(max(width, height).bit_length() - 2, -1, -1):
        size = (max(width >> level, 1), max(height >> level, 1))
        smooth = np.asarray(made.resize(size, Image.Resampling.BILINEAR), np.int16)
        reach = 12 + 4 * level + 1000 // width
        noise = random.integers(-reach, reach + 1, smooth.shape, np.int16)
        made = Image.fromarray((smooth + noise).clip(0, 255).astype(np.uint8))
    return made


def turned(orientation: int) -> Image.Exif:
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def png_of(values: NDArray[np.generic], interlaced: bool = False, late_exif: bytes = b"") -> bytes:
    """What PIL does not write: colour of 16 bits, interlacing, and EXIF after the pixels."""
    height, width, _ = values.shape
    passes = [values[top::down, left::across] for top, left, down, across in ADAM7] if interlaced else [values]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8 * values.itemsize, 2, 0, 0, interlaced),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for each in passes for row in each)),
        *([b"eXIf" + late_exif] if late_exif else []),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def write_kinds(folder: Path) -> None:
    colour = scene(17, 12)
    clear = colour.copy()
    clear.putalpha(scene(17, 12, 1).convert("L"))
    for orientation in range(1, 9):
        colour.save(folder / f"turned_{orientation}.jpg", exif=turned(orientation), optimize=True)
    colour.save(folder / "turned_6.png", exif=turned(6))
    colour.save(folder / "progressive.jpg", progressive=True)
    colour.save(folder / "png_inside.JPG", "PNG")
    colour.convert("L").save(folder / "grey.jpeg", optimize=True)
    Image.frombytes("CMYK", clear.size, clear.tobytes()).save(folder / "cmyk.jpg", optimize=True)
    colour.convert("1").save(folder / "one_bit.png")
    colour.quantize(9).save(folder / "palette.png", transparency=2)
    clear.save(folder / "alpha.png")
    clear.convert("LA").save(folder / "grey_alpha.png")
    Image.fromarray(np.asarray(colour.convert("L"), np.uint16) * 257).save(folder / "grey_16.png")
    scene(1, 1).save(folder / "one_pixel.png")
    scene(50, 3).save(folder / "narrow.png")
    scene(163, 125).save(folder / "reduced.jpg", exif=turned(7), quality=50, optimize=True)
    values = np.asarray(colour)
    (folder / "colour_16.png").write_bytes(png_of((values.astype(np.uint16) * 256 + 99).astype(">u2")))
    (folder / "interlaced.png").write_bytes(png_of(values, interlaced=True))
    (folder / "turned_late.png").write_bytes(png_of(values, late_exif=turned(8).tobytes()[6:]))


def by_torchvision(folder: Path, steps: list[object]) -> NDArray[np.uint8]:
    def upright(path: Path) -> Image.Image:
        image = ImageOps.exif_transpose(Image.open(path))
        if image.mode == "I;16":  # convert would clip it at 255.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGB")

    return np.stack([np.asarray(transforms.Compose(steps)(upright(each))) for each in sorted(folder.iterdir())])


def write_fixtures() -> None:
    fixtures = Path(__file__).parent.parent / "fixtures/data/photos"
    (fixtures / "kinds").mkdir(parents=True, exist_ok=True)
    write_kinds(fixtures / "kinds")
    for name, steps in RECIPES.items():
        np.save(fixtures / f"{name}.npy", by_torchvision(fixtures / "kinds", steps))


def compare(program: str) -> bool:
    same = True
    for width, height, count in [(28, 28, 32), (500, 375, 16), (4000, 3000, 1), (8000, 6000, 1)]:
        scenes = [scene(width, height, seed) for seed in range(count)]
        for suffix in ["jpg", "png"]:
            with tempfile.TemporaryDirectory() as scratch:
                folder, written = Path(scratch) / "photos", Path(scratch) / "pixels.npy"
                folder.mkdir()
                for number, each in enumerate(scenes):
                    each.save(folder / f"{number}.{suffix}", quality=90, compress_level=1)
                times = subprocess.run([program, folder, written], check=True, capture_output=True, text=True).stdout
                expected = by_torchvision(folder, [transforms.Resize(256), transforms.CenterCrop(224)])
                apart = np.abs(np.load(written).round() - expected)
                print(f"{width} x {height} {suffix}: {times}levels apart: mean {apart.mean():.3f}, most {apart.max()}")
                same = same and apart.max() <= (3 if suffix == "jpg" and width > 1000 else 0)
    return same


if __name__ == "__main__":
    if len(sys.argv) == 1:
        write_fixtures()
    else:
        sys.exit(not compare(sys.argv[1]))
