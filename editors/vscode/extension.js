// Starts `nndsl lsp`, and starts it again when the setting that names it changes.
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

async function start(fileEvents) {
  await deactivate();
  const command = vscode.workspace.getConfiguration("nndsl").get("path");
  client = new LanguageClient(
    "nndsl",
    { command, args: ["lsp"] },
    {
      documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "nn" })),
      synchronize: { fileEvents },
    },
  );
  try {
    await client.start();
  } catch {
    vscode.window.showErrorMessage(
      `Could not start "${command} lsp". Install nndsl with its "editor" extra, or set nndsl.path.`,
    );
  }
}

async function activate(context) {
  const watcher = vscode.workspace.createFileSystemWatcher("**/*.nn");
  const listener = vscode.workspace.onDidChangeConfiguration((change) => {
    if (change.affectsConfiguration("nndsl.path")) start(watcher);
  });
  context.subscriptions.push(watcher, listener);
  await start(watcher);
}

async function deactivate() {
  if (client?.isRunning()) await client.stop();
}

module.exports = { activate, deactivate };
