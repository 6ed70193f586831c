// Tests of a queue with a schedule in a Worker.
import { deepEqual, equal, match, notEqual } from "node:assert/strict";
import { test } from "node:test";
import { open } from "./harness.mjs";

const timeout = 60_000;

/** Moves the cursor back, as if the Worker had been down since 2020. */
const rewind = "UPDATE qgen_schedules SET done_until = 1577836800000, last_tick = 0, next_tick = 1593540000000";

/** Fires the cron trigger, and returns the bodies that have reached the queue so far. */
async function trigger({ worker, control }) {
  equal((await worker.scheduled()).outcome, "ok");
  return (await control()).sent.filter((m) => m.binding === "QUEUE_YEARLY").map((m) => m.body);
}

for (const store of ["d1", "object"]) {
  test(`${store}: the trigger sends and relays the last missed tick, once`, { timeout }, async (t) => {
    const w = await open(t, store, { bindings: { SCHEDULED: "alone" } });
    deepEqual(await trigger(w), []);

    await w.sql(rewind);
    const [tick, ...others] = await trigger(w);
    match(tick, /^\{"at":"\d{4}-06-30T18:00:00Z"\}$/); // 03:00 on 1 July in Tokyo
    const { at } = JSON.parse(tick);
    equal(Date.now() - Date.parse(at) < 367 * 86_400_000, true);
    deepEqual([others, await trigger(w)], [[], [tick]]);

    deepEqual(await w.deliver("yearly", [tick]), ["ack"]);
    deepEqual(await w.sql("SELECT amount FROM charges"), [[Number(at.slice(0, 4))]]);

    // A batch that fails moves no cursor, and fails the event.
    await w.sql(rewind);
    await w.sql("CREATE TRIGGER refuse BEFORE INSERT ON qgen_messages BEGIN SELECT RAISE(ABORT, 'planned'); END");
    notEqual((await w.worker.scheduled()).outcome, "ok");
    equal(await w.count("qgen_schedules WHERE last_tick = 0"), 1);
  });

  test(`${store}: an event that another one overtakes sends nothing`, { timeout }, async (t) => {
    const w = await open(t, store, { bindings: { SCHEDULED: "rival" } });
    await trigger(w);
    await w.sql(rewind);
    deepEqual([(await trigger(w)).length, await w.count("qgen_messages")], [1, 0]);
  });
}
