// Tests of newest_wins, middleware and topics in a Worker, and of what it refuses: headers and order_by.
import { deepEqual, equal, match, notEqual } from "node:assert/strict";
import { test } from "node:test";
import { charge, eventually, open, start } from "./harness.mjs";

const timeout = 60_000;
const acks = (n) => Array(n).fill("ack");

let updates = 0;
/** Returns the body of a Product with a new key. */
const product = (id, version, act) => JSON.stringify({ update: ++updates, product: id, version, act });

/** Returns the versions of a product in the order in which they have committed. */
const committed = async ({ sql }, id) =>
  (await sql(`SELECT amount FROM charges WHERE order_id = ${id} ORDER BY rowid`)).flat();

/** Returns how many messages have reached each binding. */
async function sentTo({ control }) {
  const counts = {};
  for (const { binding } of (await control()).sent) counts[binding] = (counts[binding] ?? 0) + 1;
  return counts;
}

for (const store of ["d1", "object"]) {
  test(`${store}: newest_wins`, { timeout }, async (t) => {
    const w = await open(t, store);
    const deliver = async (body) => (await w.deliver("products", [body]))[0];

    await t.test("a lower version is stale, an equal one runs, and a failed one leaves no mark", async () => {
      const bodies = [product(1, 5), product(1, 4), product(1, 5), product(1, 9, "bad write"), product(1, 6)];
      const results = [];
      for (const body of bodies) results.push(await deliver(body));
      deepEqual(results, ["ack", "ack", "ack", 30, "ack"]);
      deepEqual([await committed(w, 1), await w.count("qgen_processed_messages")], [[5, 5, 6], 3]);
    });

    await t.test("a version that is overtaken while its handler runs is stale at the commit", async () => {
      await w.sql("CREATE TABLE gates (n INTEGER)");
      const older = deliver(product(2, 1, "wait"));
      await eventually(t, async () => (await w.count("gates")) === 1);
      equal(await deliver(product(2, 2)), "ack");
      await w.sql("DELETE FROM gates");
      deepEqual([await older, await committed(w, 2)], ["ack", [2]]);
      deepEqual([await w.count("qgen_processed_messages"), await w.count("qgen_dead_letters")], [4, 0]);
    });

    await t.test("of versions in several batches at once, none commits after a newer one", async () => {
      const batch = (i) => Array.from({ length: 8 }, (_, j) => product(3, ((i * 8 + j) * 7) % 24));
      const results = await Promise.all([0, 1, 2].map((i) => w.deliver("products", batch(i))));
      const versions = await committed(w, 3);
      deepEqual([results.flat(), versions, versions.at(-1)], [acks(24), versions.toSorted((a, b) => a - b), 23]);
    });
  });

  test(`${store}: topics`, { timeout }, async (t) => {
    const w = await open(t, store);
    await w.control({ holdSends: true });
    const publish = (publication) => w.call({ publish: { count: 1, ...publication } });
    let total = 0;
    /** Expects that n more messages have reached both subscribers, and that none is left in the outbox. */
    const wantSent = async (n) => {
      total += n;
      deepEqual([await sentTo(w), await w.count("qgen_messages")], [{ QUEUE_INVOICES: total, QUEUE_PARCELS: total }, 0]);
    };

    await t.test("a request's publish has reached each binding when it is answered", async () => {
      for (const through of ["bindings", "config", "tx"]) {
        equal(await publish({ through, count: 120 }), "<nil>", through);
        await wantSent(120);
      }
    });

    await t.test("a handler publishes if and only if it commits", async () => {
      const bodies = [charge(1, "publish", 120), charge(2, "publish and fail", 7)];
      deepEqual(await w.deliver("payments", bodies), ["ack", 30]);
      await wantSent(120);
    });

    await t.test("headers and order are refused", async () => {
      for (const through of ["bindings", "config", "tx"]) {
        match(await publish({ through, header: true }), /headers; put the value in the message/, through);
        match(await publish({ through, ordered: true }), /ledger has order_by, and Cloudflare/, through);
      }
      for (const [act, error] of [
        ["header", /headers; put the value in the message/],
        ["ordered", /ledger has order_by, and Cloudflare/],
      ]) {
        await w.deliver("once", [charge(1, act)]);
        match((await w.sql("DELETE FROM qgen_dead_letters RETURNING last_error"))[0][0], error);
      }
      await wantSent(0);
    });

    await t.test("if a binding fails, the outbox keeps its copy, and a bare publish names its queue", async () => {
      const sendError = "Queue is overloaded (10250)";
      await w.control({ sendError, sendsLeft: 1 });
      equal(await publish({ through: "config" }), "<nil>");
      equal(await w.count("qgen_messages"), 1);
      await w.control({ sendError: "" });
      await w.sql("UPDATE qgen_messages SET due_at = 1");
      await w.worker.scheduled();
      await wantSent(1);

      await w.control({ sendError, sendsLeft: 1 });
      match(await publish({ through: "bindings" }), /may not have reached parcels,/);
    });
  });
}

test("each subscriber has a published message's effect once", { timeout }, async (t) => {
  const consumers = { invoices: { maxBatchTimeout: 0 }, parcels: { maxBatchTimeout: 0 } };
  const w = await open(t, "d1", { consumers });
  for (const through of ["bindings", "config"]) equal(await w.call({ publish: { through, count: 1 } }), "<nil>");
  await eventually(t, async () => (await w.count("charges")) >= 2);
  deepEqual((await w.sql("SELECT idempotency_key FROM qgen_processed_messages ORDER BY 1")).flat(), [
    "invoices:1000",
    "parcels:1000",
  ]);
});

test("middleware cannot break the promise", { timeout }, async (t) => {
  const { deliver, sql } = await open(t, "d1", { bindings: { MIDDLEWARE: "yes" } });
  const bodies = [charge(1), charge(2), charge(3), charge(4, "panic"), charge(5)];
  const orders = async () => (await sql("DELETE FROM charges RETURNING order_id")).flat().sort();
  deepEqual([await deliver("payments", bodies), await orders()], [[30, 30, 30, 30, "ack"], [5]]);
  deepEqual(await deliver("emails", bodies), [30, ...acks(4)]);
  deepEqual(await orders(), [2, 3, 5]);
  deepEqual(await sql("SELECT idempotency_key, reason FROM qgen_dead_letters"), [["emails:4", "in_doubt"]]);
});

test("a Worker with an ordered consumer fails each event, and says why", { timeout }, async (t) => {
  let log = "";
  const mf = start(process.env.QGEN_WORKER, {
    bindings: { ORDERED: "yes" },
    handleRuntimeStdio(stdout, stderr) {
      for (const stream of [stdout, stderr]) stream.on("data", (text) => (log += text));
    },
  });
  t.after(() => mf.dispose());
  equal((await mf.dispatchFetch("http://worker/", { method: "POST", body: "SELECT 1" })).status, 500);
  await eventually(t, () => log.includes("the queue ledger has order_by, and Cloudflare Queues has no header"));

  const worker = await mf.getWorker();
  const result = await worker.queue("ledger", [{ id: "m", timestamp: new Date(), attempts: 1, body: charge(1) }]);
  deepEqual([result.explicitAcks, result.retryMessages.length], [[], 1]);
  notEqual((await worker.scheduled()).outcome, "ok");
});
