const SECRET_NAMES = [
  /\.env(rc|[.-].*)?/,
  /.+\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfstate|tfstate\.backup)/,
  /id_(rsa|dsa|ecdsa|ed25519)([_-][^.]*)?/,
  /[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)/,
  /\.?credentials\.json|(client_secret|service[-_]account).*\.json/,
];
const SECRET_NAME = new RegExp(`^(${SECRET_NAMES.map((name) => name.source).join('|')})$`, 'i');
const SECRET_PLACE = /(^|\/)(\.(ssh|gnupg|aws)\/|\.kube\/config$|\.docker\/config\.json$)/i;
const TEMPLATE = /(^|[.-])(example|sample|template|dist)(\.env)?$|\.d\.ts$/i;

/** Whether a file's path marks it as holding credentials. Templates such as `.env.example` do not. */
export function isSecret(path: string): boolean {
  const name = path.slice(path.lastIndexOf('/') + 1);
  return SECRET_PLACE.test(path) || (SECRET_NAME.test(name) && !TEMPLATE.test(name));
}

/** In the text of a settings file. */
export const CREDENTIAL = /passw|passphrase|token|secret|_auth|key|header|:\/\/[^\s/]*@/i;
