export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const rounded = (value: number) => String(Number(value.toPrecision(value < 10 ? 2 : 3)));

/** "median (lowest–highest)". */
export const spread = (values: number[]) =>
  `${rounded(median(values))} (${rounded(Math.min(...values))}–${rounded(Math.max(...values))})`;

export async function repeat<T>(times: number, work: (index: number) => Promise<T>) {
  const results: T[] = [];
  for (let index = 0; index < times; index++) results.push(await work(index));
  return results;
}

export function table(head: string[], rows: unknown[][]) {
  console.log(`\n${[head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}
