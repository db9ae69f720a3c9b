// Does run after run in one Node. Each ends as a script would: when nothing is left to do, or with
// its timers and connections dropped if it fails, exits or is interrupted.
'use strict';

const childProcess = require('child_process');
const fs = require('fs');
const Module = require('module');
const net = require('net');
const { Worker } = require('worker_threads');
const { clearAsyncIdStack } = require('internal/async_hooks');
const timers = require('internal/timers');
const { Run, send, onUncaught, flags, CODE_FILE, CHANNEL, MAX_REQUEST, NOTICE, DONE } = require('./node.cjs');
const reload = require('./node_reload.cjs');

const INTERRUPTED = 130;
const DROP_EVERY_MS = 20;
const BUSY_MS = 150;
const MAX_GROUPS = 20;
const TICK_US = 10000;

const pristineConsole = { ...console };
const workers = new Set(); // of this run
let run, runs = 0, dropping, input;

// Runs in a thread. It reads the guest's requests, and cuts short code that does not yield for an
// interrupt.
function watch() {
    const { parentPort, workerData: { heard, CHANNEL, MAX_REQUEST, BUSY_MS } } = require('worker_threads');
    const buffer = Buffer.alloc(MAX_REQUEST);
    let inspector;

    for (let size; (size = require('fs').readSync(CHANNEL, buffer));) {
        const request = buffer.toString('utf8', 0, size);

        Atomics.store(heard, 0, request === 'interrupt' ? 0 : 1);
        parentPort.postMessage(request);
        while (request === 'interrupt' && Atomics.wait(heard, 0, 0, BUSY_MS) === 'timed-out') {
            if (!inspector)
                (inspector = new (require('inspector').Session)()).connectToMainThread();
            inspector.post('Runtime.evaluate', { expression: 'globalThis[Symbol.for("codecell.unwind")]()' });
            inspector.post('Runtime.terminateExecution');
            parentPort.postMessage(request);
        }
    }
}

const heard = new Int32Array(new SharedArrayBuffer(4)).fill(1); // 0 while an interrupt is on its way
const watcher = new Worker(`(${watch})()`, { eval: true, execArgv: [], env: {}, workerData: { heard, CHANNEL, MAX_REQUEST, BUSY_MS } });

// Bash's directory and exported variables, as the last call to it left them.
const bash = {
    stamp: () => fs.statSync(`${__dirname}/state`, { throwIfNoEntry: false })?.mtimeMs,
    directory: process.cwd(),
    variables: { ...process.env },

    follow() {
        if (this.seen !== (this.seen = this.stamp())) {
            const env = { ...this.variables, BASH_ENV: `${__dirname}/prelude.sh` };
            const script = 'builtin printf "%s\\0" "$PWD"; builtin exec /usr/bin/env -0';
            // Given a socket, Bash would read ~/.bashrc in place of that.
            const { stdout } = childProcess.spawnSync('/bin/bash', ['--norc', '-c', script], { input: 's', env, cwd: home, encoding: 'utf8' });
            const [directory, ...entries] = (stdout ?? '').split('\0').slice(0, -1);

            if (directory)
                this.take(directory, Object.fromEntries(entries.map((entry) => entry.split(/=(.*)/s, 2))));
        }
        process.chdir(fs.existsSync(this.directory) ? this.directory : home);
    },

    take(directory, variables) {
        for (const name of Object.keys({ ...this.variables, ...variables }))
            if (variables[name] !== this.variables[name])
                setVariable(name, variables[name]);
        Object.assign(this, { directory, variables });
        Module._initPaths();
    },
};
const home = bash.directory;
bash.seen = bash.stamp();

function setVariable(name, value) {
    if (value === undefined)
        delete process.env[name];
    else
        process.env[name] = value;
}

const inputPipe = `/proc/self/fd/${fs.openSync('/proc/self/fd/0', 'r')}`;

// There is no dup2(), but each takes the lowest free descriptor.
function openPipes() {
    for (const fd of [0, 1, 2]) {
        try {
            fs.closeSync(fd);
        } catch {
            // The code has closed it.
        }
        fs.openSync(fd ? `${__dirname}/${fd}` : inputPipe, fd ? fs.constants.O_WRONLY : 'r');
    }
}

function openInput() {
    const socket = new net.Socket({ fd: 0, readable: true, writable: false, manualStart: true });

    return Object.assign(socket.on('pause', () => socket.unref()).on('resume', () => socket.ref()), { fd: 0 });
}

function linked(first, end) {
    const items = [];

    for (let item = first; item && item !== end; item = item._idleNext)
        items.push(item);
    return items;
}

// Only this run can have left anything that keeps the loop going. Returns whether a server was among it.
function dropPendingWork() {
    const timeouts = Object.values(timers.timerListMap).flatMap((list) => linked(list._idleNext, list));
    const handles = process._getActiveHandles().filter((handle) => !(handle.fd <= 2));

    timeouts.filter((timeout) => timeout.hasRef()).forEach(clearTimeout);
    // One whose callback was cut short is in no list, but still counted.
    process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').forEach(timers.decRefCount);
    linked(timers.immediateQueue.head).forEach(clearImmediate);
    workers.forEach((worker) => worker.removeAllListeners().terminate());
    workers.clear();
    process._getActiveRequests().forEach((request) => request.oncomplete && (request.oncomplete = () => {}));
    input?.destroy();
    for (const handle of handles) {
        handle.unref?.();
        if (handle instanceof net.Socket)
            handle.removeAllListeners().on('error', () => {}).destroy();
        else if (handle instanceof net.Server)
            handle.close();
    }
    return handles.some((handle) => handle instanceof net.Server);
}

