"""A plain decode loop that shares no code with the harness: `decode.py DECODER FOLDER`.

It decodes the folder once for each line on stdin, and prints the images and the seconds.
"""

import io
import sys
import time
from pathlib import Path

import numpy as np

name, folder = sys.argv[1:]
blobs = [path.read_bytes() for path in sorted(Path(folder).glob("*.jpg"))]

if name == "pillow":
    from PIL import Image

    def decode(data):
        return np.array(Image.open(io.BytesIO(data)).convert("RGB"))

elif name == "opencv":
    import cv2

    def decode(data):
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        return cv2.imdecode(np.frombuffer(data, np.uint8), flags)

else:
    from simplejpeg import decode_jpeg as decode

for _ in sys.stdin:
    began = time.perf_counter()
    for blob in blobs:
        decode(blob)
    print(len(blobs), time.perf_counter() - began, flush=True)
