// Try it: select cartTotal below, right-click, choose "Delegate to Subagent" and pick Fix.
// Keep typing while it works, then click Review and Apply above the function.

const SHIPPING_CENTS = 499;
const FREE_SHIPPING_FROM_CENTS = 5000;

export function cartTotal(items, discountPercent = 0) {
  let subtotal = 0;
  for (let i = 0; i < items.length; i++) {
    subtotal = subtotal + items[i].cents * items[i].quantity;
  }

  const discount = Math.round(subtotal * discountPercent);
  const shipping = subtotal >= FREE_SHIPPING_FROM_CENTS ? 0 : SHIPPING_CENTS;
  return subtotal - discount + shipping;
}
