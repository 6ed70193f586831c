// Tests that crashes, limits and large bodies cost other messages nothing.
import { deepEqual, equal, ok } from "node:assert/strict";
import { test } from "node:test";
import { charge, eventually, largeOutbox, open } from "./harness.mjs";

const timeout = 120_000;
const letters = (sql) => sql("SELECT idempotency_key, reason FROM qgen_dead_letters");
const batchWithExit = [charge(1, "slow"), charge(2, "slow"), charge(3, "exit"), charge(4, "slow"), charge(5, "slow")];

/** Delivers messages as Cloudflare does, but without its delays, until each is acked or out of deliveries. */
async function deliverUpTo({ redeliver }, queue, messages, deliveries) {
  let left = messages.map((m) => ({ ...m, attempts: 0 }));
  for (let i = 0; i < deliveries && left.length > 0; i++) {
    const results = await redeliver(queue, left);
    left = left.filter((_, n) => results[n] !== "ack");
  }
  return left;
}

for (const store of ["d1", "object"]) {
  test(`${store}: of a batch, only the message that exits the program is a dead letter`, { timeout }, async (t) => {
    const w = await open(t, store);
    const dead = await deliverUpTo(
      w,
      "payments",
      batchWithExit.map((body) => w.message(body)),
      6,
    );
    deepEqual(await deliverUpTo(w, "payments-dlq", dead, 4), []); // Cloudflare's default is 3 retries.
    deepEqual(await letters(w.sql), [["payments:3", "exhausted"]]);
    deepEqual(await w.sql("SELECT order_id FROM charges ORDER BY 1"), [[1], [2], [4], [5]]);
  });

  test(`${store}: without retries, Miniflare's dead letter queue saves the others`, { timeout }, async (t) => {
    const { mf, sql, count } = await open(t, store, {
      consumers: {
        once: { maxBatchSize: 5, maxRetries: 0, deadLetterQueue: "once-dlq" },
        "once-dlq": { maxBatchTimeout: 0, maxRetries: 3 }, // the fewest that `qgen check --wrangler` accepts
      },
    });
    const queue = await mf.getQueueProducer("QUEUE_ONCE");
    await queue.sendBatch(batchWithExit.map((body) => ({ body, contentType: "text" })));
    await eventually(t, async () => (await count("charges")) + (await count("qgen_dead_letters")) >= 5);
    deepEqual(await letters(sql), [["once:3", "exhausted"]]);
    deepEqual(await sql("SELECT order_id FROM charges ORDER BY 1"), [[1], [2], [4], [5]]);
  });

  test(`${store}: a relay of large bodies reads about a megabyte at a time`, { timeout }, async (t) => {
    const { worker, sql, count, control } = await open(t, store);
    await control({ holdSends: true });
    await sql(largeOutbox(30));
    equal((await worker.scheduled()).outcome, "ok");
    const { sent, largestReply } = await control();
    deepEqual([sent.map((m) => m.body), await count("qgen_messages")], [Array(30).fill(127_000), 0]);
    ok(largestReply >= 127_000 && largestReply < 1_300_000, `one reply had ${largestReply} bytes`);
  });
}

test("messages whose turn comes after the event are sent again for that time", { timeout }, async (t) => {
  const { deliver, count, control } = await open(t, "d1");
  const before = await control({ holdSends: true });
  deepEqual(
    await deliver(
      "hourly",
      Array.from({ length: 100 }, (_, i) => charge(i)),
    ),
    Array(100).fill("ack"),
  );
  const { sent, storeCalls } = await control();
  t.diagnostic(`${storeCalls - before.storeCalls} calls to D1`);
  deepEqual([await count("charges"), await count("qgen_dead_letters")], [1, 0]);
  deepEqual([sent.length, new Set(sent.map((m) => m.body)).size], [99, 99]);
  deepEqual(
    sent.filter((m) => m.binding !== "QUEUE_HOURLY" || m.delaySeconds < 3400),
    [],
  );
});

test("a message that waits for its turn after each failure still runs out of attempts", { timeout }, async (t) => {
  const { message, redeliver, sql, control } = await open(t, "d1");
  const failing = message(charge(1, "fail"));
  const results = [];
  for (const [queue, deliveries] of [
    ["hourly", 6],
    ["hourly-dlq", 3],
  ]) {
    failing.attempts = 0;
    for (let i = 0; i < deliveries; i++) {
      const [result] = await redeliver(queue, [failing]);
      results.push(result > 3400 ? "wait" : result);
      if (result > 3400) await sql("UPDATE qgen_turns SET last_turn = 0");
    }
  }
  deepEqual(results, [30, "wait", 60, "wait", 120, "wait", 240, "wait", "ack"]);
  deepEqual([await letters(sql), (await control()).sent], [[["hourly:1", "exhausted"]], []]);
});

test("without its queue's binding, a message whose turn comes later is retried then", { timeout }, async (t) => {
  const { deliver } = await open(t, "d1", { unbound: "hourly" });
  const results = await deliver("hourly", [charge(1), charge(2)]);
  deepEqual(results.map((result) => (result > 3400 ? "wait" : result)).sort(), ["ack", "wait"]);
});

test("a waiting message is sent again before the dead letter queue can delete it", { timeout }, async (t) => {
  const { deliver, message, redeliver, control } = await open(t, "d1");
  await control({ holdSends: true });
  await deliver("hourly", [charge(1)]);
  const fourth = message(charge(2), { attempts: 3 });
  const old = message(charge(3), { timestamp: new Date(Date.now() - 23 * 3_600_000) });
  deepEqual(await redeliver("hourly-dlq", [fourth, old]), ["ack", "ack"]);
  deepEqual((await control()).sent.map((m) => m.body).sort(), [charge(2), charge(3)]);
});

test("an outage at the commit costs no attempt", { timeout }, async (t) => {
  const { message, redeliver, count, control } = await open(t, "d1");
  const batch = [message(charge(1))];
  await control({ lostWrites: 1 });
  if ((await redeliver("once", batch))[0] !== "ack") deepEqual(await redeliver("once-dlq", batch), ["ack"]);
  deepEqual([await count("charges"), await count("qgen_dead_letters")], [1, 0]);
});

test("a batch of 10 that waits five minutes for a slot makes few calls", { timeout }, async (t) => {
  const { deliver, sql, count, control } = await open(t, "d1");
  await sql(`INSERT INTO qgen_slots VALUES ('', 'single', 0, 'another', ${Date.now() + 3_600_000})`);
  const before = (await control()).storeCalls;
  const delivered = deliver(
    "single",
    Array.from({ length: 10 }, (_, i) => charge(i)),
  );
  await eventually(t, async () => (await control()).storeCalls > before);
  let seconds = 0;
  await eventually(t, async () => {
    await control({ skipMs: 3000 });
    seconds += 3;
    return seconds >= 300;
  });
  const waiting = (await control()).storeCalls - before;
  await sql("UPDATE qgen_slots SET lease_until = 0");
  await control({ skipMs: 60_000 });
  deepEqual([await delivered, await count("charges")], [Array(10).fill("ack"), 10]);
  t.diagnostic(`${waiting} calls to D1 while waiting, and ${(await control()).storeCalls - before} in all`);
  ok(waiting < 40, `${waiting} calls`);
});
