import * as vscode from 'vscode';
import type { ModelInfo } from '../../models/providers/listing.ts';
import type { Listing } from '../../models/providers/names.ts';
import { editorProvider } from '../../models/providers/settings.ts';
import { plain } from '../ui/text.ts';

export type Action =
  { type: 'model'; info: ModelInfo } | { type: 'typed' } | { type: 'add' } | { type: 'fix'; provider: string; needsKey: boolean };

export interface Item extends vscode.QuickPickItem {
  action?: Action;
}

export const addItem: Item = { label: '$(add) Add Provider…', alwaysShow: true, action: { type: 'add' } };

export const typedItem = (problem?: string): Item => ({
  label: `$(${problem ? 'error' : 'edit'}) Use the name as typed`,
  detail: problem && plain(problem),
  alwaysShow: true,
  action: { type: 'typed' },
});

const separator = (label: string): Item => ({ label: plain(label), kind: vscode.QuickPickItemKind.Separator });
const dollars = (amount: number): string => `$${Number(amount.toPrecision(3))}`;

function modelItem(info: ModelInfo, current?: string): Item {
  const { model, label, contextWindow, price, shutdownDate } = info;
  const facts = [
    model === current && 'current',
    label,
    contextWindow && `${contextWindow.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 })} context`,
    price && `${dollars(price.input)} in, ${dollars(price.output)} out per 1M tokens`,
    shutdownDate && `retires ${shutdownDate}`,
  ];
  return { label: plain(model), description: plain(facts.filter(Boolean).join(' · ')), action: { type: 'model', info } };
}

function problemItems({ provider, problem }: Listing): Item[] {
  if (!problem) return [];
  const needsKey = provider !== editorProvider && (problem.reason === 'missing_key' || problem.reason === 'auth');
  const label = needsKey ? `$(key) Set the API key for ${plain(provider)}…` : `$(refresh) Try ${plain(provider)} again`;
  return [
    {
      label,
      detail: problem.reason === 'missing_key' ? undefined : plain(problem.text),
      action: { type: 'fix', provider, needsKey },
    },
  ];
}

/** The models in `first` come first, in that order. Each provider's other models follow. */
export function modelItems(first: ModelInfo[], listings: Listing[], current?: string): Item[] {
  const listed = new Map(listings.flatMap(({ models }) => models.map((info) => [info.model, info])));
  const leading = new Set(first.map(({ model }) => model));
  const group = (label: string, items: Item[]): Item[] => (items.length > 0 ? [separator(label), ...items] : []);
  return [
    ...group(
      'recent',
      first.map((info) => modelItem(listed.get(info.model) ?? info, current)),
    ),
    ...listings.flatMap((listing) => {
      const rest = listing.models.filter(({ model }) => !leading.has(model)).sort((a, b) => a.model.localeCompare(b.model));
      return group(listing.provider, [...rest.map((info) => modelItem(info, current)), ...problemItems(listing)]);
    }),
  ];
}
