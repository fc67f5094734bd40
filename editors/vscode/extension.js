const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @returns {Promise<void>} */
exports.activate = () => {
  const command = workspace.getConfiguration("kola").get("path", "kola");
  const fileEvents = workspace.createFileSystemWatcher("**/{*.kl,kola.toml}");
  const options = { documentSelector: [{ language: "kola" }], synchronize: { fileEvents } };
  client = new LanguageClient("kola", { command, args: ["lsp"] }, options);
  return client.start();
};

/** @returns {Promise<void> | undefined} */
exports.deactivate = () => client?.stop();
