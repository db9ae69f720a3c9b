// Turns code into a function, with every statement on the line where it was. Each call has a scope
// of its own, as a script has. In a session, what it declares at the top is also left as a global.
'use strict';

const Module = require('module');
const path = require('path');
const { pathToFileURL } = require('url');
const { Parser } = require('internal/deps/acorn/acorn/dist/acorn');

const HOST = '__codecell';

// Libraries read these as globals, so the code's own are passed to later calls as arguments.
const RESERVED = new Set([
    ...Object.getOwnPropertyNames(globalThis).filter((name) => !Module.builtinModules.includes(name)),
    ...'process console crypto module require exports __filename __dirname'.split(' '),
    ...'window document self define navigator location'.split(' '),
]);

const bindings = new Map(); // of the names that have to stay in their call's scope

// Functions from earlier calls see a name's new value too, through their `setters`.
function keep(name, get, set) {
    const binding = { get, setters: bindings.get(name)?.setters ?? [] };
    const assign = (value) => binding.setters.forEach((setter) => setter(value));

    assign(get());
    if (set)
        binding.setters.push(set);
    bindings.set(name, binding);
    if (RESERVED.has(name))
        return;
    Object.defineProperty(globalThis, name, {
        configurable: true,
        get: () => binding.get(),
        set(value) {
            assign(value);
            binding.get = () => value;
        },
    });
}

function stripTypes(source) {
    const { emitWarning } = process;

    if (!Module.stripTypeScriptTypes)
        throw new Error(`TypeScript needs Node 22.13 or later, and this is ${process.version}. Use JavaScript.`);
    process.emitWarning = () => {}; // that it is experimental
    try {
        return Module.stripTypeScriptTypes(source);
    } catch (error) {
        if (error.code !== 'ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX' || parseInt(process.versions.node, 10) > 25)
            throw error;
        return Module.stripTypeScriptTypes(source, { mode: 'transform' }); // which moves lines
    } finally {
        process.emitWarning = emitWarning;
    }
}

// `await` may also be a name, outside a module.
function parse(source) {
    const options = { ecmaVersion: 'latest', allowReturnOutsideFunction: true, allowImportExportEverywhere: true };

    try {
        return Parser.parse(source, { ...options, allowAwaitOutsideFunction: true });
    } catch (error) {
        try {
            return Parser.parse(source, options);
        } catch {
            const plain = new SyntaxError(error.message);

            plain.stack = `SyntaxError: ${error.message}`;
            throw Object.defineProperty(plain, 'codeLine', { value: error.loc?.line });
        }
    }
}

function walk(node, visit, isTop = true) {
    visit(node, isTop);
    for (const child of Object.values(node).flat())
        if (typeof child?.type === 'string')
            walk(child, visit, isTop && !/Function|StaticBlock/.test(node.type));
}

function namesIn(pattern) {
    if (pattern?.type === 'Identifier')
        return [pattern.name];
    if (!pattern)
        return [];
    return (pattern.elements ?? pattern.properties ?? [pattern.value ?? pattern.left ?? pattern.argument]).flatMap(namesIn);
}

class Rewriter {
    edits = []; // each a start, an end and a text
    header = '';
    imports = [];
    globals = [];
    assigned = new Set();
    isAsync = false;
    isStrict = false;

    constructor(source, keepsNames) {
        const tree = parse(source);

        Object.assign(this, { source, keepsNames });
        walk(tree, (node, isTop) => {
            this.isAsync ||= isTop && (node.type === 'AwaitExpression' || node.await || node.kind === 'await using');
            if (/^(Assignment|Update)Expression|^For(In|Of)/.test(node.type))
                namesIn(node.left ?? node.argument).forEach((name) => this.assigned.add(name));
            if (keepsNames && isTop && node.kind === 'var' && !tree.body.some((top) => top === node || top.declaration === node))
                this.header += node.declarations.flatMap(({ id }) => namesIn(id)).map((name) => this.keeping(name)).join('');
            if (node.type === 'MetaProperty' && node.meta.name === 'import')
                this.edits.push([node.start, node.end, `${HOST}.meta`]);
        });
        for (const node of tree.body)
            this.statement(node, node === tree.body.at(-1));
    }

    insert(at, text) {
        this.edits.push([at, at, text]);
    }

    replace(start, end, text) {
        this.edits.push([start, end, text + this.source.slice(start + text.length, end).replace(/[^\n]/g, ' ')]);
    }

    // Without its semicolon.
    endOf(node) {
        return node.end - (this.source[node.end - 1] === ';');
    }

    keeping(name, isConstant) {
        return `;${HOST}.keep("${name}",()=>${name}${isConstant ? '' : `,${HOST}=>${name}=${HOST}`});`;
    }

