import { expect, test } from 'vitest';
import { FailureReader } from '../../../../src/sessions/checks/failures.ts';

function failuresIn(...lines: string[]) {
  const reader = new FailureReader();
  reader.write(lines.join('\n'));
  reader.finish();
  return [...reader.failures];
}

test("Mocha's failures in one suite have names of their own", () => {
  const progress = ['  cart', '    1) adds up', '    when empty', '      2) is free', '', '  3 passing (9ms)', '  3 failing', ''];
  const summary = [
    ...['  1) cart', '       adds up:', '     Error: expected:', '      at Context.<anonymous> (test/cart.js:5:10)', ''],
    ...['  2) cart', '       when empty', '         is free:', '     Error: no', ''],
    ...['  3) has no suite:', '     Error: no'],
  ];
  expect(failuresIn(...progress, ...summary)).toEqual(['cart adds up', 'cart when empty is free', 'has no suite']);
});

test.each(['packages/a test:unit: ', '@shop/a:test: ', '[@shop/a]: '])("a monorepo's prefix %s stays in the name", (prefix) => {
  const lines = [' FAIL  cart.test.ts > adds up', '  1 failing', '  1) cart', '       is free:'];
  const mixed = lines.flatMap((line) => [prefix + line, 'packages/b test:   all is well:']);
  expect(failuresIn(...mixed)).toEqual([`${prefix}cart.test.ts > adds up`, `${prefix}cart is free`]);
});
