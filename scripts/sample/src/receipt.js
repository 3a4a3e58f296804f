import { cartTotal } from './cart.js';

const dollars = (cents) => `$${(cents / 100).toFixed(2)}`;

export function receipt(items, discountPercent) {
  const lines = items.map((item) => `${item.quantity} x ${item.name}: ${dollars(item.cents * item.quantity)}`);
  return [...lines, `Total: ${dollars(cartTotal(items, discountPercent))}`].join('\n');
}
