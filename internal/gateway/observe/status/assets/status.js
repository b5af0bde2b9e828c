// The status page. It asks for a report every second and redraws what has changed.
// The types mirror report.go.

/**
 * @typedef {object} Traffic
 * @property {number} rate
 * @property {number} ok
 * @property {number} refused
 * @property {number} shed
 * @property {number} failed
 * @property {Record<string, number>} [causes]
 * @property {{p50: number, p99: number}} [latency_ms]
 * @property {{name: string, mean_ms: number}[]} [stages]
 * @property {number} [reuse]
 *
 * @typedef {{address: string, host: string, state: string, in_flight: number, idle_connections: number}} Server
 * @typedef {{state: string, why?: string, requests?: string[], limit: number, in_flight: number, queued: number, headroom?: number, observe_seconds: number}} Overload
 * @typedef {{name: string, traffic: Traffic, overload: Overload, breaker?: string, servers: Server[]}} Upstream
 * @typedef {{upstream: string, requests: number, errors: number, p50_ms: number, p99_ms: number}} Side
 * @typedef {{route: string, state: string, reason: string, share: number, steps: number[], step: number,
 *   stable: Side, canary: Side, store_error?: string}} Canary
 *
 * @typedef {object} Report
 * @property {string} time
 * @property {string} build
 * @property {number} pid
 * @property {string} started
 * @property {boolean} draining
 * @property {{hash: string, loaded: string, reload_error?: string}} config
 * @property {number} window_seconds
 * @property {Traffic} traffic
 * @property {number} in_flight
 * @property {number} connection_limit
 * @property {number} observe_seconds
 * @property {{message: string, count: number, client?: string}[]} shortages
 * @property {{name: string, address: string, tls: boolean, connections: number}[]} listeners
 * @property {{listener: string, name: string, expires?: string, renews?: string, error?: string}[]} [certificates]
 * @property {{name: string, upstream?: string, traffic: Traffic}[]} routes
 * @property {number} routes_left_out
 * @property {Upstream[]} upstreams
 * @property {Canary[]} canaries
 *
 * @typedef {Node | string | false | undefined} Child
 */

const MAX_ROUTES = 200;
const CHART_MS = 120_000;
const OBSERVE_MINUTES = 10;
const NONE = "–";

/** @type {Record<string, string>} */
const TINTS = {
  serving: "good", up: "good", watching: "good", promoted: "good", ok: "good", running: "server",
  draining: "warn", suspected: "warn", holding: "warn", shedding: "warn", shed: "warn", waiting: "warn", half_open: "warn",
  partly_ejected: "warn", failing: "bad", unhealthy: "bad", ejected: "bad", open: "bad", rolled_back: "bad", failed: "bad",
  wait: "server", queue: "queue", connect: "connect", route: "own", auth: "own", send: "own", reply: "own",
};
const tint = (/** @type {string} */ word) => TINTS[word] ?? "idle";

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const number = (/** @type {number} */ x) => (x >= 100 ? Math.round(x).toLocaleString("en") : digits.format(x));
const rate = (/** @type {number} */ x) => `${number(x)}/s`;
const words = (/** @type {string} */ name) => name.replaceAll("_", " ");

/** Only all is 100%. @param {number | undefined} share */
function percent(share) {
  if (share === undefined) return NONE;
  return share > 0.999 && share < 1 ? "99.9%" : `${number(share * 100)}%`;
}

/** @param {number | undefined} ms */
function millis(ms) {
  if (!ms) return NONE;
  if (ms < 0.9995) return `${number(ms * 1000)} µs`;
  return ms < 999.5 ? `${number(ms)} ms` : `${number(ms / 1000)} s`;
}

/** @param {number} seconds */
function span(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** Strings become text, never markup. @param {string} tag @param {string} classes @param {Child[]} children */
function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Element[]} children */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Makes shown like next in place, which keeps focus, selection and scrolling. @param {Node} shown @param {Node} next */
function patch(shown, next) {
  if (shown.isEqualNode(next)) return;
  if (!(shown instanceof Element && next instanceof Element && shown.tagName === next.tagName)) {
    shown.parentNode?.replaceChild(next, shown);
    return;
  }
  for (const name of shown.getAttributeNames()) if (!next.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of next.attributes) shown.setAttribute(name, value);
  const old = [...shown.childNodes], fresh = [...next.childNodes];
  fresh.forEach((child, i) => (old[i] ? patch(old[i], child) : shown.append(child)));
  for (const child of old.slice(fresh.length)) child.remove();
}

