import ctxkit
from remembering import opened


def test_recall_favours_the_code_in_hand_and_lowers_what_the_code_has_outgrown(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    for name in ("mail", "cart"):
        (root / f"{name}.py").write_text(f"def send_{name}():\n    return 3\n")
    with (
        ctxkit.open(root, config={"embeddings": {"backend": "none"}}) as repo,
        ctxkit.Memory(repo, path=tmp_path / "memory.sqlite") as memory,
    ):
        mail = memory.remember("A timeout loses letters.", about="mail.py:send_mail").record.id
        cart = memory.remember("On a timeout the basket stays.", about="cart.py:send_cart").record.id

        def recalled(**options):
            return [(record.id, record.stale) for record in memory.recall("timeout", **options)]

        assert recalled() == [(mail, False), (cart, False)]
        assert "words alone" in memory.warnings[0]
        assert recalled(near="cart.py") == recalled(near=root / "cart.py") == [(cart, False), (mail, False)]
        (root / "mail.py").write_text("def send_mail():\n    return retry(4)\n")
        assert recalled() == [(cart, False), (mail, True)]


def test_index_completes_the_vectors_that_one_recall_would_leave(tmp_path, monkeypatch):
    monkeypatch.setattr("ctxkit.memory.recall.MOST_EMBEDDED", 1)
    with opened(tmp_path) as memory, opened(tmp_path, user="other") as other:
        assert memory.index() == 0
        other.remember("Not ours.")
        for number in range(4):
            memory.remember(f"Run {number} passed.", kind="episode")
        memory.recall("run")
        assert "`ctxkit memory index`" in memory.warnings[0]
        assert memory.index() == 3
        assert len(memory.recall("run")) == 4 and memory.warnings == ()
