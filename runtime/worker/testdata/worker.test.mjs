// Tests of the delivery protocol in a Worker. Each case runs on D1 and on a Durable Object.
import { deepEqual, equal, match, rejects } from "node:assert/strict";
import { test } from "node:test";
import { charge, eventually, open } from "./harness.mjs";

const acks = (n) => Array(n).fill("ack");
const orders = (n) => Array.from({ length: n }, (_, i) => charge(i));

const cases = {
  async "the same payment twice is one claim, one charge and two acks"({ deliver, count }) {
    for (const queue of ["payments", "emails"]) {
      deepEqual([await deliver(queue, [charge(1)]), await deliver(queue, [charge(1)])], [["ack"], ["ack"]]);
    }
    deepEqual([await count("qgen_processed_messages"), await count("charges")], [2, 2]);
  },

  async "of duplicates in one batch and in several, one commits"({ deliver, count }) {
    for (const queue of ["payments", "emails"]) {
      const results = await Promise.all(
        Array.from({ length: 6 }, () => deliver(queue, Array(4).fill(charge(1, "slow")))),
      );
      deepEqual(results.flat(), acks(24));
    }
    equal(await count("charges"), 2);
  },

  async "a failing last message is retried with back-off, and nine are acked"({ message, redeliver, count, sql }) {
    const batch = [...orders(9), charge(9, "fail")].map((body) => message(body));
    deepEqual(await redeliver("payments", batch), [...acks(9), 30]);
    for (const next of [60, 120, 240, 480, "ack"]) deepEqual(await redeliver("payments", batch.slice(9)), [next]);
    deepEqual([await count("charges"), await count("qgen_processed_messages")], [9, 9]);
    deepEqual(await sql("SELECT reason, attempts, last_error FROM qgen_dead_letters"), [
      ["exhausted", 6, "planned failure"],
    ]);
  },

  async "a poison message is one dead letter with one alert"({ deliver, sql, count, worker }) {
    deepEqual(await deliver("payments", [new Uint8Array([0, 255]).buffer]), ["ack"]);
    await worker.scheduled();
    deepEqual(await sql("SELECT reason, body FROM alerts"), [["invalid", "AP8="]]);
    equal(await count("qgen_dead_letters"), 1);
  },

  async "text, json and exact integers"({ deliver, sql }) {
    deepEqual(
      await deliver("payments", [charge("9007199254740992"), charge("9007199254740993"), { order_id: 42, amount: 1 }]),
      acks(3),
    );
    deepEqual(
      await sql("SELECT CAST(order_id AS TEXT), label FROM charges ORDER BY order_id"),
      ["42", "9007199254740992", "9007199254740993"].map((id) => [id, id]),
    );
    await rejects(sql("SELECT order_id FROM charges"), /may have rounded/);
  },

  async "a conflict, and a failure under hold, are dead letters"({ deliver, sql }) {
    await deliver("payments", [charge(1)]);
    await deliver("payments", [charge(1, "", 2)]);
    deepEqual(await deliver("emails", [charge(1, "fail")]), ["ack"]);
    deepEqual(await sql("SELECT reason FROM alerts"), [["conflict"], ["in_doubt"]]);
  },

  async "an expired claim is taken over"({ deliver, sql, count }) {
    await sql(
      "INSERT INTO qgen_processed_messages VALUES ('', 'payments:1', 'payments', 'running', 'gone', 1, '', 'm', 1)",
    );
    deepEqual([await deliver("payments", [charge(1)]), await count("charges")], [["ack"], 1]);
  },

  async "a buffered write cannot be read back, counted or made to return rows"({ deliver, sql, count }) {
    for (const [act, error] of [
      ["read back", /would not see it/],
      ["count", /no count yet/],
      ["returning", /returns no rows/],
      ["bad write", /no such table/],
      ["tick", /\$id/],
    ]) {
      await deliver("once", [charge(1, act)]);
      match((await sql("DELETE FROM qgen_dead_letters RETURNING last_error"))[0][0], error);
    }
    deepEqual([await count("charges"), await count("qgen_processed_messages")], [0, 0]);
    await deliver("payments", [charge(1, "read first")]);
    deepEqual(await sql("SELECT amount FROM charges"), [[100]]);
  },

  async "a panic or a throw fails one message, and an exit retries what is not settled"({ deliver, count }) {
    deepEqual(await deliver("payments", [charge(1, "panic"), charge(2, "throw"), charge(3)]), [30, 30, "ack"]);
    for (const [i, act] of ["exit", "crash", "wild throw"].entries()) {
      deepEqual(await deliver("payments", [charge(10 + i), charge(4, "fail"), charge(5, act), charge(6)]), [
        "ack",
        30,
        "retry",
        "retry",
      ]);
    }
    deepEqual([await deliver("payments", [charge(6)]), await count("charges")], [["ack"], 5]);
    deepEqual(await deliver("unknown", [charge(7)]), ["retry"]);
  },

  async "a message from the dead letter queue runs unless it is done, and can fail there"(w) {
    await w.deliver("payments", [charge(1)]);
    const batch = [charge(1), charge(2), charge(3, "fail")].map((body) => w.message(body));
    deepEqual([await w.redeliver("payments-dlq", batch), await w.count("charges")], [["ack", "ack", 30], 2]);
    for (const next of [60, "ack"]) deepEqual(await w.redeliver("payments-dlq", batch.slice(2)), [next]);
    deepEqual(await w.sql("SELECT queue, idempotency_key, reason FROM qgen_dead_letters"), [
      ["payments", "payments:3", "exhausted"],
    ]);
    deepEqual([await w.sql("SELECT reason FROM alerts"), await w.count("qgen_attempts")], [[["exhausted"]], 0]);
  },

  async "a handler's sends go through the outbox to the binding"({ deliver, count }, t) {
    deepEqual(await deliver("payments", [charge(0, "send")]), ["ack"]);
    await eventually(t, async () => (await count("charges")) === 121);
    equal(await count("qgen_messages"), 0);
  },

  async "an operator sees, redrives, discards and imports"({ mf, deliver, sql, count }, t) {
    const operate = async (body) => (await mf.dispatchFetch("http://worker/", { method: "PATCH", body })).json();
    await deliver("emails", [charge(1, "fail")]);
    deepEqual(
      (await operate("status")).map((q) => [q.Queue, q.DeadLetters]),
      [["emails", { in_doubt: 1 }]],
    );
    await sql(`UPDATE qgen_dead_letters SET body = CAST('${charge(1)}' AS BLOB)`);
    deepEqual(await operate("redrive"), { Closed: 1, Skipped: 0 });
    await eventually(t, async () => (await count("charges")) === 1);

    await deliver("emails", [charge(2, "fail")]);
    deepEqual([await operate("discard"), await operate("import")], [{ Closed: 1, Skipped: 0 }, 200]);
    deepEqual(
      [await deliver("emails", [charge(2)]), await deliver("payments", [charge(199)]), await count("charges")],
      [["ack"], ["ack"], 1],
    );
  },

  async "an operator pauses and resumes"({ mf, deliver, count }) {
    const operate = async (body) => (await mf.dispatchFetch("http://worker/", { method: "PATCH", body })).json();
    await deliver("payments", [charge(1)]);
    deepEqual([await operate("pause"), await operate("pause")], [true, false]);
    const [pause] = (await operate("status"))[0].Pauses;
    deepEqual([pause.Cause, pause.Reason], ["operator", "a test"]);
    await deliver("payments", [charge(2)]);
    equal(await count("charges"), 1);
    deepEqual((await operate("resume")).Ended, ["operator"]);
  },

  async "many dead letters are one group"({ deliver, sql, worker }) {
    const groups = async () => (await sql("SELECT CAST(body AS TEXT) FROM alerts WHERE reason = 'group'")).flat();
    deepEqual(await deliver("payments", ["poison", "poison", "poison"]), acks(3));
    await sql("UPDATE qgen_dead_letter_tallies SET first_at = 1"); // The wait for the first call has ended.
    await worker.scheduled();
    await worker.scheduled();
    deepEqual(await groups(), ["3 invalid, 3 open"]);
  },

  async "the schedule relays, repeats a lost alert, and sweeps"({ mf, deliver, sql, count, worker }, t) {
    await sql("ALTER TABLE alerts RENAME TO away");
    await deliver("payments", ["poison", charge(1)]);
    await sql("ALTER TABLE away RENAME TO alerts");
    await sql("UPDATE qgen_dead_letters SET alert_at = 1");
    await sql("UPDATE qgen_processed_messages SET updated_at = 1");
    await mf.dispatchFetch("http://worker/", { method: "PUT", body: charge(2) });
    equal(await count("qgen_messages"), 1);
    equal((await worker.scheduled()).outcome, "ok");
    deepEqual(
      [
        await count("alerts"),
        await count("qgen_messages"),
        await count("qgen_processed_messages WHERE queue = 'payments'"),
      ],
      [1, 0, 0],
    );
    await eventually(t, async () => (await count("charges")) === 2);
  },
};

for (const store of ["d1", "object"]) {
  for (const [name, run] of Object.entries(cases)) {
    test(`${store}: ${name}`, { timeout: 60_000 }, async (t) => {
      const bindings = {};
      if (name.includes("an exit")) bindings.SERIAL = "yes";
      if (name.includes("one group")) bindings.GROUPS = "yes";
      const w = await open(t, store, { bindings });
      await run(w, t);
    });
  }
}
