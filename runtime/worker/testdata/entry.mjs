// This is the main module of a Worker under test. It wraps the loader, so that a test can watch the bindings, make
// them fail, and move the clock. Tests control it through the path /control.
import loader, { wasmMemory } from "./worker.mjs";
export { QgenStore } from "./worker.mjs";

/**
 * @typedef {object} Settings What a test has asked for.
 * @property {string} [sendError] Each send throws this, once sendsLeft is used up.
 * @property {number} [sendsLeft] How many more sends succeed although sendError is set.
 * @property {string} [storeError] Each call to the store throws this.
 * @property {number} [lostWrites] How many more of D1's batches lose their connection before they run.
 * @property {number} [lostReplies] How many more of D1's batches lose their connection after they have run.
 * @property {boolean} [holdSends] Sends are recorded, but do not reach their queues.
 * @property {number} [skipMs] Go's clock moves ahead by this.
 */

/** @type {Settings} */
const settings = { sendsLeft: 0, lostWrites: 0, lostReplies: 0 };
const seen = { storeCalls: 0, largestReply: 0, largestBatch: 0, sent: /** @type {object[]} */ ([]) };

let skipped = 0;
const now = performance.now.bind(performance);
performance.now = () => now() + skipped;

/** Returns the size of a cell if it is a blob, which is an ArrayBuffer or an array, and otherwise 0. */
const blobSize = (cell) => cell?.byteLength ?? (Array.isArray(cell) ? cell.length : 0);

/** Counts a call to the store, and the bytes of the blobs in its reply. @param {() => Promise<any>} call */
async function callStore(call) {
  seen.storeCalls++;
  if (settings.storeError) throw new Error(settings.storeError);
  const reply = await call();
  const cells = Array.isArray(reply) ? reply.flat() : (reply.blobs ?? []);
  const bytes = cells.reduce((sum, cell) => sum + blobSize(cell), 0);
  seen.largestReply = Math.max(seen.largestReply, bytes);
  return reply;
}

/** @param {string} binding @param {Queue} queue */
const watchQueue = (binding, queue) => ({
  /** @param {MessageSendRequest<string>[]} messages */
  async sendBatch(messages) {
    if (settings.sendError) {
      if (settings.sendsLeft === 0) throw new Error(settings.sendError);
      settings.sendsLeft--;
    }
    if (!settings.holdSends) await queue.sendBatch(messages);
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
          const bytes = args.reduce((sum, arg) => sum + blobSize(arg), 0);
          return { statement, bytes, raw: (options) => callStore(() => statement.raw(options)) };
        },
      }),
      async batch(statements) {
        if (settings.lostWrites > 0) {
          settings.lostWrites--;
          throw new Error("D1_ERROR: Network connection lost.");
        }
        const bytes = statements.reduce((sum, s) => sum + s.bytes, 0);
        seen.largestBatch = Math.max(seen.largestBatch, bytes);
        const reply = await callStore(() => env.DB.batch(statements.map((s) => s.statement)));
        if (settings.lostReplies > 0) {
          settings.lostReplies--;
          throw new Error("D1_ERROR: Network connection lost.");
        }
        return reply;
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
    if (pathname !== "/control") return loader.fetch(request, bindings(env));

    const { skipMs = 0, ...rest } = await request.json();
    skipped += skipMs;
    Object.assign(settings, rest);
    return Response.json({ ...seen, memory: wasmMemory() });
  },
};
