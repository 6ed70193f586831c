// Tests the Worker in examples/worker.
import { deepEqual, equal } from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually, start } from "./harness.mjs";

test("a signed webhook becomes one order and one call", { timeout: 60_000 }, async (t) => {
  const keys = [];
  let running = 0;
  let mostAtOnce = 0;
  const mf = start(process.env.QGEN_WORKER, {
    bindings: { WEBHOOK_SECRET: "secret", WAREHOUSE_URL: "http://warehouse.invalid/picks" },
    queueProducers: { QUEUE_ORDER_EVENTS: "order-events", QUEUE_PICKS: "picks" },
    queueConsumers: { "order-events": { maxBatchTimeout: 0 }, picks: { maxBatchTimeout: 0 } },
    async outboundService(request) {
      running++;
      mostAtOnce = Math.max(mostAtOnce, running);
      await request.text();
      keys.push(request.headers.get("idempotency-key"));
      running--;
      return new Response("ok");
    },
  });
  t.after(() => mf.dispose());
  const db = await mf.getD1Database("DB");
  await db.exec(readFileSync(new URL("../../../examples/worker/migrations/0001_orders.sql", import.meta.url), "utf8"));
  const post = async (id, secret = "secret") => {
    const body = `{"id": ${id}, "total_price": "19.90", "note": "é"}`;
    const signature = createHmac("sha256", secret).update(body).digest("base64");
    const headers = { "X-Shopify-Topic": "orders/create", "X-Shopify-Hmac-Sha256": signature };
    return (await mf.dispatchFetch("http://worker/", { method: "POST", headers, body })).status;
  };

  equal(await post(1, "wrong"), 401);
  const ids = ["2", "3", "820982911946154508"];
  deepEqual(await Promise.all([...ids, ...ids, ...ids].map((id) => post(id))), Array(9).fill(202));
  await eventually(t, () => keys.length === 3);
  deepEqual(
    keys.sort(),
    ids.map((id) => `picks:${id}`),
  );
  equal(mostAtOnce, 1);
  deepEqual((await db.prepare("SELECT CAST(id AS TEXT) FROM orders ORDER BY id").raw()).flat(), ids);
});
