"""An editor that talks to `nndsl lsp`, for the tests and the benchmark. Columns are in UTF-16."""

import asyncio
import re
import sys

from lsprotocol import types as t
from pygls.lsp.client import LanguageClient


class Editor:
    def __init__(self, folder):
        self.folder, self.texts, self.version, self.published = folder, {}, 0, {}
        self.loop = asyncio.new_event_loop()
        self.client = LanguageClient("test", "1")

        @self.client.feature(t.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def publish(params):
            self.published[params.uri].put_nowait(params)

        self.wait(self.client.start_io(sys.executable, "-m", "nndsl", "lsp"))
        self.ask("initialize", t.InitializeParams(t.ClientCapabilities(), root_uri=folder.as_uri()))
        self.client.initialized(t.InitializedParams())

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 120))

    def ask(self, method, params):
        return self.wait(getattr(self.client, f"{method}_async")(params))

    def close(self):
        self.ask("shutdown", None)
        self.client.exit(None)
        self.wait(self.client.stop())
        self.loop.close()

    def uri(self, name="main.nn"):
        return (self.folder / name).as_uri()

    def type(self, text, name="main.nn"):
        """Puts the text in a buffer, and gives its diagnostics."""
        uri = self.uri(name)
        self.version += 1
        self.published[uri] = asyncio.Queue()

        async def send():
            if name in self.texts:
                change = t.TextDocumentContentChangeWholeDocument(text)
                document = t.VersionedTextDocumentIdentifier(self.version, uri)
                self.client.text_document_did_change(t.DidChangeTextDocumentParams(document, [change]))
            else:
                item = t.TextDocumentItem(uri, "nn", self.version, text)
                self.client.text_document_did_open(t.DidOpenTextDocumentParams(item))
            while (found := await self.published[uri].get()).version != self.version:
                pass
            return list(found.diagnostics)

        found = self.wait(send())
        self.texts[name] = text
        return found

    def at(self, marked, name="main.nn"):
        """The place of the `‸` in a piece of the buffer."""
        text = self.texts[name]
        lines = text[: text.index(marked.replace("‸", "")) + marked.index("‸")].split("\n")
        position = t.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)
        return {"text_document": t.TextDocumentIdentifier(self.uri(name)), "position": position}

    def hover(self, marked):
        return self.ask("text_document_hover", t.HoverParams(**self.at(marked))).contents.value

    def offers(self, marked):
        return [
            item.label for item in self.ask("text_document_completion", t.CompletionParams(**self.at(marked)))
        ]

    def rename(self, marked, name):
        changes = self.ask("text_document_rename", t.RenameParams(new_name=name, **self.at(marked))).changes
        texts = {path.name: path.read_text("utf-8") for path in self.folder.glob("*.nn")} | self.texts
        return {n: edited(text, changes[self.uri(n)]) for n, text in texts.items() if self.uri(n) in changes}


def edited(text, edits):
    lines = [line.encode("utf-16-le") for line in re.split("(?<=\n)", text)]
    whole = b"".join(lines)
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        start, end = (
            sum(map(len, lines[: p.line])) + 2 * p.character for p in (edit.range.start, edit.range.end)
        )
        whole = whole[:start] + edit.new_text.encode("utf-16-le") + whole[end:]
    return whole.decode("utf-16-le")
