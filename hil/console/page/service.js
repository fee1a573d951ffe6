// Requests to the service, and the stream that keeps `rig` current or says why it is not.

import { rig } from "./rig.js";

const ANSWER_WITHIN = 30; // s. A plan may take 20.
const SILENCE = 2; // s, beyond the stream's own interval
const BACKLOG = 4; // s that a status may spend on its way
const RETRY = 1; // s
const MOST_EVENTS = 1000;
const LOST = "the connection to the service is lost";

const now = () => performance.now() / 1000;
let connection = new AbortController();
let heardAt = now();

export class Refusal extends Error {
  constructor(text, status) {
    super(text);
    this.status = status;
  }
}

export async function request(path, { token = sessionStorage.getItem("token"), body, signal } = {}) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal });
  if (response.ok) return response;
  const { errors = [response.statusText] } = await response.json().catch(() => ({}));
  throw new Refusal(errors.join("\n"), response.status);
}

/** With a body it is a command. It throws only a Refusal. */
export async function ask(path, options) {
  try {
    return await (await request(path, { signal: AbortSignal.timeout(ANSWER_WITHIN * 1000), ...options })).json();
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`The service did not answer.${options?.body ? " It may or may not have acted on this." : ""}`);
  }
}

/** null signs out. The token lasts as long as the tab. */
export function useToken(token) {
  if (token) sessionStorage.setItem("token", token);
  else sessionStorage.removeItem("token");
  rig.who = null;
  connection.abort();
}

function lose(why) {
  rig.outage = why;
  rig.changed();
}

export async function follow(onStatus, onSignedOut) {
  setInterval(() => {
    if (now() - heardAt < SILENCE + (rig.outage ? 3 * SILENCE : rig.layout.every)) return;
    if (!rig.outage) lose("the service has gone silent");
    connection.abort();
  }, 200);
  // A browser has six connections to a host. If hidden tabs kept theirs, none might be left for a disarm.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return;
    lose("this tab was hidden");
    connection.abort();
  });
  for (;;) {
    connection = new AbortController();
    let pause = document.hidden ? RETRY / 5 : 0;
    try {
      if (rig.outage) heardAt = now();
      if (!document.hidden) await listen(connection.signal, onStatus);
    } catch (error) {
      if (error.status === 401 && sessionStorage.getItem("token")) {
        useToken(null);
        onSignedOut(error.message);
      } else if (error.name !== "AbortError") {
        if (error.status === 401) Object.assign(rig, { status: null, events: [], trustedAt: null });
        lose(error.status === 401 ? "sign in to see this rig" : error.status ? error.message : LOST);
        pause = RETRY;
      }
    }
    connection.abort();
    await new Promise((resume) => setTimeout(resume, pause * 1000));
  }
}

/** Returns when another run or version has taken over, whose layout must be fetched. */
async function listen(signal, onStatus) {
  const [who, layout] = await Promise.all(["whoami", "layout"].map(async (p) => (await request(p, { signal })).json()));
  rig.who = who;
  const events = [];
  let quickest = Infinity;
  for await (const messages of batches(await request(`stream?every=${layout.every}&after=0`, { signal }))) {
    events.push(...messages.filter(([kind]) => kind === "event").map(([, text]) => JSON.parse(text)));
    events.splice(0, events.length - MOST_EVENTS);
    const text = messages.findLast(([kind]) => kind === "status")?.[1];
    if (!text) continue;
    const status = JSON.parse(text);
    if (status.run !== layout.run || (status.version?.running ?? null) !== layout.version) return;
    // The two clocks need not agree. Only a growing difference matters: statuses are queueing on the way.
    quickest = Math.min(quickest, now() - status.wall);
    if (now() - status.wall - quickest > BACKLOG) return lose("the readings arrive too late");
    heardAt = now();
    Object.assign(rig, { status, layout, events, outage: null, trustedAt: status.stale ? rig.trustedAt : status.wall });
    onStatus();
  }
  throw new Error("the stream has ended");
}

/** Server-sent events as [kind, data], in the lots that they arrive in. EventSource cannot send a token. */
async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const messages = (rest + part.value).split("\n\n");
    rest = messages.pop();
    yield messages.map((message) => message.split("\n").map((line) => line.slice(line.indexOf(": ") + 2)));
  }
}
