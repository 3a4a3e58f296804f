import { expect, onTestFinished, test, vi } from 'vitest';
import { apis, replied, serve, setUp } from './harness.ts';

// Each vendor's client reads its variables once, at the first call, so this test has a file to itself.
test('no OPENAI_* or ANTHROPIC_* variable reaches a request, sends it elsewhere or makes it fail', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const other = await serve();
  for (const name of ['API_KEY', 'ADMIN_KEY', 'ORG_ID', 'PROJECT_ID', 'WEBHOOK_SECRET']) vi.stubEnv(`OPENAI_${name}`, 'leaked');
  for (const name of ['API_KEY', 'AUTH_TOKEN', 'PROFILE', 'LOG', 'ORGANIZATION_ID']) vi.stubEnv(`ANTHROPIC_${name}`, 'leaked');
  for (const vendor of ['OPENAI', 'ANTHROPIC']) {
    vi.stubEnv(`${vendor}_CUSTOM_HEADERS`, 'Authorization: leaked\nX-Other: leaked\nnot a name: leaked');
    vi.stubEnv(`${vendor}_BASE_URL`, other.baseUrl);
  }
  for (const api of apis) {
    const { call, requests } = await setUp(api);
    replied(await call());
    expect(requests[0]!.headers.authorization).toBeUndefined();
    expect(JSON.stringify(requests)).not.toContain('leaked');
  }
  expect(other.requests).toEqual([]);
  expect(process.env.OPENAI_CUSTOM_HEADERS).toContain('leaked');
});
