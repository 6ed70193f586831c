// These helpers start a built Worker on workerd, and talk to it.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const { Miniflare } = createRequire(new URL("../../../examples/worker/", import.meta.url))("miniflare");

/** Reads a file, by its path from this folder. @param {string} path */
export const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

/**
 * Starts the Worker in a folder that holds worker.mjs, build/app.wasm and build/wasm_exec.js.
 * @param {string} dir
 * @param {object} options These are added to Miniflare's options.
 * @param {string} [loader] A text that replaces the folder's worker.mjs.
 */
export function start(dir, options, loader) {
  const file = (type, path, contents) => ({ type, path: join(dir, path), contents });
  return new Miniflare({
    cf: false,
    host: "127.0.0.1",
    modulesRoot: dir,
    modules: [
      file("ESModule", "entry.mjs", read("entry.mjs")),
      file("ESModule", "worker.mjs", loader),
      file("ESModule", "build/wasm_exec.js"),
      file("CompiledWasm", "build/app.wasm"),
    ],
    compatibilityDate: "2026-07-01",
    compatibilityFlags: ["service_binding_extra_handlers"],
    d1Databases: ["DB"],
    durableObjects: { OBJECTS: { className: "QgenStore", useSQLite: true } },
    outboundService: () => new Response("no network in tests", { status: 502 }),
    handleRuntimeStdio(stdout, stderr) {
      for (const stream of [stdout, stderr]) {
        if (process.env.QGEN_LOG) stream.pipe(process.stderr);
        else stream.resume();
      }
    },
    ...options,
  });
}

/**
 * Starts the test Worker, with its tables. Only the queue emails has a consumer, unless others are given.
 * @param {"d1" | "object"} store
 * @param {object} [options]
 * @param {object} [options.bindings]
 * @param {object} [options.consumers] Miniflare's queueConsumers.
 * @param {string} [options.loader]
 * @param {string} [options.unbound] A queue that gets no binding.
 * @param {string[]} [options.before] Statements to run before Go first opens the store.
 */
export async function testWorker(store, { bindings, consumers, loader, unbound, before } = {}) {
  const all = ["emails", "payments", "ticks", "once", "hourly", "invoices", "parcels", "ledger", "yearly"];
  const queues = all.filter((name) => name !== unbound);
  const options = {
    bindings: { STORE: store, WATCH: true, ...bindings },
    queueProducers: Object.fromEntries(queues.map((name) => [`QUEUE_${name.toUpperCase()}`, name])),
    queueConsumers: consumers ?? { emails: { maxBatchTimeout: 0, maxBatchSize: 100 } },
  };
  const mf = start(process.env.QGEN_WORKER, options, loader);

  // The method chooses the test Worker's route; see routes.go.
  const request = async (method, path, body) => {
    const response = await mf.dispatchFetch(`http://worker/${path}`, { method, body });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return response;
  };
  const sql = async (body) => (await request("POST", "", body)).json();
  /** Passes settings to entry.mjs, and returns what it has seen. */
  const control = async (settings = {}) => (await request("POST", "control", JSON.stringify(settings))).json();
  /** Makes one call of a driver, and returns "ok", or "error" and the kinds that it is marked with. */
  const call = async (what) => (await request("DELETE", "", JSON.stringify(what))).text();

  const worker = await mf.getWorker();
  let ids = 0;
  /** Returns a message that can be delivered several times. */
  const message = (body, more) => ({ id: `m${++ids}`, timestamp: new Date(), attempts: 0, body, ...more });
  /** Delivers messages once more, and returns "ack", "retry" or the delay for each. */
  const redeliver = async (queue, messages) => {
    for (const m of messages) m.attempts++;
    const result = await worker.queue(queue, messages);
    return messages.map(({ id }) => {
      const retry = result.retryMessages.find((r) => r.msgId === id);
      if (retry) return retry.delaySeconds ?? "retry";
      return result.explicitAcks.includes(id) ? "ack" : "unsettled";
    });
  };
  /** Delivers a new message for each body. */
  const deliver = (queue, bodies) =>
    redeliver(
      queue,
      bodies.map((body) => message(body)),
    );

  try {
    if (before && store === "d1") {
      const db = await mf.getD1Database("DB");
      await db.batch(before.map((statement) => db.prepare(statement)));
    } else if (before) {
      await request("POST", "object", JSON.stringify(before.map((statement) => ({ sql: statement, args: [] }))));
    }
    await sql("CREATE TABLE charges (order_id INTEGER, amount INTEGER, label TEXT)");
    await sql("CREATE TABLE alerts (reason TEXT, body BLOB)");
  } catch (error) {
    await mf.dispose();
    throw error;
  }
  const count = async (from) => (await sql(`SELECT COUNT(*) FROM ${from}`))[0][0];
  return { mf, worker, sql, count, control, call, message, deliver, redeliver };
}

/** Starts the test Worker for one test. It takes the arguments of testWorker. */
export async function open(t, store, options) {
  const w = await testWorker(store, options);
  t.after(() => w.mf.dispose());
  return w;
}

/** Returns the body of a Charge. The act tells the test Worker's handler what to do beside its work. */
export function charge(order, act, amount = 1) {
  const actMember = act ? `,"act":"${act}"` : "";
  return `{"order_id":${order},"amount":${amount}${actMember}}`;
}

/** Returns a statement that puts n bodies of 127 KB for the queue emails into the outbox. @param {number} n */
export const largeOutbox = (n) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${n})
  INSERT INTO qgen_messages (id, lane, queue, retention_seconds, sent_at, due_at, body)
  SELECT 'large' || i, 'outbox:', 'emails', 345600, 1, 1, CAST(hex(randomblob(63500)) AS BLOB) FROM n`;

/** Waits for what a consumer does in the background. The test's timeout bounds it. */
export async function eventually(t, holds) {
  while (!t.signal.aborted && !(await holds())) await new Promise((resolve) => setTimeout(resolve, 20));
}