const badge = (/** @type {string} */ state, label = "") => el("span", `badge ${tint(state)}`, label + words(state));
const key = (/** @type {string} */ color, /** @type {string} */ text) => el("span", `key ${color}`, text);

/** @param {[label: string, value: string, color?: string | false][]} items */
const figures = (...items) =>
  el("dl", "", ...items.map(([label, value, color]) => el("div", "", el("dt", "", label), el("dd", color || "", value))));

/** @param {string[]} headings @param {Child[][]} rows */
function table(headings, rows, classes = "") {
  const row = (/** @type {string} */ tag, /** @type {Child[]} */ cells) => el("tr", "", ...cells.map((cell) => el(tag, "", cell)));
  return el("div", "scroll", el("table", classes, el("thead", "", row("th", headings)), el("tbody", "", ...rows.map((cells) => row("td", cells)))));
}

/** @param {{color: string, share: number}[]} parts */
function bar(parts) {
  let x = 0;
  return shape("svg", { class: "bar", viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" },
    ...parts.map(({ color, share }) => shape("rect", { class: color, x: (x += share) - share, width: share, height: 1 })));
}

/** @param {string} label @param {string} question @param {string} path @param {object} order */
function action(label, question, path, order) {
  const button = el("button", "", label);
  Object.assign(button.dataset, { question, path, order: JSON.stringify(order) });
  return button;
}

/** @param {Traffic} traffic */
function stages({ stages }) {
  if (!stages) return NONE;
  const total = stages.reduce((sum, stage) => sum + stage.mean_ms, 0);
  const largest = stages.toSorted((a, b) => b.mean_ms - a.mean_ms).filter((stage) => stage.mean_ms >= total / 50).slice(0, 3);
  const view = el("div", "",
    bar(stages.map((stage) => ({ color: tint(stage.name), share: stage.mean_ms / total }))),
    el("div", "keys", ...largest.map((stage) => key(tint(stage.name), `${stage.name} ${millis(stage.mean_ms)}`))));
  view.title = stages.map((stage) => `${stage.name} ${millis(stage.mean_ms)}`).join("\n");
  return view;
}

/** @param {Traffic} traffic */
function causes(traffic) {
  const worst = Object.entries(traffic.causes ?? {}).sort((a, b) => b[1] - a[1]);
  return worst.length > 0 && el("div", "", ...worst.map(([cause, n]) => el("small", "", `${words(cause)} ${rate(n)}`)));
}

const okShare = (/** @type {Traffic} */ t) => (t.rate ? percent(t.ok / t.rate) : NONE);

/** @type {{at: number, traffic: Traffic}[]} */
let past = [];
const CLASSES = /** @type {const} */ (["ok", "refused", "shed", "failed"]);

/** Returns the least round number that is not below x, and whose half is round too. @param {number} x */
function roundUp(x) {
  const power = 10 ** Math.floor(Math.log10(x));
  return power * ([1, 2, 3, 4, 6, 8].find((digit) => digit * power >= x) ?? 10);
}

function chart() {
  const now = past[past.length - 1].at;
  const length = Math.max(Math.ceil((now - past[0].at) / 10_000), 1) * 10_000;
  const top = roundUp(Math.max(1, ...past.map((point) => point.traffic.rate)));
  const edge = (/** @type {number} */ layers) => past.map(({ at, traffic }) => {
    const height = CLASSES.slice(0, layers).reduce((sum, name) => sum + traffic[name], 0);
    return `${1 - (now - at) / length},${1 - height / top}`;
  });
  const ticks = (/** @type {string} */ side, /** @type {string[]} */ labels) => el("div", `axis ${side}`, ...labels.map((label) => el("span", "", label)));
  return el("div", "plot",
    el("div", "keys", el("small", "", "Requests a second"), el("div", "keys", ...CLASSES.map((name) => key(tint(name), name)))),
    ticks("up", [top, top / 2, 0].map(rate)),
    shape("svg", { class: "chart", viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": "Requests a second" },
      shape("path", { d: "M0 0H1M0 .5H1" }),
      ...CLASSES.map((name, i) => shape("polygon", { class: tint(name), points: [...edge(i + 1), ...edge(i).reverse()].join(" ") }))),
    ticks("across", [`${span(length / 1000)} ago`, `${span(length / 2000)} ago`, "now"]));
}

/** @param {string} upstream empty for all @param {number} secondsLeft */
function observeSwitch(upstream, secondsLeft) {
  const what = upstream || "the gateway and every upstream";
  return secondsLeft > 0
    ? action("Enforce again", `Protect ${what} as the config says?`, "observe", { upstream, seconds: 0 })
    : action(`Only observe for ${OBSERVE_MINUTES} min`, `Shed nothing for ${what}, however overloaded, for ${OBSERVE_MINUTES} minutes?`,
      "observe", { upstream, seconds: OBSERVE_MINUTES * 60 });
}

/** @param {Report} r */
function overview(r) {
  const since = (/** @type {string} */ time) => span((Date.parse(r.time) - Date.parse(time)) / 1000);
  const config = r.config.hash ? `config ${r.config.hash}, loaded ${since(r.config.loaded)} ago` : "no config file";
  const t = r.traffic;
  return el("section", "",
    el("header", "line", el("h1", "", "Plateau"), badge(r.draining ? "draining" : "serving"),
      el("span", "muted", `${r.build} · process ${r.pid} · up ${since(r.started)} · ${config}`), observeSwitch("", r.observe_seconds)),
    !!r.config.reload_error && el("p", "alert bad", `The last reload failed, and the old config keeps serving.\n${r.config.reload_error}`),
    r.observe_seconds > 0 && el("p", "alert warn", `The gateway's own protection only observes, for another ${span(r.observe_seconds)}.`),
    ...(r.certificates ?? []).filter((c) => c.error).slice(0, 5).map((c) => el("p", "alert bad", `No new certificate for ${c.name}: ${c.error}`)),
    ...r.shortages.map((s) => el("p", "alert warn", `Self-protection: ${s.message} (${number(s.count)} so far${s.client ? `, last ${s.client}` : ""}).`)),
    el("div", "card overview",
      figures(["Requests", rate(t.rate)], ["OK", okShare(t)], ["Shed", rate(t.shed), t.shed > 0 && "warn"], ["Failed", rate(t.failed), t.failed > 0 && "bad"],
        ["p50", millis(t.latency_ms?.p50)], ["p99", millis(t.latency_ms?.p99)], ["In flight", number(r.in_flight)]),
      chart()));
}

/** @param {Canary} c */
function canaryCard(c) {
  const side = (/** @type {string} */ label, /** @type {Side} */ s) =>
    [el("div", "name", `${label}: ${s.upstream}`), number(s.requests), s.requests ? percent(s.errors / s.requests) : NONE, millis(s.p50_ms), millis(s.p99_ms)];
  return el("div", "card",
    el("div", "line", el("h3", "", c.route), badge(c.state),
      el("span", "muted", `${percent(c.share)} of traffic · step ${c.step} of ${c.steps.length} (${c.steps.map(percent).join(", ")})`)),
    bar([{ color: tint(c.state), share: c.share }]),
    el("p", "", c.reason),
    !!c.store_error && el("p", "alert warn", `The decision cannot be stored: ${c.store_error}`),
    table(["Side", "Requests", "Errors", "p50", "p99"], [side("stable", c.stable), side("canary", c.canary)]));
}

/** @param {string} upstream @param {Server} s */
function serverRow(upstream, s) {
  const order = { upstream, server: s.address };
  return [
    el("div", "name", s.address, s.host !== s.address && el("small", "", s.host)), badge(s.state), number(s.in_flight), number(s.idle_connections),
    s.state === "taken_out"
      ? action("Put back", `Return ${s.address} to ${upstream}?`, "put-back", order)
      : action("Take out", `Send no more requests of ${upstream} to ${s.address}?`, "take-out", order),
  ];
}

/** @param {Upstream} u */
function upstreamCard({ name, traffic: t, overload: o, breaker, servers }) {
  return el("div", "card",
    el("div", "line", el("h3", "", name), badge(o.state, o.state === "off" ? "protection " : ""),
      !!breaker && breaker !== "closed" && badge(breaker, "breaker "),
      o.observe_seconds > 0 && el("span", "badge warn", `only observes for ${span(o.observe_seconds)}`),
      o.state !== "off" && observeSwitch(name, o.observe_seconds)),
    !!o.why && el("p", "alert warn", `${o.state === "shedding" ? "Refusing" : o.state === "holding" ? "Holding" : "Would hold"} ${o.requests?.join(", ") ?? "requests"}: ${o.why}.`),
    figures(["Requests", rate(t.rate)], ["Shed", rate(t.shed), t.shed > 0 && "warn"], ["Failed", rate(t.failed), t.failed > 0 && "bad"],
      ["p50", millis(t.latency_ms?.p50)], ["p99", millis(t.latency_ms?.p99)],
      ["In flight", number(o.in_flight)], ["Limit", o.limit ? number(o.limit) : "none"], ["Queued", number(o.queued)],
      ["Headroom", o.headroom === undefined ? "unknown" : percent(o.headroom)], ["Reuse", percent(t.reuse)]),
    t.stages && stages(t),
    servers.length > 0
      ? table(["Server", "State", "In flight", "Idle connections", ""], servers.map((s) => serverRow(name, s)), "servers")
      : el("p", "alert bad", "There is no server: no name resolves."));
}

/** @param {Report} r */
function view(r) {
  const cards = (/** @type {string} */ title, /** @type {Node[]} */ all) => all.length > 0 && el("section", "", el("h2", "", title), el("div", "cards", ...all));
  const routes = r.routes.map(({ name, upstream, traffic: t }) => [
    el("div", "name", name || "(no route)", upstream && el("small", "", `to ${upstream}`)),
    rate(t.rate), okShare(t), millis(t.latency_ms?.p50), millis(t.latency_ms?.p99), stages(t), causes(t),
  ]);
  const listeners = r.listeners.map((l) => [el("div", "name", l.name), l.address + (l.tls ? " (TLS)" : ""), number(l.connections)]);
  const day = (/** @type {string | undefined} */ time) => time?.slice(0, 10) ?? "none yet";
  const certificates = (r.certificates ?? []).map((c) => [el("div", "name", c.name, el("small", "", `on ${c.listener}`)), day(c.expires), day(c.renews)]);
  const main = el("main", "",
    overview(r),
    cards("Canaries", r.canaries.map(canaryCard)),
    cards("Upstreams", r.upstreams.map(upstreamCard)),
    cards("Routes", [el("div", "card",
      table(["Route", "Requests", "OK", "p50", "p99", "Mean time by stage", "Not OK"], routes, "routes"),
      r.routes_left_out > 0 && el("small", "", `Quieter routes left out: ${number(r.routes_left_out)}. The JSON has them all.`))]),
    cards("Listeners", [el("div", "card", table(["Listener", "Address", `Connections, of ${number(r.connection_limit)} in all`], listeners))]),
    certificates.length > 0 && cards("Certificates", [el("div", "card", table(["Name", "Expires", "Renews"], certificates))]),
    el("small", "", `Traffic is of the last ${span(r.window_seconds)}, and latency of OK requests. Headroom is unknown until an overload has shown the capacity.`));
  main.id = "report";
  return main;
}

/** @param {string} path @param {RequestInit} [options] */
async function ask(path, options) {
  // Without the name and password that the address may hold, which fetch refuses.
  const reply = await fetch(new URL(path, location.origin + location.pathname), { ...options, signal: AbortSignal.timeout(10_000) });
  if (!reply.ok) throw new Error((await reply.text()).trim());
  return reply;
}

const reason = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

async function refresh() {
  const lost = byId("lost");
  try {
    /** @type {Report} */
    const report = await (await ask(`status?routes=${MAX_ROUTES}`)).json();
    const at = Date.now();
    past = [...past.filter((point) => at - point.at < CHART_MS), { at, traffic: report.traffic }];
    patch(byId("report"), view(report));
    lost.hidden = true;
  } catch (error) {
    const last = past.at(-1);
    lost.textContent = `No report from the gateway (${reason(error)}).` + (last ? ` These figures are of ${new Date(last.at).toLocaleTimeString()}.` : "");
    lost.hidden = false;
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const { question, path = "", order } = target.dataset;
  if (!confirm(question)) return;
  try {
    await ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: order });
  } catch (error) {
    alert(reason(error));
  }
});

// A tab that nobody sees asks for nothing, so that the gateway stops measuring.
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, 1000));
}
