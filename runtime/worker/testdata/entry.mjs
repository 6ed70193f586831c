// The main module of a Worker under test. It wraps the loader, so that a test can watch and disturb
// the bindings, and move the clock. Tests reach it at /rig.
import loader, { wasmMemory } from "./worker.mjs";
export { QgenStore } from "./worker.mjs";

/**
 * @typedef {object} Orders What a test has asked for.
 * @property {string} [sendError] Each send throws this, once sendsLeft is used up.
 * @property {number} [sendsLeft]
 * @property {string} [storeError] Each call to the store throws this.
 * @property {number} [lostWrites] So many of D1's batches lose their connection before they run.
 * @property {boolean} [holdSends] Sends are only recorded.
 * @property {number} [skipMs] Go's clock moves on by this.
 */

/** @type {Orders} */
const orders = {};
const seen = { storeCalls: 0, largestReply: 0, sent: /** @type {object[]} */ ([]) };

let skipped = 0;
const now = performance.now.bind(performance);
performance.now = () => now() + skipped;

/** Counts a call to the store, and the bytes of the blobs in its reply. @param {() => Promise<any>} call */
async function callStore(call) {
  seen.storeCalls++;
  if (orders.storeError) throw new Error(orders.storeError);
  const reply = await call();
  const blobs = Array.isArray(reply) ? reply.flat() : (reply.blobs ?? []);
  const bytes = blobs.reduce((sum, cell) => sum + (cell?.byteLength ?? (Array.isArray(cell) ? cell.length : 0)), 0);
  seen.largestReply = Math.max(seen.largestReply, bytes);
  return reply;
}

/** @param {string} binding @param {Queue} queue */
const watchQueue = (binding, queue) => ({
  /** @param {MessageSendRequest<string>[]} messages */
  async sendBatch(messages) {
    if (orders.sendError && !(orders.sendsLeft-- > 0)) throw new Error(orders.sendError);
    if (!orders.holdSends) await queue.sendBatch(messages);
    for (const { body, ...options } of messages) {
      seen.sent.push({ binding, body: body.length > 1000 ? body.length : body, ...options });
    }
  },
});

/** @param {Record<string, any>} env */
function watch(env) {
  const queues = Object.keys(env).filter((name) => env[name].sendBatch);
  return {
    ...env,
    ...Object.fromEntries(queues.map((name) => [name, watchQueue(name, env[name])])),
    DB: {
      prepare: (sql) => ({
        bind(...args) {
          const statement = env.DB.prepare(sql).bind(...args);
          return { statement, raw: (options) => callStore(() => statement.raw(options)) };
        },
      }),
      async batch(statements) {
        if (orders.lostWrites-- > 0) throw new Error("D1_ERROR: Network connection lost.");
        return callStore(() => env.DB.batch(statements.map((s) => s.statement)));
      },
    },
    OBJECTS: {
      idFromName: (name) => env.OBJECTS.idFromName(name),
      get: (id) => ({ run: (...args) => callStore(() => env.OBJECTS.get(id).run(...args)) }),
    },
  };
}

/** @param {Record<string, any>} env */
const bindings = (env) => (env.WATCH ? watch(env) : env);

/** @type {ExportedHandler<Record<string, any>>} */
export default {
  queue: (batch, env) => loader.queue(batch, bindings(env)),
  scheduled: (controller, env) => loader.scheduled(controller, bindings(env)),
  async fetch(request, env) {
    const { pathname } = new URL(request.url);
    if (pathname === "/object") {
      // This reaches the Durable Object without Go, which would create its tables first.
      await env.OBJECTS.get(env.OBJECTS.idFromName("store")).run(await request.text());
      return new Response();
    }
    if (pathname !== "/rig") return loader.fetch(request, bindings(env));
    const { skipMs = 0, ...rest } = await request.json();
    skipped += skipMs;
    Object.assign(orders, rest);
    return Response.json({ ...seen, memory: wasmMemory() });
  },
};
