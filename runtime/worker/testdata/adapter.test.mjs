// Tests of what the Worker does with its bindings: sends, hand-backs, errors, old tables and old loaders.
import { deepEqual, equal } from "node:assert/strict";
import { test } from "node:test";
import { charge, eventually, largeOutbox, open, read } from "./harness.mjs";

const timeout = 60_000;

test("a send without a delay passes none", { timeout }, async (t) => {
  const { call, control } = await open(t, "d1");
  deepEqual([await call({ send: "payments" }), await call({ send: "payments", delayMs: 1 })], ["ok", "ok"]);
  deepEqual(
    (await control()).sent.map((m) => m.delaySeconds),
    [undefined, 1],
  );
});

test("errors are marked with their kind", { timeout }, async (t) => {
  const { call, control, sql } = await open(t, "d1", { bindings: { QUEUE_TEXT: "no queue", QUEUE_OBJECT: {} } });
  const marked = async (what, kind) => equal(await call(what), `error ${kind}`.trim(), JSON.stringify(what));
  for (const send of ["missing", "text", "object"]) await marked({ send }, "misconfigured");
  for (const binding of ["MISSING", "STORE", "QUEUE_PAYMENTS"]) await marked({ open: binding }, "misconfigured");
  for (const method of ["send", "check"]) {
    equal(await call({ [method]: "payments", size: 127_900 }), "ok");
    await marked({ [method]: "payments", size: 127_901 }, "rejected");
  }
  for (const [sendError, kind] of [
    ["Queue sendBatch failed: Payload Too Large", "rejected"],
    ["Message size out of bounds (10204)", "rejected"],
    ["Queue does not exist: 10104", "misconfigured"],
    ["Queue is overloaded (10250)", "unavailable"],
    ["Network connection lost.", "unavailable"],
  ]) {
    await control({ sendError });
    await marked({ send: "payments" }, kind);
  }

  await marked({ sql: "SELECT * FROM nowhere" }, ""); // A handler's own mistake costs it an attempt.
  await sql("CREATE TRIGGER refuse BEFORE INSERT ON charges BEGIN SELECT RAISE(ABORT, 'the van is overloaded'); END");
  await marked({ sql: "INSERT INTO charges VALUES (1, 1, '')" }, "");
  await marked({ sql: "SELECT * FROM qgen_nowhere" }, "misconfigured");
  await marked({ sql: "SELECT zeroblob(2000000000)" }, "rejected");
  for (const storeError of ["D1_ERROR: Network connection lost.", "D1_ERROR: D1 DB is overloaded."]) {
    await control({ storeError });
    await marked({ sql: "SELECT 1" }, "unavailable");
  }
});

/** Delivers messages while the store is down, and ends the event's time once Go is waiting for it. */
async function deliverUntilTimeout(t, { control, redeliver }, queue, messages) {
  const { storeCalls } = await control({ storeError: "Network connection lost." });
  const delivered = redeliver(queue, messages);
  await eventually(t, async () => (await control()).storeCalls > storeCalls);
  await control({ skipMs: 14 * 60_000 });
  return delivered;
}

test("a hand-back at the event's end is sent again, and acked once that is confirmed", { timeout }, async (t) => {
  const w = await open(t, "d1");
  await w.control({ holdSends: true });
  const bodies = [charge("9007199254740993"), charge(2)];
  deepEqual(
    await deliverUntilTimeout(
      t,
      w,
      "once",
      bodies.map((body) => w.message(body)),
    ),
    ["ack", "ack"],
  );
  const sent = (await w.control()).sent.sort((a, b) => b.body.localeCompare(a.body));
  deepEqual(
    sent,
    bodies.map((body) => ({ binding: "QUEUE_ONCE", body, contentType: "text", delaySeconds: 0 })),
  );

  // One call takes two large bodies, and the second call fails.
  await w.control({ sendError: "Queue is overloaded (10250)", sendsLeft: 1 });
  const large = [1, 2, 3].map((order) => w.message(charge(order) + " ".repeat(100_000)));
  deepEqual((await deliverUntilTimeout(t, w, "once", large)).sort(), [0, "ack", "ack"]);
});

test("a hand-back is retried if its key is its id, or its queue has no binding", { timeout }, async (t) => {
  const w = await open(t, "d1");
  deepEqual(await deliverUntilTimeout(t, w, "ticks", [w.message("{}")]), [0]);
  deepEqual(await deliverUntilTimeout(t, w, "single", [w.message(charge(1))]), [0]);
  deepEqual((await w.control()).sent, []);
});

/** These statements create the first release's tables, with claims, an outbox row and a dead letter. */
const version1 = [
  ...read("../../../examples/worker/migrations/0000_qgen.sql").split(";\n").filter(Boolean),
  "INSERT INTO qgen_processed_messages VALUES ('', 'emails:1', 'emails', 'done', '', 0, '', 'old', 1)",
  "INSERT INTO qgen_processed_messages VALUES ('', 'emails:3', 'emails', 'running', 'gone', 1, '', 'dead', 1)",
  `INSERT INTO qgen_messages (id, lane, queue, retention_seconds, sent_at, due_at, body)
    VALUES ('waiting', 'outbox:', 'emails', 345600, 1, 1, CAST('${charge(2)}' AS BLOB))`,
  `INSERT INTO qgen_dead_letters VALUES ('letter', 'open', '', 'emails', 'dead', 'emails:3', 1, 'in_doubt',
    ${Date.now()}, 1, NULL, NULL, NULL, 'outbox:', 345600, 1, 1, 'old failure', CAST('${charge(3)}' AS BLOB))`,
];

for (const store of ["d1", "object"]) {
  test(`${store}: tables of version 1 open with all their rows`, { timeout }, async (t) => {
    const { mf, worker, sql, count, deliver } = await open(t, store, { before: version1 });
    deepEqual(await sql("SELECT version, oldest_version FROM qgen_migrations"), [
      [1, 1],
      [2, 1],
    ]);
    deepEqual(await Promise.all(["qgen_attempts", "qgen_messages", "qgen_dead_letters"].map(count)), [0, 1, 1]);
    deepEqual(await deliver("emails", [charge(1)]), ["ack"]);
    await worker.scheduled();
    const redriven = await mf.dispatchFetch("http://worker/", { method: "PATCH", body: "redrive" });
    deepEqual(await redriven.json(), { Closed: 1, Skipped: 0 });
    await eventually(t, async () => (await count("charges")) >= 2);
    deepEqual(await sql("SELECT order_id FROM charges ORDER BY 1"), [[2], [3]]);
  });

  for (const [which, loader] of [["today's"], ["the first release's", read("released-loader.mjs")]]) {
    test(`${store}: ${which} loader carries blobs, sends and settlements`, { timeout }, async (t) => {
      const { worker, sql, count, control, deliver } = await open(t, store, { loader });
      const everyByte = Uint8Array.from({ length: 256 }, (_, i) => i);
      const bodies = [everyByte.buffer, "", charge(1, "fail"), charge(2)];
      deepEqual(await deliver("payments", bodies), ["ack", "ack", 30, "ack"]);
      deepEqual(await sql("SELECT body, NULL, x'01' FROM alerts ORDER BY length(body)"), [
        ["", null, "AQ=="],
        [Buffer.from(everyByte).toString("base64"), null, "AQ=="],
      ]);

      await control({ holdSends: true });
      await sql(largeOutbox(2));
      await worker.scheduled();
      deepEqual([(await control()).sent.map((m) => m.body), await count("qgen_messages")], [[127_000, 127_000], 0]);
    });
  }
}
