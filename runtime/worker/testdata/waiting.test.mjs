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

for (const store of ["d1", "object"]) {
  test(`${store}: snoozes and pauses lose no message, and spend no attempt`, { timeout }, async (t) => {
    const { worker, sql, count, control, message, deliver, redeliver } = await open(t, store);
    await control({ holdSends: true });
    await sql("CREATE TABLE provider AS SELECT 'ok' AS answer");
    const answer = (text) => sql(`UPDATE provider SET answer = '${text}'`);
    const call = (order) => charge(order, "call");
    const inbox = (queue) => sql(`SELECT id, attempts FROM qgen_messages WHERE lane = 'inbox::${queue}' ORDER BY id`);
    const sentTo = async (binding) => (await control()).sent.filter((m) => m.binding === binding);
    const hasRun = (order) => count(`charges WHERE order_id = ${order}`);
    /** Makes each message of the inboxes due, and fires the cron trigger. */
    const runInboxes = async () => {
      await sql("UPDATE qgen_messages SET due_at = unixepoch() * 1000");
      equal((await worker.scheduled()).outcome, "ok");
    };
    const pause = (queue) =>
      sql(`INSERT INTO qgen_pauses VALUES ('', '${queue}', 'operator', 1, 0, 0, '', '', 'version')`);
    const endPauses = () => sql("UPDATE qgen_pauses SET ends_at = 2");

    await t.test("a snoozed message runs from the schedule, which relays what it sends", async () => {
      await answer("snooze");
      const snoozed = message(call(1));
      deepEqual(await redeliver("once", [snoozed]), ["ack"]);
      await runInboxes();
      await answer("ok");
      equal((await worker.scheduled()).outcome, "ok"); // It is not due.
      deepEqual(await inbox("once"), [[snoozed.id, 0]]);
      await runInboxes();
      deepEqual([await hasRun(1), await count("qgen_messages"), (await sentTo("QUEUE_EMAILS")).length], [1, 0, 1]);
    });

    await t.test("without a cron trigger, a later batch runs what is overdue", async () => {
      await answer("snooze");
      await deliver("once", [call(2)]);
      await answer("ok");
      await sql("UPDATE qgen_messages SET due_at = 1");
      await deliver("once", [charge(3)]);
      deepEqual([await hasRun(2), await count("qgen_messages")], [1, 0]);
    });

    await t.test("a throttle puts off the queue's other messages", async () => {
      await answer("throttle");
      deepEqual([await deliver("once", [call(4)]), await deliver("once", [charge(5)])], [["ack"], ["ack"]]);
      const [copy] = await sentTo("QUEUE_ONCE");
      ok(copy.body === charge(5) && copy.delaySeconds > 3400, JSON.stringify(copy));
      await answer("ok");
      await runInboxes();
      deepEqual([await hasRun(4), await hasRun(5)], [0, 0]);
      await endPauses();
      await runInboxes();
      equal(await hasRun(4), 1);
    });

    await t.test("a pause moves to the inbox each message that a copy cannot stand for", async () => {
      const failed = message(charge(6, "fail"));
      deepEqual(await redeliver("payments", [failed]), [30]);
      await pause("payments");
      await pause("ticks");
      const [fresh, dead, tick] = [message(charge(7)), message(charge(8), { attempts: 99 }), message("{}")];
      deepEqual(await redeliver("payments", [failed, fresh]), ["ack", "ack"]);
      deepEqual([await redeliver("payments-dlq", [dead]), await redeliver("ticks", [tick])], [["ack"], ["ack"]]);
      await runInboxes();
      deepEqual((await sentTo("QUEUE_PAYMENTS")).map((m) => m.body), [charge(7)]);
      deepEqual(Object.fromEntries(await inbox("payments")), { [failed.id]: 1, [dead.id]: 0 });
      deepEqual(await inbox("ticks"), [[tick.id, 0]]);

      await endPauses();
      await runInboxes();
      deepEqual([await hasRun(8), await inbox("payments")], [1, [[failed.id, 2]]]);
      await sql("DELETE FROM qgen_messages");
    });

    await t.test("a breaker takes its probe from the inbox, also without the queue's binding", async () => {
      await answer("fail");
      deepEqual([await deliver("guarded", [call(9)]), await deliver("guarded", [call(10)])], [[30], ["ack"]]);
      const waiting = [message(call(11))];
      ok((await redeliver("guarded", waiting))[0] > 0, "it is retried, as no copy can be sent");
      deepEqual(await redeliver("guarded", waiting), ["ack"]);

      const probe = async () => {
        await sql("UPDATE qgen_pauses SET probe_at = 1 WHERE queue = 'guarded'");
        await runInboxes();
      };
      await probe();
      deepEqual((await inbox("guarded")).map(([, attempts]) => attempts), [0, 0]);
      await answer("ok");
      await probe();
      deepEqual([await hasRun(10), await hasRun(11), await inbox("guarded")], [1, 1, []]);
    });

    equal(await count("qgen_dead_letters"), 0);
  });
}

test("a cron trigger runs 100 messages of the inboxes, well within D1's 1,000 queries", { timeout }, async (t) => {
  const { worker, sql, count, control } = await open(t, "d1");
  await sql("INSERT INTO qgen_inboxes VALUES ('', 'emails', 'inbox::emails')");
  await sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 101)
    INSERT INTO qgen_messages (id, lane, queue, retention_seconds, sent_at, due_at, body)
    SELECT i, 'inbox::emails', 'emails', 345600, 1, 1, CAST(json_object('order_id', i, 'amount', 1) AS BLOB) FROM n`);
  const before = (await control()).storeCalls;
  equal((await worker.scheduled()).outcome, "ok");
  const calls = (await control()).storeCalls - before;
  t.diagnostic(`${calls} calls to D1`);
  deepEqual([await count("charges"), await count("qgen_messages")], [100, 1]);
  ok(calls < 500, `${calls} calls`);
});
