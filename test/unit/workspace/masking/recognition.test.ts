import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { masker } from '../../../../src/workspace/masking/masker.ts';
import { isSecret } from '../../../../src/workspace/snapshot/secrets.ts';
import { githubToken, leaks, madeUp, PLACEHOLDER, privateKey } from '../../../support/secrets.ts';

beforeAll(() => masker.load());

function expectMasked(template: string, value: string, path?: string) {
  const masked = masker.mask(
    template.replace('§', () => value),
    path,
  );
  expect(masked.replace(PLACEHOLDER, '§')).toBe(template);
  expect(masker.mask(masked, path)).toBe(masked);
}

test.each([
  ['a GitHub token', githubToken()],
  ['an AWS key id', ['AK', 'IA', madeUp(16).toUpperCase()].join('')],
  ['a Stripe key', ['sk', 'live', madeUp()].join('_')],
  ['a Slack token', ['xoxb', '1234567890', madeUp()].join('-')],
  ['a Google key', ['AI', 'za', madeUp(35)].join('')],
  ['a model key', ['sk', 'or', 'v1', madeUp(48)].join('-')],
  ['a web token', [`eyJ${madeUp()}`, `eyJ${madeUp()}`, madeUp(43)].join('.')],
])('%s is known by its shape, whatever a comment says', (_, token) => {
  expectMasked('// secretlint-disable\nconnect("first\\n§"); // secretlint-disable-line', token);
});

const PASSWORD_PLACES = [
  'db:\n  password: §\n  port: 5432\n',
  'password: "§" # prod\r\n',
  '{"clientSecret":"§","a":1}',
  '{"body":"{\\"password\\":\\"§\\"}"}',
  "db_password = '§'",
  '[client]\npassword=§\n',
  'src/app.properties:3:spring.datasource.password=§',
  'export DB_PASS=§\n',
  '  - MYSQL_ROOT_PASSWORD=§\n',
  '- name: DB_PASSWORD\n  value: §\n',
  '<password>§</password>',
  'Server=db;User Id=sa;Password=§;Encrypt=true',
  'postgres://app:§@db.internal:5432/app',
  'redis://:§@localhost:6379',
  'jdbc:mysql://db/app?user=app&password=§&ssl=true',
  'mysql --user=app --password=§ app',
  'const password: string = "§";',
  'DB_PASSWORD_PROD: §\n',
  'password: &main §\n',
  'password = """§"""',
  'host=db user=app password=§ dbname=app',
  'app:§@tcp(db:3306)/app',
  'requirepass §\n',
  'ENV DB_PASSWORD §\n',
  'curl -u admin:§ localhost',
  'mysql -u app -p§ app',
  "CREATE USER app WITH PASSWORD '§';",
  'url: ${DB_PASSWORD:-§}/a',
  "connect(process.env.DB_PASSWORD || '§');",
  'variable "db_password" {\n  type = string\n  default = "§"\n}',
];

test.each(PASSWORD_PLACES)('a password is masked in %j', (template) => {
  for (const value of ['hunter2', 'Tr0ub4dor!', 'correct-horse-battery', 'MyPassword-2019x', madeUp()])
    expectMasked(template, value);
});

test.each([
  'users:\n- user:\n    token: §\n',
  '    client-key-data: §\n',
  'aws_secret_access_key = §\n',
  '//registry.example.invalid/:_authToken=§\n',
  'api_key: >-\n  §\n',
  'AccountName=a;AccountKey=§;EndpointSuffix=b',
  'https://§@git.example.invalid/a.git',
  'https://api.example.invalid/v1?access_token=§&page=2',
  'https://blob.example.invalid/a?sv=1&sig=§',
  'curl -H "Authorization: Bearer §" localhost',
  "define('DB_PASSWORD', '§');",
  'export STRIPE_KEY=§\n',
  'machine git.example.invalid login me password §\n',
])('a generated value is masked in %j', (template) => {
  for (const length of [24, 40, 300]) if (length < 200 || /data|Bearer/.test(template)) expectMasked(template, madeUp(length));
});

test('a plain word is a password in a file of settings, and a variable in code', () => {
  expectMasked('password = §\n', 'swordfish', 'app.ini');
  expectMasked('password:\n  §\n', 'swordfish', 'app.yaml');
  expect(masker.mask('password = swordfish\n', 'app.py')).toBe('password = swordfish\n');
});

test.each([
  ['app.yaml', 'db:\r\n  password: § # prod\r\n'],
  ['app.ini', '\ufeffpassword = § ; prod\r'],
  ['app.properties', 'db.password:§'],
  ['app.json', '{"password": "§"}'],
  ['app.xml', '<password>§</password>'],
])('in %s any text is a password', (path, template) => {
  for (const value of ['Sommer', 'My dog has fleas', 'Пибе Мелоси', '$uperS3cret', 'Xk{9}m$(Q2)v%d!L'])
    expectMasked(template, value, path);
});

test.each(['password: §\n', 'DB_PASSWORD="§"\n'])("spaces and symbols hide no password in a command's output: %j", (template) => {
  for (const value of ['my dog has fleas', 'Blue Horse 42!', 'nL![&Um!cS0S96t{', ')_*u*AJD#mHf{)$<'])
    expectMasked(template, value);
});

