import { setTimeout } from 'node:timers/promises';
import { watchInstallation } from '../../link/installation.ts';
import { launch, stage } from '../../link/launch.ts';
import type { FolderSetup, Setup } from '../../link/setup.ts';
import { editorProvider } from '../../models/providers/settings.ts';
import { toBase64 } from '../../protocol/results.ts';
import type { App } from '../app.ts';
import type { EditorHost } from '../host/host.ts';
import { mayReceiveAlready, readKey } from '../providers/keys.ts';
import { editorSetup } from './editorSetup.ts';

/** A closing window answers no request any more, so whatever has not come by then never will. */
const PATIENCE_MS = 300;

/** Gives this window's runs to a background process when the window closes. */
export class HandOver {
  private program?: Promise<string>;
  private editorModels: NonNullable<Setup['handedOver']>['editorModels'] = [];
  private readonly isUninstalled: () => boolean;
  private readonly leads = new Set<string>();

  constructor(
    private readonly app: App,
    private readonly host: EditorHost,
    private readonly dist: string,
  ) {
    this.isUninstalled = watchInstallation(app.context.extensionPath);
    app.onUpdate(() => this.prepare());
    this.prepare();
  }

  /** Whether the runs are to be paused for a background process, rather than interrupted. */
  get isWanted(): boolean {
    const { keepRunning, enabled } = this.app.settings();
    return keepRunning && enabled && !this.isUninstalled();
  }

  /** `working` are the folders that have runs. If this fails, the paused runs go on in the next window. */
  async start(working: string[]): Promise<void> {
    const { app, host } = this;
    const { context } = app;
    const keys = Object.entries(app.settings().providers).map(async ([name, { baseUrl }]) => {
      const key = await soon(readKey(context, name));
      return [name, { key, heldBack: !mayReceiveAlready(context, name, baseUrl) }] as const;
    });
    const setup = editorSetup(context, host, [...new Set([...host.folders(), ...working])]);
    const folders = setup.folders.map(async (folder) => ({ ...folder, unsaved: await this.unsavedIn(folder.path) }));
    await launch(await (this.program ?? stage(this.dist)), {
      ...setup.editor,
      folders: await Promise.all(folders),
      handedOver: { keys: Object.fromEntries(await Promise.all(keys)), editorModels: this.editorModels },
    });
  }

  /** Gets what only a living window can give, and copies the program before an update can remove it. */
  private prepare(): void {
    const { children, context, models, settings } = this.app;
    const active = children.all().filter((child) => child.active);
    if (active.length === 0 || !settings().keepRunning) return;
    this.program ??= stage(this.dist);
    this.program.catch(() => (this.program = undefined));
    for (const name of Object.keys(settings().providers)) readKey(context, name).catch(() => undefined);
    const newLeads = active.filter(({ key, role }) => role === 'lead' && !this.leads.has(key));
    for (const { key } of newLeads) this.leads.add(key);
    if (newLeads.length > 0) void models.list(editorProvider).then(({ models }) => (this.editorModels = models));
  }

  private async unsavedIn(folder: string): Promise<FolderSetup['unsaved']> {
    const frozen = this.host.buffers.unsaved(folder).map(async (buffer) => {
      const bytes = await soon(buffer.bytes());
      return bytes ? [{ path: buffer.path, version: buffer.version, untitled: buffer.untitled, bytes: toBase64(bytes) }] : [];
    });
    return (await Promise.all(frozen)).flat();
  }
}

function soon<T>(value: Promise<T>): Promise<T | undefined> {
  return Promise.race([value.catch(() => undefined), setTimeout(PATIENCE_MS, undefined)]);
}
