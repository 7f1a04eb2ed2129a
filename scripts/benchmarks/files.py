"""Made-up attachments of each kind that is read."""

import io
import struct
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np
import zxingcpp
from PIL import Image


def pdf(drawing: bytes, link: str = "", *, pages: int = 1, is_packed: bool = False) -> bytes:
    """Returns a PDF without a table of its objects, which readers make for themselves."""
    action = f"/Annots[<</Subtype/Link/Rect[0 0 99 99]/A<</S/URI/URI({link})>>>>]" if link else ""
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{'3 0 R ' * pages}]>>".encode(),
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R{font}{action}>>".encode(),
        b"<</Length %d%b>>stream\n%b\nendstream"
        % (len(drawing), b"/Filter/FlateDecode" * is_packed, drawing),
    ]
    numbered = (b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1))
    return b"".join([b"%PDF-1.4\n", *numbered, b"trailer<</Root 1 0 R>>\n%%EOF\n"])


def typed(text: str) -> bytes:
    """Returns a drawing of the text for `pdf`, at eight words a line."""
    words = text.split()
    lines = (" ".join(words[at : at + 8]) for at in range(0, len(words), 8))
    return ("BT /F 9 Tf 12 TL 40 800 Td " + "".join(f"({line})'" for line in lines) + " ET ").encode()


def drawn_code(link: str) -> bytes:
    """Returns a drawing of a QR code for `pdf`, with one rectangle for each dark square."""
    dark = np.argwhere(np.asarray(code(link, 1)) < 128).tolist()
    return "".join(f"{200 + 3 * x} {400 - 3 * y} 3 3 re " for y, x in dark).encode() + b"f "


def code(text: str, scale: int = 5) -> Image.Image:
    made = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    return Image.fromarray(np.asarray(zxingcpp.write_barcode_to_image(made, scale=scale)))


def saved(image: Image.Image, kind: str = "PNG") -> bytes:
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def zipped(members: Mapping[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def docx(body: str, link: str = "", picture: bytes = b"") -> bytes:
    relations = f'<Relationships><Relationship Target="{link}"/></Relationships>'
    return zipped(
        {
            "[Content_Types].xml": b"<Types/>",
            "word/document.xml": f'<w:document xmlns:w="urn:word">{body}</w:document>'.encode(),
            "word/_rels/document.xml.rels": relations.encode(),
            "word/media/image1.png": picture,
        }
    )


def tnef(attributes: Mapping[int, bytes]) -> bytes:
    packed = (
        struct.pack("<BHHI", 1, kind, 6, len(value)) + value + bytes(2) for kind, value in attributes.items()
    )
    return b"".join([b"\x78\x9f\x3e\x22\0\0", *packed])


def deflated(piece: bytes, times: int) -> bytes:
    packer = zlib.compressobj()
    return b"".join([*(packer.compress(piece) for _ in range(times)), packer.flush()])