    statement(node, isLast) {
        this.isStrict ||= node.directive === 'use strict' || /^(Import|Export)/.test(node.type);
        if (node.type === 'ExpressionStatement' && isLast) {
            this.insert(node.start, `${HOST}.result((`);
            this.insert(this.endOf(node), `),${node.expression.type === 'Identifier'})`);
        } else if (node.declaration?.type.endsWith('Declaration') && node.declaration.id !== null) {
            this.replace(node.start, node.declaration.start, ';');
            this.statement(node.declaration);
        } else if (node.type === 'ExportDefaultDeclaration') {
            this.replace(node.start, this.source.indexOf('default', node.start) + 'default'.length, '0,');
            this.insert(node.end, ';');
        } else if (/^(Import|Export)/.test(node.type)) {
            this.replace(node.start, node.end, ';');
            if (node.source)
                this.imports.push(node);
        } else if (this.keepsNames && node.type.endsWith('Declaration')) {
            this.declaration(node);
        }
    }

    declaration(node) {
        const names = (node.declarations ?? [node]).flatMap(({ id }) => namesIn(id));
        const isConstant = node.kind === 'const' || node.kind?.endsWith('using');
        const staysLocal = node.kind?.endsWith('using') || names.some((name) => RESERVED.has(name) || (isConstant && this.assigned.has(name)));

        if (node.type === 'FunctionDeclaration') {
            this.header += this.keeping(names[0]);
        } else if (staysLocal) {
            this.insert(node.end, names.map((name) => this.keeping(name, isConstant)).join(''));
        } else if (node.type === 'ClassDeclaration') {
            this.globals.push(...names);
            this.insert(node.start, `${names[0]}=`);
            this.insert(node.end, ';');
        } else {
            this.globals.push(...names);
            this.replace(node.start, node.start + node.kind.length, '0,(');
            for (const { init, end } of node.declarations)
                if (!init && node.kind === 'let')
                    this.insert(end, '=void 0');
            this.insert(node.declarations.at(-1).end, ');');
        }
    }

    // The sort is stable, so what is inserted at one place stays in order.
    text() {
        let [text, at] = ['', 0];

        for (const [start, end, insert] of this.edits.sort((a, b) => a[0] - b[0] || (a[1] > a[0]) - (b[1] > b[0]))) {
            text += this.source.slice(at, start) + insert;
            at = end;
        }
        return `${this.isStrict ? '"use strict";' : ''}${this.header}${text}${this.source.slice(at)}`;
    }
}

async function importAll(nodes, load) {
    for (const { source, attributes, specifiers, type } of nodes) {
        const pairs = (attributes ?? []).map(({ key, value }) => [key.name ?? key.value, value.value]);
        const namespace = await load(source.value === 'codecell' ? require.resolve('codecell') : source.value, { with: Object.fromEntries(pairs) });

        for (const { type: kind, imported, local } of type === 'ImportDeclaration' ? specifiers : []) {
            const name = kind === 'ImportDefaultSpecifier' ? 'default' : (imported?.name ?? imported?.value);

            if (name && !(name in namespace))
                throw new SyntaxError(`The module '${source.value}' has no export named '${name}'`);
            keep(local.name, () => (name ? namespace[name] : namespace));
        }
    }
}

// Returns a function that runs the code as the module `main`, and returns a promise if it waits.
exports.compile = (run, main) => {
    const source = run.source.replace(/^(\s*)#!/, '$1//');
    const code = new Rewriter(/^\.[cm]?ts$/.test(run.suffix) ? stripTypes(source) : source, run.isInSession);
    const evaluate = (text) => main._compile(`return ${text}`, main.filename);
    const host = {
        keep,
        result: (value, isNamed) => run.keepValue(value, isNamed),
        meta: {
            url: pathToFileURL(main.filename).href,
            filename: main.filename,
            dirname: path.dirname(main.filename),
            main: true,
            resolve: (name) => new URL(/^\.|^node:/.test(name) ? name : pathToFileURL(Module._resolveFilename(name, main)), host.meta.url).href,
        },
    };

    function start() {
        const passed = [...bindings.keys()].filter((name) => RESERVED.has(name));
        const label = run.isInSession ? `\n//# sourceURL=${run.name}` : '';
        const body = evaluate(`(${HOST},${passed})=>${code.isAsync ? 'async' : ''}()=>{${code.text()}\n}${label}`);

        run.declared = code.globals.filter((name) => !(name in globalThis));
        run.declared.forEach((name) => (globalThis[name] = undefined));

        const returned = body(host, ...passed.map((name) => bindings.get(name).get()))();
        return code.isAsync ? returned : undefined;
    }

    return code.imports.length ? () => importAll(code.imports, evaluate('(name,options)=>import(name,options)')).then(start) : start;
};
