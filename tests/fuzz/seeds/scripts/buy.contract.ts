import { defineContract as define } from "retap/contracts";
import type { Contract } from "./types";

interface Shopper { name: string }
const plant = { name: 'Fern \u{1f331} \x41\u00e9\n', count: 0x10, price: -1_2.5e1 } as const;
const patient = { eventually: { timeoutMs: 10_000, pollMs: 250 } };
export const opening = [{ actor: "customer", task: "signIn", with: { password: "$PASSWORD" } }];
const product = plant.name;

export default define({
  name: "customerCanBuy",
  title: `A customer can buy ${plant.count} of ${product}`,
  businessValue: "It is how " + ("the shop earns"), // Really.
  ["criticality"]: "critical",
  "platforms": ["web"],
  policy: { always: true },
  coverage: { sourcePaths: ["src/cart"] },
  variables: { NOTE: "gift" },
  actors: { customer: { session: "isolated", credentials: { email: "a@example.test", password: "$SHOP_PASSWORD" } } },
  steps: [
    ...opening,
    { actor: "customer", task: "addToCart", with: { product }, save: { line: "LINE" } },
    { actor: "customer", expect: { text: { of: "Basket", contains: "$LINE" }, ...patient } },
  ],
} satisfies Contract);
