// Calls the tools of the MCP servers in codecell's profile: await tools.SERVER.TOOL({...}).
// See protocol/tool_call.h.
'use strict';

const SOCKET = '/run/codecell/tools';

class ToolError extends Error {}
ToolError.prototype.name = 'ToolError';

function exchange(request) {
    return new Promise((resolve) => {
        const pieces = [];

        require('net').connect(SOCKET)
            .on('data', (piece) => pieces.push(piece))
            .on('error', () => {}) // a refusal may come before all has been written
            .on('close', () => resolve(Buffer.concat(pieces).toString()))
            .write(request);
    });
}

async function ask(verb, name, values) {
    const request = `${verb}\t${name.replace(/\s+/g, ' ')}\t${JSON.stringify(values)}\n`;
    const [, kind, listed, rest] = /^(\w*)\n?(\[.*\]\n)?([^]*)$/.exec(await exchange(request));

    if (kind !== 'value')
        throw new ToolError((listed ?? '') + rest || 'codecell gave no reply.');

    const [value, media] = [JSON.parse(rest), JSON.parse(listed)];
    return media.length ? Object.defineProperty(Object(value), 'media', { value: media }) : value;
}

// `then` would make it pass for a promise.
const byName = (make) => new Proxy({}, { get: (_, name) => (typeof name === 'string' && name !== 'then' ? make(name) : undefined) });

exports.ToolError = ToolError;
exports.tools = byName((server) => byName((tool) => (values = {}) => ask('call', `${server}.${tool}`, values)));
exports.find_tools = exports.findTools = (words = '') => ask('find', words, null);
