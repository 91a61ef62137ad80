"""A LangChain retriever."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ctxkit.api.repository import Repository
from ctxkit.integrations.documents import documents_of
from ctxkit.integrations.extras import needs_extra

with needs_extra("langchain"):
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever

__all__ = ["CtxkitRetriever"]


class CtxkitRetriever(BaseRetriever):
    """One document for each file of a pack. Together, their texts fit the budget."""

    model_config = BaseRetriever.model_config | {"extra": "forbid"}  # A misspelt budget must not be ignored.

    repo: Repository
    budget: int | None = None
    include: str | Sequence[str] = ()
    exclude: str | Sequence[str] = ()

    def _get_relevant_documents(self, query: str, *, run_manager: Any, budget: int | None = None) -> list[Document]:
        budget = self.budget if budget is None else budget
        pack = self.repo.pack(query, budget, include=self.include, exclude=self.exclude, format="tagged")
        return [
            Document(found.text, metadata={"source": found.metadata["path"], **found.metadata})
            for found in documents_of(pack)
        ]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, budget: int | None = None
    ) -> list[Document]:
        return await asyncio.to_thread(self._get_relevant_documents, query, run_manager=run_manager, budget=budget)
