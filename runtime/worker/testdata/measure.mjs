// Prints the size of the test Worker, its time for a batch, and its memory over 10,000 messages
// and for large bodies.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { charge, largeOutbox, testWorker } from "./harness.mjs";

const megabytes = (n) => `${(n / 1e6).toFixed(1)} MB`;
const wasm = readFileSync(`${process.env.QGEN_WORKER}/build/app.wasm`);
console.log(`module: ${megabytes(wasm.length)}, ${megabytes(gzipSync(wasm).length)} gzipped`);

for (const store of ["d1", "object"]) {
  /** Prints the memory of a new Worker after a job, which must send 100 bodies. */
  const large = async (name, job) => {
    const w = await testWorker(store);
    await w.control({ holdSends: true });
    const start = performance.now();
    await job(w);
    const time = performance.now() - start;
    const { memory, sent } = await w.control();
    console.log(`${store}: ${name} ${sent.length} bodies of 127 KB: ${megabytes(memory)}, ${time.toFixed(0)} ms`);
    await w.mf.dispose();
  };
  await large("the schedule relays", async ({ sql, worker }) => {
    await sql(largeOutbox(100));
    await worker.scheduled();
  });
  await large("a handler sends and relays", ({ deliver }) => deliver("emails", [charge(1, "send large", 100)]));
}

{
  const { mf, deliver, control, sql, worker } = await testWorker("d1");
  await control({ holdSends: true });
  let order = 0;
  const callsOf = async (job) => {
    const before = (await control()).storeCalls;
    await job();
    return (await control()).storeCalls - before;
  };
  for (const [name, queue, actOf] of [
    ["transactional", "payments", () => ""],
    ["batch: true", "bulk", () => ""],
    ["each handler has a query", "payments", () => "read first"],
    ["one handler fails", "payments", (i) => (i === 0 ? "fail" : "")],
    ["one write fails", "payments", (i) => (i === 0 ? "bad write" : "")],
    ["one handler sends", "payments", (i) => (i === 0 ? "send large" : "")],
    ["external", "calls", () => ""],
    ["external with Commit", "emails", () => ""],
  ]) {
    const calls = (length) =>
      callsOf(() =>
        deliver(
          queue,
          Array.from({ length }, (_, i) => charge(order++, actOf(i))),
        ),
      );
    console.log(`d1: calls, ${name}: ${await calls(10)} for 10, ${await calls(100)} for 100`);
  }
  await sql("INSERT INTO qgen_inboxes VALUES ('', 'payments', 'inbox::payments')");
  for (const n of [0, 10, 20, 100]) {
    await sql(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${n})
      INSERT INTO qgen_messages (id, lane, queue, retention_seconds, sent_at, due_at, body)
      SELECT i, 'inbox::payments', 'payments', 345600, 1, 1,
        CAST(json_object('order_id', ${order} + i, 'amount', 1) AS BLOB) FROM n WHERE i <= ${n}`);
    order += n;
    console.log(`d1: calls, the schedule with ${n} messages in an inbox: ${await callsOf(() => worker.scheduled())}`);
  }
  await mf.dispose();
}

for (const store of ["d1", "object"]) {
  const { mf, deliver, count, control } = await testWorker(store, { bindings: { WATCH: false } });
  const memory = async () => megabytes((await control()).memory);
  let order = 0;
  const median = async (queue, size, rounds) => {
    const times = [];
    for (let i = 0; i < rounds; i++) {
      const bodies = Array.from({ length: size }, () => charge(order++));
      const start = performance.now();
      await deliver(queue, bodies);
      times.push(performance.now() - start);
    }
    times.sort((a, b) => a - b);
    return `${times[Math.floor(rounds / 2)].toFixed(1)} ms`;
  };
  const ten = await median("payments", 10, 100);
  const early = await memory();
  const hundred = await median("payments", 100, 90);
  console.log(`${store}: batch of 10 ${ten}, of 100 ${hundred}`);
  console.log(`${store}: memory ${early} after 1,000 and ${await memory()} after ${await count("charges")} messages`);
  console.log(`${store}: a batch of 10 that touches no store ${await median("unknown", 10, 50)}`);
  await mf.dispose();
}
