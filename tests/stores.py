"""A quick stand-in embedder, for tests of the store that do not depend on meaning."""

import zlib

import numpy as np


def hashed(texts, salt=""):
    vectors = np.zeros((len(texts), 64), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in text.lower().split():
            vector[zlib.crc32((salt + word.strip(".?")).encode()) % 64] += 1
    return vectors


def texts(found):
    return [each.text for each in found]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()
