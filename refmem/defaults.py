"""The default counter and models. This is the core's one way up, and it is taken lazily.

A caller who passes their own counter and models never imports CTranslate2 or the hub.
"""

import os
from functools import cache
from typing import TYPE_CHECKING

import tiktoken

from refmem.errors import RefmemError

if TYPE_CHECKING:
    from refmem.protocols import Model, Vectors


@cache
def encoding(name: str) -> tiktoken.Encoding:
    """A vocabulary by name. The first use downloads it, and never any weights."""
    if name == "smollm2":
        from refmem.models.vocabulary import load_vocabulary

        return load_vocabulary()
    if name not in (known := tiktoken.list_encoding_names()):
        raise RefmemError(
            f"There is no encoding {name!r}. Use one of: smollm2, {', '.join(known)}."
        )
    try:
        return tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise RefmemError(
            f"Could not download the {name} vocabulary ({type(error).__name__}). Check the "
            "network, or point TIKTOKEN_CACHE_DIR at a folder that holds it."
        ) from error


def model_name() -> str:
    return os.environ.get("REFMEM_MODEL") or "360m"


def load_model(name: str | None = None) -> "Model":
    """A chat model: "360m", "135m", "openai:MODEL" or "anthropic:MODEL".

    With no name it is the REFMEM_MODEL setting, or else "360m".
    """
    name = name or model_name()
    if ":" in str(name):
        from refmem.models.hosted import hosted_model

        return hosted_model(name)
    from refmem.models.local import LocalModel

    return LocalModel(name)


EMBEDDER_NAME = "all-MiniLM-L6-v2"


def embed(texts: list[str]) -> "Vectors":
    """A vector for each text, from all-MiniLM-L6-v2. Like meanings get like directions."""
    from refmem.models.encoders import embed

    vectors = embed(texts)
    return vectors / (vectors**2).sum(axis=1, keepdims=True) ** 0.5


def rerank(query: str, texts: list[str]) -> "Vectors":
    from refmem.models.encoders import rerank

    return rerank(query, texts)
