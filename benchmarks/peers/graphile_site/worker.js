// A webhook sender on graphile-worker and undici. With no arguments it only makes its tables.
import { createHmac, createSecretKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { connect, createSecureContext } from "node:tls";
import { Logger, run, runMigrations } from "graphile-worker";
import pg from "pg";
import { Pool } from "undici";

const TIMEOUT_MS = 15_000;
const tuning = JSON.parse(process.argv[2] ?? null);

const database = JSON.parse(process.env.BENCH_DATABASE);
const pgPool = new pg.Pool({
  host: database.HOST,
  port: database.PORT || undefined,
  user: database.USER || userInfo().username,
  password: database.PASSWORD,
  database: database.NAME,
  // At a low rate the pool would otherwise close connections, and open them again.
  idleTimeoutMillis: 0,
  options: tuning?.generic_plans ? "-c plan_cache_mode=force_generic_plan" : undefined,
});
pgPool.on("error", console.error).on("connect", (client) => client.on("error", console.error));
const logger = new Logger(() => () => {});

let attempts = [];

function record(attempt) {
  if (attempts.push(attempt) === 1) setTimeout(writeAttempts, tuning.batch_ms);
}

async function writeAttempts() {
  const rows = attempts;
  attempts = [];
  await pgPool.query({
    name: "record",
    text: `INSERT INTO attempt
      (event_id, endpoint_id, number, started_at, duration_ms, status_code, response_excerpt)
      SELECT a, b, c, to_timestamp(d / 1000), e, f, g FROM unnest(
        $1::uuid[], $2::int[], $3::int[], $4::float8[], $5::int[], $6::int2[], $7::text[]
      ) AS row (a, b, c, d, e, f, g)`,
    values: rows[0].map((_, column) => rows.map((row) => row[column])),
  });
}

// undici's own connector holds TLS sessions weakly, so a collection costs a full handshake.
function resumingConnector(secureContext) {
  let session;
  return ({ hostname, port }, callback) => {
    const socket = connect({ host: hostname, port, secureContext, session }).setNoDelay();
    socket.on("session", (ticket) => (session = ticket));
    socket.once("error", callback);
    socket.once("secureConnect", () => callback(null, socket.off("error", callback)));
  };
}

async function loadEndpoints(connections) {
  // Shared, or the authorities would be parsed again for each connection.
  const secureContext = createSecureContext({ ca: readFileSync(process.env.BENCH_CA) });
  const options = {
    connections,
    keepAliveTimeout: 60_000,
    headersTimeout: TIMEOUT_MS,
    bodyTimeout: TIMEOUT_MS,
  };
  const pools = new Map();
  const endpoints = new Map();
  for (const { id, url, secret } of (await pgPool.query("SELECT * FROM endpoint")).rows) {
    const { origin, pathname } = new URL(url);
    if (!pools.has(origin)) {
      pools.set(origin, new Pool(origin, { ...options, connect: resumingConnector(secureContext) }));
    }
    const key = createSecretKey(secret.slice("whsec_".length), "base64");
    endpoints.set(id, { pool: pools.get(origin), path: pathname, key });
  }
  return endpoints;
}

// `dispatch` is undici's fastest interface: it makes no streams.
function post({ pool, path }, headers, body) {
  return new Promise((resolve) => {
    let status = null;
    let excerpt = "";
    pool.dispatch(
      { path, method: "POST", headers, body },
      {
        onConnect() {},
        onHeaders: (code) => ((status = code), true),
        onData: (chunk) => ((excerpt += chunk), true),
        onComplete: () => resolve({ status, excerpt }),
        onError: (error) => resolve({ status: null, excerpt: error.message }),
      },
    );
  });
}

async function deliver(endpoints, { endpoint: endpointId, id, body: content }, { job }) {
  const endpoint = endpoints.get(endpointId);
  const started = Date.now();
  const timestamp = String(Math.floor(started / 1000));
  const body = Buffer.from(typeof content === "string" ? content : JSON.stringify(content));
  const hmac = createHmac("sha256", endpoint.key).update(`${id}.${timestamp}.`).update(body);
  const headers = {
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${hmac.digest("base64")}`,
  };
  const { status, excerpt } = await post(endpoint, headers, body);
  record([id, endpointId, job.attempts, started, Date.now() - started, status, excerpt]);
  if (!(status >= 200 && status < 300)) throw new Error(`The answer was ${status}.`);
}

if (tuning) {
  const { jobs, queue, connections, refetch_ms, batch_ms } = tuning;
  const endpoints = await loadEndpoints(connections);
  const refetchDelay = refetch_ms ? { durationMs: refetch_ms, threshold: queue - 1 } : undefined;
  const worker = {
    concurrentJobs: jobs,
    localQueue: { size: queue || -1, refetchDelay },
    completeJobBatchDelay: batch_ms,
    failJobBatchDelay: batch_ms,
  };
  const taskList = { deliver: (payload, helpers) => deliver(endpoints, payload, helpers) };
  await run({ pgPool, logger, taskList, parsedCronItems: [], preset: { worker } });
} else {
  await runMigrations({ pgPool, logger });
  await pgPool.end();
}
