// Tests that the messages of a batch share their calls to the store, and that this costs none of them anything.
import { deepEqual, equal, ok } from "node:assert/strict";
import { test } from "node:test";
import { charge, eventually, largeOutbox, open } from "./harness.mjs";

const acks = (n) => Array(n).fill("ack");
const orders = (n, act) => Array.from({ length: n }, (_, i) => charge(i, act));
const product = (update, id, version, act) => JSON.stringify({ update, product: id, version, act });
const doneClaims = "qgen_processed_messages WHERE state = 'done'";

/** Delivers bodies that must get the given results, and returns the number of calls to the store. */
async function callsFor({ control, deliver }, queue, bodies, results = acks(bodies.length)) {
  const before = (await control()).storeCalls;
  deepEqual(await deliver(queue, bodies), results);
  return (await control()).storeCalls - before;
}

const cases = {
  async "a transactional batch makes three calls, whatever its size"(w) {
    for (const queue of ["payments", "bulk"]) {
      equal(await callsFor(w, queue, orders(10)), 3);
      equal(await callsFor(w, queue, orders(110).slice(10)), 3);
    }
    deepEqual([await w.count("charges"), await w.count(doneClaims)], [220, 220]);
    deepEqual([await w.count("charges WHERE amount = 10"), await w.count("charges WHERE amount = 100")], [10, 100]);
  },

  async "so does one under newest_wins, where a stale message runs no handler"(w) {
    for (const queue of ["products", "catalog"]) {
      const updates = (first, version) => Array.from({ length: 10 }, (_, i) => product(first + i, i, version));
      equal(await callsFor(w, queue, updates(0, 5)), 3);
      equal(await callsFor(w, queue, [product(10, 0, 4, "bad write"), ...updates(20, 6).slice(1)]), 3);
    }
    deepEqual([await w.count("charges"), await w.count("charges WHERE amount = 4")], [38, 0]);
  },

  async "external handlers claim and mark together, as many as there are workers"(w) {
    equal(await callsFor(w, "calls", orders(10)), 5);
    equal(await callsFor(w, "emails", orders(10)), 7);
    deepEqual([await w.count("charges"), await w.count(doneClaims)], [10, 20]);
  },

  async "duplicates and conflicts are found, within a batch and of an earlier one"(w) {
    for (const queue of ["payments", "bulk", "calls"]) {
      await w.deliver(queue, orders(5));
      const bodies = [...orders(10), charge(9), charge(8, "", 2), charge(0, "", 2)];
      const calls = await callsFor(w, queue, bodies);
      ok(calls < 2 * bodies.length, `${calls} calls`);
    }
    deepEqual([await w.count("charges"), await w.count(doneClaims)], [20, 30]);
    deepEqual(await w.sql("SELECT reason, COUNT(*) FROM qgen_dead_letters GROUP BY 1"), [["conflict", 6]]);
  },

  async "a handler or a write that fails costs only its own message an attempt"(w) {
    for (const queue of ["payments", "bulk"]) {
      const bodies = orders(10).with(2, charge(2, "bad write")).with(7, charge(7, "fail"));
      await callsFor(w, queue, bodies, acks(10).with(2, 30).with(7, 30));
    }
    deepEqual([await w.count("charges"), await w.count(doneClaims), await w.count("qgen_attempts")], [16, 16, 4]);
    equal(await w.count("charges WHERE order_id IN (2, 7)"), 0);
  },
};

// These cases need faults of D1, or would prove nothing more on a Durable Object.
const casesForD1 = {
  async "versions of one entity in a batch commit in rising order"(w) {
    for (const queue of ["products", "catalog"]) {
      const versions = [1, 3, 2, 7, 5, 4, 9, 8, 6, 10, 0];
      await callsFor(
        w,
        queue,
        versions.map((version, i) => product(i, 1, version)),
      );
      const committed = (await w.sql("SELECT amount FROM charges ORDER BY rowid")).flat();
      deepEqual(
        committed,
        committed.toSorted((a, b) => a - b),
      );
      equal(committed.at(-1), 10);
      await w.sql("DELETE FROM charges");
    }
  },

  async "a message is not stale because its duplicate names another entity"(w) {
    await w.deliver("products", [product(1, 1, 9)]);
    await callsFor(w, "products", [product(2, 2, 1), product(2, 1, 1)]);
    equal(await w.count("charges WHERE order_id = 2"), 1);
  },

  async "a query sees the writes of the handlers that have returned"(w) {
    await callsFor(w, "payments", [...orders(30), charge(30, "read first")]);
    const [[amount]] = await w.sql("SELECT amount FROM charges WHERE order_id = 30");
    ok(amount - 100 >= 23, `it saw ${amount - 100} rows`); // At most seven other handlers can be running.
  },

  async "a slow handler holds up no other's commit"(w, t) {
    for (const queue of ["patient", "calls"]) {
      const done = () => w.count(`${doneClaims} AND queue = '${queue}'`);
      const delivered = w.deliver(queue, orders(10).with(0, charge(0, "nap")));
      await eventually(t, async () => (await done()) === 9);
      await w.control({ skipMs: 5 * 60_000 });
      deepEqual([await delivered, await done()], [acks(10), 10]);
    }
  },

  async "the outbox is relayed if a handler has sent, or a message was waiting"(w) {
    const sent = async () => (await w.control()).sent.length;
    const before = await sent();
    await w.sql(largeOutbox(1));
    await callsFor(w, "payments", orders(2));
    equal(await sent(), before + 1);
    for (const queue of ["patient", "bulk"]) {
      await callsFor(w, queue, [charge(1), charge(2, "send")]);
      equal(await w.count("qgen_messages"), 0);
    }
    equal(await sent(), before + 241);

    await w.sql(largeOutbox(1));
    await w.sql(`UPDATE qgen_messages SET due_at = ${Date.now() + 3_600_000}`);
    equal(await callsFor(w, "payments", orders(20).slice(10)), 3);
  },

  async "a commit that is lost, or whose reply is, doubles nothing and costs no attempt"(w) {
    for (const queue of ["once", "bulk", "calls"]) {
      await w.control({ lostWrites: 1 });
      await callsFor(w, queue, orders(10));
      await w.control({ lostReplies: 1 });
      await callsFor(w, queue, orders(20).slice(10));
    }
    deepEqual([await w.count("charges"), await w.count(doneClaims), await w.count("qgen_dead_letters")], [40, 60, 0]);
  },

  async "large transactions do not all wait in memory for one batch"(w) {
    await callsFor(w, "payments", orders(12, "send large"));
    const { largestBatch } = await w.control();
    ok(largestBatch > 127_000 && largestBatch < 600_000, `${largestBatch} bytes`); // A blob is queued as hex.
    equal(await w.count("charges"), 12);
  },
};

const tables = ["charges", "qgen_processed_messages", "qgen_marks", "qgen_attempts", "qgen_dead_letters"];

for (const store of ["d1", "object"]) {
  test(`${store}: the calls of a batch`, { timeout: 120_000 }, async (t) => {
    const w = await open(t, store);
    await w.control({ holdSends: true });
    for (const [name, run] of Object.entries({ ...cases, ...(store === "d1" && casesForD1) })) {
      for (const table of [...tables, "qgen_messages"]) await w.sql(`DELETE FROM ${table}`);
      await t.test(name, (t) => run(w, t));
    }
  });
}
