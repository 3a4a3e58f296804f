const OWN_SERVERS = 'localhost,127.0.0.1,::1,0.0.0.0';

/**
 * Package managers take a blocked host for a passing fault, and pnpm would wait 70 seconds to try again. They still retry, but
 * at once. Their checks for a newer version are off, since those would have the user asked about a host that no command needs.
 */
const FAIL_AT_ONCE = {
  npm_config_fetch_retry_mintimeout: '50',
  npm_config_fetch_retry_maxtimeout: '200',
  npm_config_update_notifier: 'false',
  pnpm_config_fetch_retry_mintimeout: '50',
  pnpm_config_fetch_retry_maxtimeout: '200',
  pnpm_config_update_notifier: 'false',
  PIP_RETRIES: '1',
  PIP_DISABLE_PIP_VERSION_CHECK: '1',
  UV_HTTP_RETRIES: '1',
  CARGO_NET_RETRY: '1',
  YARN_ENABLE_TELEMETRY: '0',
};

/** The user name by which the proxy knows Yarn, whose wait between retries no variable shortens. */
export const YARN_USER = 'yarn';

/** Assignments for `env` that send a command's requests to the proxy on `port`, except those to the command's own servers. */
export function proxyVariables(port: number, password?: string): string[] {
  const url = password ? `http://subagents:${password}@127.0.0.1:${port}` : `http://127.0.0.1:${port}`;
  const yarnUrl = `http://${YARN_USER}${password ? `:${password}` : ''}@127.0.0.1:${port}`;
  const standard = { http_proxy: url, https_proxy: url, all_proxy: '', no_proxy: OWN_SERVERS };
  return Object.entries({
    ...standard,
    ...Object.fromEntries(Object.entries(standard).map(([name, value]) => [name.toUpperCase(), value])),
    // A proxy in ~/.npmrc would win over the standard variables, and Yarn 2 and later do not read those.
    npm_config_proxy: url,
    npm_config_https_proxy: url,
    npm_config_noproxy: OWN_SERVERS,
    YARN_HTTP_PROXY: yarnUrl,
    YARN_HTTPS_PROXY: yarnUrl,
    ...FAIL_AT_ONCE,
  }).map(([name, value]) => `${name}=${value}`);
}
