// Runs beside Subagents in the extension host, and lets a script outside call its API and measure the host.
const fs = require('node:fs');
const { createServer } = require('node:http');
const { Session } = require('node:inspector/promises');
const path = require('node:path');
const { monitorEventLoopDelay } = require('node:perf_hooks');
const { json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { setFlagsFromString } = require('node:v8');
const { runInNewContext } = require('node:vm');
const vscode = require('vscode');

const now = () => Number(process.hrtime.bigint()) / 1e6;
const subagents = () => vscode.extensions.getExtension('subagents.subagents');
let activation;
let stores;
let watch;
let profiler;

async function timed(work) {
  const at = now();
  const result = await work();
  return { at, ms: now() - at, result };
}

/** The least that a start needs, with none of Subagents' code: commands, settings, and each child's state checked against its log. */
function bareStart() {
  const { commands } = subagents().packageJSON.contributes;
  for (const { command } of commands) vscode.commands.registerCommand(`probe.${command}`, () => undefined);
  vscode.workspace.getConfiguration(undefined, vscode.workspace.workspaceFolders[0]).inspect('subagents');
  const [name] = fs.readdirSync(stores);
  const { children } = JSON.parse(fs.readFileSync(path.join(stores, name, 'index.json'), 'utf8'));
  const current = Object.keys(children).filter((key) => fs.statSync(`${stores}/${name}/children/${key}.jsonl`).size === children[key].size);
  return { list: () => current.map((key) => children[key]) };
}

/** The editor activates Subagents only after this extension, so it can be done here, in a quiet host. */
async function measureActivation({ profile, bare }) {
  await sleep(3000);
  for (let tries = 0, busy = true; busy && tries < 6; tries++) {
    const start = performance.eventLoopUtilization();
    await sleep(700);
    busy = performance.eventLoopUtilization(start).active > 5;
  }
  let transcriptsRead = 0;
  const { readFileSync } = fs;
  fs.readFileSync = (file, ...rest) => {
    if (String(file).endsWith('.jsonl')) transcriptsRead++;
    return readFileSync(file, ...rest);
  };
  const timers = [];
  const { setTimeout: plain } = globalThis;
  globalThis.setTimeout = (...args) => {
    const timer = plain(...args);
    timers.push({ timer, origin: new Error() });
    return timer;
  };
  const wasActive = subagents().isActive;
  if (profile) await calls.startProfile();
  const before = performance.eventLoopUtilization();
  const api = bare ? bareStart() : await subagents().activate();
  const readyMs = performance.eventLoopUtilization(before).active;
  // Deferred work counts too, less what the host spends by itself in the same time.
  const busyFor = async (ms) => {
    const start = performance.eventLoopUtilization();
    await sleep(ms);
    return performance.eventLoopUtilization(start).active;
  };
  const busyMs = readyMs + Math.max((await busyFor(600)) - (await busyFor(3000)) / 5, 0);
  if (profile) await calls.stopProfile(profile);
  const beforeList = performance.eventLoopUtilization();
  const children = (await api.list()).length;
  const listMs = performance.eventLoopUtilization(beforeList).active;
  globalThis.setTimeout = plain;
  fs.readFileSync = readFileSync;
  const idleTimers = timers.filter(({ timer, origin }) => !timer._destroyed && origin.stack.includes(subagents().extensionPath)).length;
  return { busyMs, listMs, children, transcriptsRead, idleTimers, wasActive };
}

const calls = {
  api: async (name, request) => {
    const api = await subagents().activate();
    return timed(() => api[name](request));
  },
  command: (id, ...args) => timed(async () => void (await vscode.commands.executeCommand(id, ...args))),
  /** Opens the picker on whole lines of a file. They count from 1. */
  async delegate(file, [first, last]) {
    const uri = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, file);
    await vscode.window.showTextDocument(uri, { selection: new vscode.Range(first - 1, 0, last, 0) });
    void vscode.commands.executeCommand('subagents.delegateSelection');
  },
  async transcript(childSessionKey) {
    await vscode.commands.executeCommand('subagents.exportTranscript', childSessionKey);
    const text = vscode.window.activeTextEditor.document.getText();
    await vscode.commands.executeCommand('workbench.action.revertAndCloseActiveEditor');
    return text;
  },
  configure: (name, value) => vscode.workspace.getConfiguration().update(name, value, vscode.ConfigurationTarget.Global),
  activation: () => activation,
  about: () => ({ pid: process.pid, editor: vscode.version, node: process.version }),
  memory() {
    setFlagsFromString('--expose-gc');
    runInNewContext('gc')();
    return { ...process.memoryUsage(), resources: process.getActiveResourcesInfo() };
  },
  startWatching() {
    const delay = monitorEventLoopDelay({ resolution: 1 });
    const rss = process.memoryUsage.rss();
    watch = { delay, rss, peak: rss, sampler: setInterval(() => (watch.peak = Math.max(watch.peak, process.memoryUsage.rss())), 20) };
    delay.enable();
  },
  stopWatching() {
    const { delay, rss, peak, sampler } = watch;
    clearInterval(sampler);
    delay.disable();
    return { p99Ms: delay.percentile(99) / 1e6, longestMs: delay.max / 1e6, addedMb: (Math.max(peak, process.memoryUsage.rss()) - rss) / 2 ** 20 };
  },
  async startProfile() {
    (profiler = new Session()).connect();
    await profiler.post('Profiler.enable');
    await profiler.post('Profiler.setSamplingInterval', { interval: 200 });
    await profiler.post('Profiler.start');
  },
  async stopProfile(file) {
    fs.writeFileSync(file, JSON.stringify((await profiler.post('Profiler.stop')).profile));
    profiler.disconnect();
  },
};

exports.activate = async ({ globalStorageUri }) => {
  const address = process.env.SUBAGENTS_PROBE;
  stores = path.join(globalStorageUri.fsPath, '..', subagents().id, 'folders');
  if (fs.existsSync(`${address}.activation`)) activation = await measureActivation(JSON.parse(fs.readFileSync(`${address}.activation`, 'utf8')));
  const server = createServer(async (request, response) => {
    const [name, ...args] = await json(request);
    const reply = await (async () => ({ value: await calls[name](...args) }))().catch((error) => ({ error: error.message }));
    response.end(JSON.stringify(reply));
  }).listen(0, '127.0.0.1', () => fs.writeFileSync(address, `${process.pid} ${server.address().port}`));
};
