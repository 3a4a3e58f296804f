export const CART = 'src/cart.js';

export interface Preset {
  /** How the task begins. */
  task: RegExp;
  /** `marker` is in the file at `path` once the change is made, and not before. Changes can be made in any order. */
  change?: { plan: string; path: string; marker: string; runTests?: true } & (
    { oldText: string; newText: string } | { content: string }
  );
  answer: string;
}

const SIGNATURE = 'export function cartTotal(items, discountPercent = 0) {';

export const PRESETS: Preset[] = [
  {
    task: /^(find and )?fix\b/i,
    change: {
      plan: '`discountPercent` is a percentage, but it is used as a fraction: 10% off takes away ten times the subtotal.',
      path: CART,
      marker: '/ 100',
      oldText: 'Math.round(subtotal * discountPercent)',
      newText: 'Math.round((subtotal * discountPercent) / 100)',
      runTests: true,
    },
    answer: 'The discount in `cartTotal` is now divided by 100, so 10% off $60.00 comes to $54.00.',
  },
  {
    task: /^((write|add) (\w+ )?tests?|test)\b/i,
    change: {
      plan: 'Nothing covers the free-shipping threshold or a cart of several items, so I will add both.',
      path: 'test/shipping.test.js',
      marker: 'ships free from $50.00',
      content: `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cartTotal } from '../src/cart.js';

test('charges shipping one cent below $50.00', () => {
  assert.equal(cartTotal([{ cents: 4999, quantity: 1 }]), 5498);
});

test('ships free from $50.00, counting every item', () => {
  assert.equal(cartTotal([{ cents: 1500, quantity: 2 }, { cents: 2000, quantity: 1 }]), 5000);
});
`,
      runTests: true,
    },
    answer: '`test/shipping.test.js` has two new tests, one on each side of the free-shipping threshold.',
  },
  {
    task: /^refactor\b/i,
    change: {
      plan: 'The indexed loop only adds up the items, which `reduce` says in one line.',
      path: CART,
      marker: 'items.reduce(',
      oldText: `let subtotal = 0;
  for (let i = 0; i < items.length; i++) {
    subtotal = subtotal + items[i].cents * items[i].quantity;
  }`,
      newText: 'const subtotal = items.reduce((sum, { cents, quantity }) => sum + cents * quantity, 0);',
    },
    answer: 'The loop in `cartTotal` is now a `reduce`, and `subtotal` is a constant. The behaviour is the same.',
  },
  {
    task: /^(document|(write|add) doc)/i,
    change: {
      plan: 'The units are not obvious from the signature, so the comment should give them.',
      path: CART,
      marker: '@param',
      oldText: `FROM_CENTS = 5000;

${SIGNATURE}`,
      newText: `FROM_CENTS = 5000;

/**
 * What the customer pays, in cents. Shipping is free from $50.00, counted before the discount.
 * @param {{ cents: number, quantity: number }[]} items
 * @param {number} [discountPercent] From 0 to 100.
 * @returns {number}
 */
${SIGNATURE}`,
    },
    answer: '`cartTotal` now has a JSDoc comment with its units and the shipping rule.',
  },
  {
    task: /^explain\b/i,
    answer: `\`cartTotal\` works out what the customer pays, in cents:

1. **Subtotal**: each item's price times its quantity.
2. **Discount**: a share of the subtotal, rounded to a whole cent. \`discountPercent\` must be divided by 100 for that to be right.
3. **Shipping**: $4.99, or free once the subtotal reaches $50.00.`,
  },
];
