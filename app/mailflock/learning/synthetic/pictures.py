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


def photo(chance: Random, width: int, height: int) -> tuple[str, bytes]:
    """Returns a picture that is lighter at the top. Most photos are, so unrelated ones look alike."""
    light = Image.linear_gradient("L").rotate(180).resize((width, height)).convert("RGB")
    return saved(Image.blend(drawing(chance, width, height), light, chance.uniform(0, 0.5)), "jpeg")


def speckled(chance: Random, image: Image.Image) -> Image.Image:
    """Returns the picture with specks, as spammers add them to make each copy differ."""
    copy = image.copy()
    for _ in range(chance.randint(5, 200)):
        copy.putpixel((chance.randrange(copy.width), chance.randrange(copy.height)), _colour(chance))
    return copy


def saved(image: Image.Image, kind: str) -> tuple[str, bytes]:
    """Returns the picture's content type and bytes."""
    file = io.BytesIO()
    image.save(file, kind)
    return f"image/{kind}", file.getvalue()


def _colour(chance: Random) -> tuple[int, int, int]:
    return chance.randrange(256), chance.randrange(256), chance.randrange(256)
