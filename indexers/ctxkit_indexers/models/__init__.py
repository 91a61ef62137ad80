"""Embedders and tokenizers, and their downloads."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from ctxkit_indexers.models.embedders import Embedder as Embedder
    from ctxkit_indexers.models.embedders import LocalModel as LocalModel
    from ctxkit_indexers.models.embedders import ModelUnavailable as ModelUnavailable
    from ctxkit_indexers.models.embedders import load_embedder as load_embedder
    from ctxkit_indexers.models.tokenizers import Tokenizer as Tokenizer
    from ctxkit_indexers.models.tokenizers import download_tokenizer as download_tokenizer
    from ctxkit_indexers.models.tokenizers import load_tokenizer as load_tokenizer
    from ctxkit_indexers.models.tokenizers import prepare_tokenizer as prepare_tokenizer
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "embedders": ["Embedder", "LocalModel", "ModelUnavailable", "load_embedder"],
            "tokenizers": ["Tokenizer", "download_tokenizer", "load_tokenizer", "prepare_tokenizer"],
        },
    )
