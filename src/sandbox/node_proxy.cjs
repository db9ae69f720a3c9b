// Sends Node's own HTTP clients through the sandbox's proxy. Only recent releases can be told to
// use one, and some of those warn at every start. Every Node loads this through NODE_OPTIONS.
"use strict";

const proxy = process.env.HTTPS_PROXY;
const direct = (process.env.NO_PROXY || "").split(",");

function connect(options, secure, done) {
  const host = (options.hostname || options.host || "localhost").replace(/^\[|\]$/g, "");
  const port = Number(options.port) || (secure ? 443 : 80);
  const [net, tls] = [require("net"), require("tls")];

  function ready(socket) {
    if (!secure) return done(null, socket);
    const servername = options.servername || (net.isIP(host) ? undefined : host);
    const stream = tls.connect({ ...options, path: undefined, host, servername, socket });
    stream.once("error", done).once("secureConnect", () => done(null, stream.off("error", done)));
  }

  if (options.socketPath || direct.includes(host) || options.method === "CONNECT") {
    const socket = options.socketPath ? net.connect(options.socketPath) : net.connect(port, host);
    socket.once("error", done).once("connect", () => ready(socket.off("error", done)));
    return;
  }
  const path = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  require("http")
    .request(proxy, { method: "CONNECT", path, headers: { host: path }, agent: false })
    .once("error", done)
    .once("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return ready(socket);
      socket.destroy();
      done(new Error(`the proxy answered ${statusCode} for ${path}`));
    })
    .end();
}

// The agent of https is reached through the class that it extends, since loading it takes 7 ms.
function routeAgents() {
  const http = require("http");
  const { createSocket } = http.Agent.prototype;

  http.Agent.prototype.createSocket = function (...args) {
    const secure = this.protocol === "https:";
    const { Agent, globalAgent } = secure ? require("https") : http;

    if (this === globalAgent && this.createConnection === Agent.prototype.createConnection) {
      this.createConnection = (options, done) => void connect(options, secure, done);
    }
    return createSocket.apply(this, args);
  };
}

function routeFetch() {
  const plain = globalThis.fetch;
  // Where both are set, the older is a wrapper around the newer.
  const installed = () => [2, 1].map((version) => globalThis[Symbol.for(`undici.globalDispatcher.${version}`)]).find(Boolean);
  let dispatcher;

  globalThis.fetch = function fetch(resource, options) {
    if (dispatcher === undefined) {
      const theirs = installed(); // of a program that has set its own
      new Headers(); // which loads the client
      const through = (target, done) => connect(target, target.protocol === "https:", done);
      dispatcher = theirs && theirs.constructor.name !== "Agent" ? null : new (installed().constructor)({ connect: through });
    }
    return plain(resource, dispatcher ? { dispatcher, ...options } : options);
  };
}

if (proxy && process.release.name === "node" && !process.versions.bun && !process.versions.deno) {
  routeAgents();
  if (globalThis.fetch) routeFetch();
}
