// Tests of long delays and of cancelling in a Worker.
import { deepEqual, equal, match } from "node:assert/strict";
import { test } from "node:test";
import { open } from "./harness.mjs";

for (const store of ["d1", "object"]) {
  test(`${store}: delays and cancelling`, { timeout: 60_000 }, async (t) => {
    const w = await open(t, store);
    const remind = (Remind) => w.call({ Remind });
    const cancel = (Order, Through) => remind({ Cancellable: true, Order, Through });
    const stored = async () => [await w.count("qgen_messages"), await w.count("qgen_cancellable")];

    await t.test("a Config keeps what Cloudflare might delete, and the bindings keep their limit", async () => {
      equal(await remind({ Count: 1, Hours: 12 }), "false");
      deepEqual(await stored(), [0, 0]);
      equal(await remind({ Count: 1, Hours: 13 }), "false");
      deepEqual(await stored(), [1, 0]);
      match(await remind({ Count: 1, Hours: 25, Through: "bindings" }), /through a runtime.Config that has a Store/);
      await w.sql("DELETE FROM qgen_messages");
    });

    await t.test("a batch can be cancelled by key, but not in a transaction", async () => {
      equal(await remind({ Cancellable: true, Count: 20, Hours: 8784 }), "false");
      equal(await remind({ Cancellable: true, Count: 20, Hours: 1, Through: "tx" }), "false");
      deepEqual([await cancel(19), await cancel(19), await stored()], ["true", "false", [38, 38]]);
      match(await cancel(0, "tx"), /cancel through the runtime.Config, outside the transaction/);
      match(await cancel(0, "bindings"), /a broker cannot take a message back/);
    });

    await t.test("the schedule relays what is due, and keeps the claims that it may need", async () => {
      await w.sql(`INSERT INTO qgen_processed_messages VALUES ('', 'old', 'payments', 'done', '', 0, '', '', 1),
        ('', 'needed', 'payments', 'done', '', 0, '', '', 10000000000)`);
      await w.sql("UPDATE qgen_messages SET queue = 'payments', sent_at = 10000000000, due_at = 10000000001");
      await w.worker.scheduled();
      deepEqual([await stored(), await cancel(0)], [[0, 0], "false"]);
      deepEqual(await w.sql("SELECT idempotency_key FROM qgen_processed_messages WHERE queue = 'payments'"), [["needed"]]);
    });
  });
}
