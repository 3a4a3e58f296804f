const SECRET_NAME =
  /SECRET|PASS(WORD|WD|PHRASE)|CREDENTIAL|(API|ACCESS|AUTH|PRIVATE)_?KEY|(TOKEN|_KEY|_PWD|_PASS|_PAT|_AUTH|_DSN)S?(_|$)/i;
/** Ways to reach the editor, the desktop, or an agent that signs in for the user. */
const HANDLE_NAME =
  /^(VSCODE_|ELECTRON_|CODE_SERVER_|SSH_|GPG_AGENT|DBUS_|GIT_CONFIG_(COUNT|KEY|VALUE|PARAMETERS)|BROWSER$)|ASKPASS/i;
const URL_WITH_PASSWORD = /:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Our environment without provider keys (under whatever name), other secret-looking variables and the editor's handles. */
export function childEnvironment(secretVariables: string[]): Record<string, string> {
  const names = new Set(secretVariables.map((name) => name.toUpperCase()));
  // A short value is a placeholder for a keyless server, such as "ollama", and may well be part of PATH.
  const keys = secretVariables.map((name) => process.env[name] ?? '').filter((key) => key.length >= 16);
  const environment: Record<string, string> = {};
  for (const [name, value = ''] of Object.entries(process.env)) {
    if (names.has(name.toUpperCase()) || SECRET_NAME.test(name) || HANDLE_NAME.test(name)) continue;
    if (URL_WITH_PASSWORD.test(value) || keys.some((key) => value.includes(key))) continue;
    // Windows ignores case in names, and a plain object does not: one spelling keeps PATH from appearing twice.
    environment[process.platform === 'win32' ? name.toUpperCase() : name] = value;
  }
  return environment;
}
