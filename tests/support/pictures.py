"""Small images, as customers would attach them."""

from base64 import b64encode
from io import BytesIO

from PIL import Image


def create_picture(colour="red", size=(64, 48), kind="PNG", **options):
    file = BytesIO()
    Image.new("RGB", size, colour).save(file, kind, **options)
    return file.getvalue()


def build_attachment(colour="red"):
    return {"name": f"{colour}.png", "data": b64encode(create_picture(colour)).decode()}