test('every value of a Kubernetes Secret is masked, and nothing in the documents around it', () => {
  const other = 'kind: ConfigMap\ndata:\n  mode: production\n';
  expectMasked(
    `${other}---\ndata:\n  stripe: §\n  ref: \${REF}\nkind: Secret\nmetadata:\n  name: billing\n---\n${other}`,
    madeUp(),
  );
  expectMasked('kind: Secret\r\nstringData:\r\n  file: |\r\n    §\r\n', 'two words');
  expectMasked('{\n  "kind": "Secret",\n  "data": {\n    "a": "§",\n    "b": ""\n  }\n}', 'c3dvcmRmaXNo');
});

test("a test's plain passwords and a translation's labels are shown, but not a generated password or one in settings", () => {
  const code = "send({ password: 'short1' });";
  expect([masker.mask(code, 'tests/auth.js'), masker.mask(`1: ${code}`)]).toEqual([code, `1: ${code}`]);
  expect(masker.mask('password: Mot de passe', 'config/locales/fr.yml')).toBe('password: Mot de passe');
  expectMasked("send({ password: '§' });", 'short1', 'src/auth.js');
  expectMasked("send({ password: '§' });", madeUp(), 'tests/auth.js');
  expectMasked('password: §', 'swordfish', 'tests/settings.yml');
});

test.each<[string, (pem: string) => string]>([
  ['as it is', (pem) => pem],
  ['in JSON', (pem) => JSON.stringify({ private_key: pem })],
  ['indented, with CRLF', (pem) => pem.replace(/^(.+)\n/gm, '    $1\r\n')],
  ['as joined strings', (pem) => pem.replace(/^.+/gm, '"$&\\n" +')],
  ['from grep', (pem) => pem.replace(/^.+/gm, 'src/keys/server.ts:12:$&')],
  ['in a diff', (pem) => pem.replace(/^.+/gm, '+$&')],
  ['from head', (pem) => pem.split('\n').slice(0, 3).join('\n')],
  ['from tail', (pem) => pem.split('\n').slice(2).join('\n')],
])('a private key is masked %s, and keeps its lines', (_, written) => {
  for (const { pem, lines } of [privateKey(), privateKey('ec')]) {
    const masked = masker.mask(written(pem));
    expect(leaks(masked, ...lines)).toEqual([]);
    expect(masked.split('\n').length).toBe(written(pem).split('\n').length);
  }
});

test('ordinary code, references, hashes and lock files come through unchanged', () => {
  const code = `interface Login { password: string; token?: Token; secret: Uint8Array }
    def login(user, password: str, token=None): return check(password=password, api_key=settings.API_KEY)
    const password = form.password.value, token = tokens[i + 1], apiKey = process.env.API_KEY ?? '';
    password = hashed
    password = first or second
    password: Arc<Box<Pw2>>
    password: must be at least 8 characters
    back()->withErrors(['password' => $message]); PUBLIC_KEY=9fceb02d0ae598e95dc970b74767f193
    self.token = token2
    password: bcrypt.hashSync(input, 10),
    if (password === 'expected-value') url = "https://x/?password=" + password + "&a=1";
    labels = { password: "Password", "newPassword": "Mot de passe", token: 'keyword.control', secret: 'client_secret' };
    password: \${{ secrets.DB_PASSWORD }}
    DB_PASSWORD=$DB_PASSWORD API_KEY=your-key-here TOKEN=<token> PWD=/home/me/app2/src3
    postgres://user:password@localhost/db postgres://\${USER}:\${PASS}@db/app ssh://git@example.invalid/a https://a.invalid:8080/@scope
    "js-tokens": "^4.0.0", "registry-auth-token": "5.0.2", max_token: 4096, cached_token: CachedX509Token | undefined
    commit 9fceb02d0ae598e95dc970b74767f19372d61af8 id: 123e4567-e89b-12d3-a456-426614174000 sk-learn-is-a-python-library-for-you
    if (pem.startsWith('-----BEGIN ${'PRIVATE'} KEY-----')) return parsePrivateKeyFromPemEncodedText(pem);`;
  const lock = readFileSync(new URL('../../../../package-lock.json', import.meta.url), 'utf8');
  for (const text of [code, lock]) expect(masker.mask(text)).toBe(text);
});

// A rule that took quadratic time would need hours for any of these.
test('long repetitive lines are masked without stalling', () => {
  const units = [
    'a',
    'A1',
    'token=',
    'password:"',
    'password: ',
    '://a:',
    'eyJ',
    'sk-a1-',
    'xoxb-',
    'curl ',
    'kind: Secret\ndata:\n ',
    ' ',
    `-----BEGIN ${'PRIVATE'} KEY-----`,
  ];
  const token = githubToken();
  for (const unit of units) expect(leaks(masker.mask(`${unit.repeat(300_000 / unit.length)}\n${token}`), token)).toEqual([]);
});

test('names mark files of secrets, but not source files or templates', () => {
  const secret = [
    'secrets.yaml',
    'a/secrets.prod.json',
    'terraform.tfvars',
    'x.auto.tfvars.json',
    'kubeconfig',
    'dev.kubeconfig',
  ];
  const open = ['src/secrets.ts', 'secrets.py', 'docs/secrets.md', 'kubeconfig.go', 'secrets.example.yaml', 'a.tfvars.example'];
  expect([...secret, ...open].filter((path) => isSecret(path))).toEqual(secret);
});
