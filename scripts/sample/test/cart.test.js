import assert from 'node:assert/strict';
import { test } from 'node:test';
import { cartTotal } from '../src/cart.js';
import { receipt } from '../src/receipt.js';

test('adds shipping to a small order', () => {
  assert.equal(cartTotal([{ name: 'Tea', cents: 450, quantity: 2 }]), 1399);
});

test('takes a percentage off', () => {
  assert.equal(cartTotal([{ name: 'Kettle', cents: 6000, quantity: 1 }], 10), 5400);
});

test('prints a receipt', () => {
  assert.equal(receipt([{ name: 'Tea', cents: 450, quantity: 2 }]), '2 x Tea: $9.00\nTotal: $13.99');
});
