"""Reads the QR codes in a picture."""

import io

import zxingcpp
from PIL import Image

from mailflock.reading.attachments.readers import FileContent
from mailflock.reading.limits import MAX_PIXELS
from mailflock.reading.mail import Attachment

# Of a picture's area. A bare code with the usual margin covers over half.
_LITTLE_ELSE = 0.2


def read_picture(file: Attachment, depth: int) -> FileContent:
    with Image.open(io.BytesIO(file.content), formats=("PNG", "JPEG", "GIF")) as image:
        if image.width * image.height > MAX_PIXELS:
            return FileContent()
        if not image.has_transparency_data:
            return codes_in(image.convert("L"))
        ground = Image.new("RGBA", image.size, "white")
        return codes_in(Image.alpha_composite(ground, image.convert("RGBA")).convert("L"))


def codes_in(grey: Image.Image) -> FileContent:
    found = zxingcpp.read_barcodes(grey, formats=zxingcpp.BarcodeFormat.QRCode)
    corners = [(each.position.top_left, each.position.bottom_right) for each in found]
    area = sum((one.x - other.x) ** 2 + (one.y - other.y) ** 2 for one, other in corners) / 2
    links = [each.text for each in found if each.text[:4].lower() == "http"]
    others = "\n\n".join(each.text for each in found if each.text not in links)
    is_only_code = area > _LITTLE_ELSE * grey.width * grey.height
    return FileContent(others, links, codes=links, is_only_code=is_only_code)