// Nothing can catch this.
function cutShort() {
    const inspector = new (require('inspector').Session)();

    clearAsyncIdStack();
    inspector.connect();
    inspector.post('Runtime.terminateExecution');
    for (;;);
}

function stop(status) {
    if (!run || dropping)
        return;

    run.status ??= status;
    // Work that cannot be dropped, such as reading a file, ends at its next await.
    run.unhook = require('v8').promiseHooks.onBefore(cutShort);
    dropping = setInterval(dropPendingWork, DROP_EVERY_MS).unref();
    if (dropPendingWork() && status === INTERRUPTED)
        send(NOTICE, 'A listening server keeps a call from ending. To leave one running in the session, call its unref().');
}

function exit(status) {
    stop(Number(status ?? process.exitCode ?? 0));
    cutShort();
}

// node:test reports once in a process, as that ends.
function runInOwnProcess() {
    const stdio = Array.from({ length: CHANNEL + 1 }, (_, fd) => (fd <= 2 || fd >= CODE_FILE ? fd : 'ignore'));
    const env = { ...process.env, CODECELL_REQUEST: JSON.stringify(run.request.replace('session', 'script')) };

    run.status = childProcess.spawnSync(process.execPath, flags, { stdio, env }).status ?? INTERRUPTED;
}

function restoreOutput() {
    Object.assign(console, pristineConsole);
    for (let depth = 0; depth < MAX_GROUPS; depth++)
        console.groupEnd();
    for (const stream of [process.stdout, process.stderr]) {
        delete stream.write;
        stream._undestroy();
    }
}

function begin(next) {
    run = next;
    watcher.unref();
    restoreOutput();
    workers.clear();
    bash.follow();
    reload.prepare(run.source);
    run.hidden = Object.keys(run.variables).map((name) => [name, process.env[name]]);
    run.listeners = new Set(process.eventNames().flatMap((name) => process.rawListeners(name)));
    runs++;
    if (/['"]node:test['"]/.test(run.source))
        runInOwnProcess();
    else
        run.start(`call-${runs}${run.suffix}`);
}

function donePayload() {
    const [user, system] = fs.readFileSync('/proc/self/stat', 'utf8').split(') ').at(-1).split(' ').slice(13);

    return `${process.resourceUsage().maxRSS} ${(Number(user) + Number(system)) * TICK_US} 0 `;
}

function attempt(ended, step) {
    try {
        step();
    } catch (error) {
        ended.fail(error);
    }
}

function finish() {
    const ended = run;

    // The code's own listeners come next, and may find more to do.
    if (ended && !ended.hasDrained && process.listenerCount('beforeExit') > 1) {
        ended.hasDrained = setImmediate(() => process.removeAllListeners('beforeExit').on('beforeExit', finish));
        return;
    }
    watcher.ref();
    if (!ended)
        return;
    if (!Atomics.load(heard, 0))
        stop(INTERRUPTED);
    ended.unhook?.();
    ended.checkSettled();
    attempt(ended, () => ended.sendResult());
    for (const name of process.eventNames()) {
        for (const listener of process.rawListeners(name).filter((one) => !ended.listeners.has(one))) {
            process.off(name, listener);
            if (name === 'exit')
                attempt(ended, () => listener(ended.status ?? process.exitCode ?? 0));
        }
    }
    for (const name of ended.status ? (ended.declared ?? []) : [])
        if (globalThis[name] === undefined)
            delete globalThis[name];
    ended.hidden.forEach(([name, value]) => setVariable(name, value));
    clearInterval(dropping);
    input?.destroy();

    const status = Number(ended.status ?? process.exitCode ?? 0) & 0xff;
    run = dropping = input = process.exitCode = undefined;
    send(DONE, `${status} ${donePayload()}`);
}

function onRequest(request) {
    if (request === 'interrupt') {
        Atomics.store(heard, 0, 1);
        Atomics.notify(heard, 0);
        stop(INTERRUPTED);
    } else {
        openPipes();
        Module.syncBuiltinESMExports();
        begin(new Run(request));
    }
}

exports.serve = (first) => {
    // Nothing may be left queued for a pipe when the next run's takes its place.
    for (const stream of [process.stdout, process.stderr]) {
        stream._handle.setBlocking(true);
        stream._final = (done) => done();
    }
    globalThis[Symbol.for('codecell.unwind')] = clearAsyncIdStack;
    // A server that keeps no call waiting must not do so through its connections.
    require('diagnostics_channel').subscribe('net.server.socket', ({ socket }) => socket.server?._unref && socket.unref());
    Object.defineProperty(process, 'stdin', { configurable: true, enumerable: true, get: () => (input ??= openInput()) });
    process.exit = exit;
    process.on('SIGINT', () => {}).on('beforeExit', finish);
    onUncaught((error) => {
        if (/FileHandle.*garbage collection/.test(error?.message))
            return; // one that a run which was cut short left open
        if (!run)
            console.error(error);
        else if (run.status === undefined)
            run.fail(error);
        stop();
    });
    watcher.on('message', onRequest);
    setImmediate(() => {
        process.on('worker', (worker) => workers.add(worker));
        begin(first);
    });
};
