// Has a session load the project's modules again once any has changed, as a new script would. This
// file is also the hooks for `import`, which older Nodes run in a thread of their own.
'use strict';

const fs = require('fs');
const Module = require('module');
const { fileURLToPath, pathToFileURL } = require('url');

const CLOCK_LAG_MS = 20; // of file times

const isTheProjects = (file) => !file.includes('/node_modules/') && !/^\/(run\/|\.)codecell\//.test(file);
const stamp = (file) => fs.statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? Infinity;

const imported = new Map();
let generation = 0;

// A module cannot be unloaded, so a changed one gets a new address.
function readdress(resolved, { parentURL, conditions }) {
    if (!resolved.url.startsWith('file:') || !isTheProjects(resolved.url) || [...conditions].includes('require'))
        return resolved;
    if (/\/code\.\w+$/.test(parentURL) && [...imported].some(([file, then]) => stamp(file) !== then)) {
        imported.clear();
        generation++;
    }

    const url = new URL(resolved.url);
    if (!imported.has(fileURLToPath(url)))
        imported.set(fileURLToPath(url), stamp(fileURLToPath(url)));
    if (generation)
        url.searchParams.set('version', generation);
    return { ...resolved, url: url.href };
}

exports.resolve = (specifier, context, next) => {
    const resolved = next(specifier, context);

    return resolved.then ? resolved.then((found) => readdress(found, context)) : readdress(resolved, context);
};

let lastRunAt = 0, hasHooks = false;

exports.prepare = (source) => {
    const required = Object.keys(require.cache).filter(isTheProjects);

    if (required.some((file) => stamp(file) >= lastRunAt - CLOCK_LAG_MS))
        required.forEach((file) => delete require.cache[file]);
    lastRunAt = Date.now();
    if (hasHooks || !/\bimport\b[^;]*?['"`][./]/.test(source))
        return;
    hasHooks = true;
    if (Module.registerHooks)
        Module.registerHooks({ resolve: exports.resolve });
    else
        Module.register?.(pathToFileURL(__filename));
};
