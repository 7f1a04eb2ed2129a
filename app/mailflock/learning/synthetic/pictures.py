"""Invented pictures."""

import io
from random import Random

from PIL import Image, ImageDraw

from mailflock.learning.synthetic.language import between


def drawing(chance: Random, width: int, height: int) -> Image.Image:
    """Draws bars of colour on a ground, which from afar is what an advert or a logo looks like."""
    image = Image.new("RGB", (width, height), "white" if chance.random() < 0.7 else _colour(chance))
    for _ in range(chance.randint(4, 14)):
        left, top = chance.randrange(width * 2 // 3), chance.randrange(height)
        box = (left, top, left + chance.randint(width // 6, width), top + chance.randint(3, height // 4))
        ImageDraw.Draw(image).rectangle(box, _colour(chance))
    return image


def logo(chance: Random) -> tuple[str, bytes]:
    return saved(drawing(chance, between(chance, 100, 600), between(chance, 40, 150)), "png")


def speckled(chance: Random, image: Image.Image) -> Image.Image:
    """Returns the picture with specks, as spammers add them to make each copy differ."""
    margin = chance.choice([0, 0, 0, 8])
    copy = image.crop(
        (0, 0, image.width - chance.randint(0, margin), image.height - chance.randint(0, margin))
    )
    for _ in range(chance.randint(5, 200)):
        copy.putpixel((chance.randrange(copy.width), chance.randrange(copy.height)), _colour(chance))
    return copy


def stretched(chance: Random, image: Image.Image) -> Image.Image:
    """Returns the picture with another size and margin."""
    left, top, right, bottom = (chance.randint(0, side // 16) for side in image.size * 2)
    width, height = (round(side * chance.uniform(0.85, 1.15)) for side in image.size)
    box = (left, top, image.width - right, image.height - bottom)
    return image.resize((width, height), Image.Resampling.NEAREST, box)


def tinted(chance: Random, image: Image.Image) -> Image.Image:
    return Image.blend(image, Image.new("RGB", image.size, _colour(chance)), chance.uniform(0.1, 0.6))


def saved(image: Image.Image, kind: str) -> tuple[str, bytes]:
    """Returns the picture's content type and bytes."""
    file = io.BytesIO()
    image.save(file, kind)
    return f"image/{kind}", file.getvalue()


def _colour(chance: Random) -> tuple[int, int, int]:
    return chance.randrange(256), chance.randrange(256), chance.randrange(256)
