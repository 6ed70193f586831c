// Starts a built Worker on workerd. The folder holds worker.mjs, build/app.wasm and build/wasm_exec.js.
import { createRequire } from "node:module";
import { join } from "node:path";

const { Miniflare } = createRequire(new URL("../../../examples/worker/", import.meta.url))("miniflare");

export function start(dir, options) {
  const file = (type, path, contents) => ({ type, path: join(dir, path), contents });
  // The entry adds one route to the loader, for its memory.
  const entry = `import loader, { wasmMemory } from "./worker.mjs"; export { QgenStore } from "./worker.mjs";
    export default { ...loader, fetch: (r, env) => r.url.endsWith("/memory") ? Response.json(wasmMemory()) : loader.fetch(r, env) };`;
  return new Miniflare({
    cf: false,
    host: "127.0.0.1",
    modulesRoot: dir,
    modules: [file("ESModule", "entry.mjs", entry), file("ESModule", "worker.mjs"), file("ESModule", "build/wasm_exec.js"), file("CompiledWasm", "build/app.wasm")],
    compatibilityDate: "2026-07-01",
    compatibilityFlags: ["service_binding_extra_handlers"],
    d1Databases: ["DB"],
    durableObjects: { OBJECTS: { className: "QgenStore", useSQLite: true } },
    outboundService: () => new Response("no network in tests", { status: 502 }),
    handleRuntimeStdio: (stdout, stderr) => [stdout, stderr].forEach((s) => (process.env.QGEN_LOG ? s.pipe(process.stderr) : s.resume())),
    ...options,
  });
}

/** Starts the test Worker, with its tables. */
export async function testWorker(store, bindings = {}) {
  const mf = start(process.env.QGEN_WORKER, {
    bindings: { STORE: store, ...bindings },
    queueProducers: { QUEUE_EMAILS: "emails" },
    queueConsumers: { emails: { maxBatchTimeout: 0, maxBatchSize: 100 } },
  });
  const sql = async (body) => {
    const response = await mf.dispatchFetch("http://worker/", { method: "POST", body });
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
    return response.json();
  };
  const worker = await mf.getWorker();
  let ids = 0;
  /** Delivers a batch, and returns "ack", "retry" or the delay for each message. */
  const deliver = async (queue, bodies, attempts = 1) => {
    const messages = bodies.map((body) => ({ id: `m${++ids}`, timestamp: new Date(), attempts, body }));
    const result = await worker.queue(queue, messages);
    return messages.map(({ id }) => {
      const retry = result.retryMessages.find((r) => r.msgId === id);
      return retry ? (retry.delaySeconds ?? "retry") : result.explicitAcks.includes(id) ? "ack" : "unsettled";
    });
  };
  try {
    await sql("CREATE TABLE charges (order_id INTEGER, amount INTEGER, label TEXT)");
    await sql("CREATE TABLE alerts (reason TEXT, body BLOB)");
  } catch (error) {
    await mf.dispose();
    throw error;
  }
  return { mf, worker, sql, deliver, count: async (from) => (await sql(`SELECT COUNT(*) FROM ${from}`))[0][0] };
}

export const charge = (order, act, amount = 1) => `{"order_id":${order},"amount":${amount}${act ? `,"act":"${act}"` : ""}}`;

/** Waits for what a consumer does in the background. The test's timeout bounds it. */
export async function eventually(t, holds) {
  while (!t.signal.aborted && !(await holds())) await new Promise((resolve) => setTimeout(resolve, 20));
}
