// The JavaScript kernel's driver. It runs code as if it were code.js in the working directory, and
// reports to the guest as codecell_driver.py does (see ../packet.h).
'use strict';

const EventEmitter = require('events');
const fs = require('fs');
const Module = require('module');
const path = require('path');
const { inspect, types } = require('util');
const { compile } = require('./node_compile.cjs');

const [CODE_FILE, CHANNEL] = [254, 255];
const [RESULT, ERROR_TYPE, ERROR_MESSAGE, TRACEBACK, NOTICE, DONE] = [1, 2, 3, 4, 7, 8];
const TOOLS = '/.codecell/tools/codecell.js';
const MAX_REQUEST = 4 << 10;
const MAX_PAYLOAD = 64 << 10;
const MAX_TEXT = 1 << 20;
const MAX_QUOTED = 200;
const UNSETTLED = 13; // as Node exits then
const FRAMES_OF_NODE_AND_OURS = /\n +at (.* \(|async )?(node:|\[eval\]|\/run\/codecell\/).*?(?= \{$|$)/gm;

function send(kind, text) {
    const cut = text.length > MAX_TEXT ? `\n[${text.length - MAX_TEXT} characters left out]` : '';
    const data = Buffer.from(text.slice(0, MAX_TEXT) + cut);

    for (let at = 0; at < (data.length || 1); at += MAX_PAYLOAD)
        fs.writeSync(CHANNEL, Buffer.concat([Buffer.of(kind), data.subarray(at, at + MAX_PAYLOAD)]));
}

class Run {
    status; // once it is known to be no success, or the code has said so
    value;
    #isPending = false;

    // `variables` are for this run alone.
    constructor(request) {
        const [, mode, size, list] = /^(\w+) (\d+) (.*)$/s.exec(request);
        const entries = list.split('\0').slice(0, -1).map((entry) => entry.split(/=(.*)/s, 2));
        const { CODECELL_FILE, CODECELL_SUFFIX, ...variables } = Object.fromEntries(entries);
        const code = Buffer.alloc(Number(size));

        fs.readSync(CODE_FILE, code, 0, code.length, 0);
        this.source = code.toString().replace(/^\ufeff/, '');
        this.request = request;
        this.isInSession = mode === 'session';
        this.file = CODECELL_FILE;
        this.suffix = CODECELL_SUFFIX;
        this.variables = variables;
    }

    // `name` is for stack traces. Whatever the code throws is left uncaught, as in a script.
    start(name) {
        const main = new Module('.');

        main.filename = this.file ?? path.resolve(`code${this.suffix}`);
        main.paths = Module._nodeModulePaths(path.dirname(main.filename));
        this.name = name ?? main.filename;
        process.mainModule = main;
        process.argv[1] = main.filename;
        Object.assign(process.env, this.variables);

        const pending = compile(this, main)();
        this.#isPending = types.isPromise(pending);
        if (this.#isPending)
            pending.then(() => (this.#isPending = false), (error) => process.nextTick(() => { throw error; }));
    }

    // A promise that has a name may have a handler, which one made from it would lack.
    keepValue(value, isNamed) {
        if (types.isPromise(value) && !isNamed)
            value.then((settled) => this.keepValue(settled));
        // What a server, a stream or a timer holds is not what the code was after.
        else if (types.isProxy(value) || !(value instanceof EventEmitter || value?.constructor?.prototype?.hasRef))
            this.value = value;
    }

    fail(error, status = 1) {
        const isError = error instanceof Error || types.isNativeError(error);
        // Rewriting has moved the columns.
        const trace = inspect(error).replace(FRAMES_OF_NODE_AND_OURS, '').replace(/((?:code|call-\d+)\.\w+:\d+):\d+/g, '$1');
        const number = error?.codeLine ?? parseInt(trace.split(`${this.name}:`)[1], 10);
        const line = this.source.split('\n')[number - 1]?.trim().slice(0, MAX_QUOTED);

        this.status = status;
        send(ERROR_TYPE, isError ? String(error.name === 'Error' ? error.constructor.name : error.name) : 'Uncaught');
        send(ERROR_MESSAGE, isError ? String(error.message) : trace);
        send(TRACEBACK, `${line ? `${this.name}:${number}\n    ${line}\n` : ''}${isError ? '' : 'Uncaught '}${trace}\n`);
    }

    // For when nothing is left to do.
    checkSettled() {
        if (this.#isPending && this.status === undefined)
            this.fail(new Error('a top-level await waits for what will never happen'), UNSETTLED);
    }

    // A script that is run from its file prints no more than under Node.
    sendResult() {
        if (this.status === undefined && this.value !== undefined && !this.file)
            send(RESULT, inspect(this.value, { depth: 4, breakLength: 120 }));
    }
}

// Unless the code has a handler of its own.
function onUncaught(handle) {
    process.on('uncaughtException', (error) => {
        if (process.listenerCount('uncaughtException') === 1)
            handle(error);
    });
}

function runAsScript(run) {
    onUncaught((error) => {
        run.fail(error);
        process.exit(run.status);
    });
    process.on('beforeExit', () => (run.hasDrained = true));
    process.on('exit', () => {
        if (run.hasDrained)
            run.checkSettled();
        if (run.status)
            process.exitCode = run.status;
        else if (run.hasDrained)
            run.sendResult();
    });
    run.start();
}

Object.assign(exports, { Run, send, onUncaught, CODE_FILE, CHANNEL, MAX_REQUEST, NOTICE, DONE });

// A session passes a request on when it needs a process of its own.
exports.run = () => {
    const buffer = Buffer.alloc(MAX_REQUEST);
    const passed = JSON.parse(process.env.CODECELL_REQUEST ?? 'null');
    const run = new Run(passed ?? buffer.toString('utf8', 0, fs.readSync(CHANNEL, buffer)));

    delete process.env.CODECELL_REQUEST;
    exports.flags = process.execArgv;
    process.execArgv = [];
    if (fs.existsSync(TOOLS))
        Object.assign(globalThis, require(TOOLS));
    if (run.isInSession)
        require('./node_session.cjs').serve(run);
    else
        runAsScript(run);
};
