"""A LlamaIndex retriever."""

import asyncio
import hashlib
from collections.abc import Sequence

from ctxkit.api.repository import Repository
from ctxkit.integrations.documents import FileDocument, documents_of
from ctxkit.integrations.extras import needs_extra
from ctxkit_indexers.errors import UsageError

with needs_extra("llama-index"):
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

__all__ = ["CtxkitRetriever"]


class CtxkitRetriever(BaseRetriever):
    """One node for each file of a pack. Together, their texts fit the budget."""

    def __init__(
        self,
        repo: Repository,
        *,
        budget: int | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        callback_manager: CallbackManager | None = None,
    ) -> None:
        if not isinstance(repo, Repository):
            raise UsageError(f"the repository must come from ctxkit.open, and not be a {type(repo).__name__}.")
        super().__init__(callback_manager)
        self._repo, self._budget, self._include, self._exclude = repo, budget, include, exclude

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        pack = self._repo.pack(
            query_bundle.query_str, self._budget, include=self._include, exclude=self._exclude, format="tagged"
        )
        return [NodeWithScore(node=_node_of(found), score=found.metadata["score"]) for found in documents_of(pack)]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node_of(found: FileDocument) -> TextNode:
    """LlamaIndex would put the metadata in the prompt, beyond the budget."""
    return TextNode(
        id_=hashlib.sha256(found.text.encode(errors="surrogatepass")).hexdigest(),
        text=found.text,
        metadata=found.metadata,
        excluded_llm_metadata_keys=list(found.metadata),
        excluded_embed_metadata_keys=list(found.metadata),
    )
