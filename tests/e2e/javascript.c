/* The JavaScript kernel. */
#include "support/client.h"

#define js(client, ...) run_code(client, "js", (const char *[2]){ __VA_ARGS__ })

TestSuite(javascript, .timeout = 120);

static struct client *polyglot(void)
{
    require_program("node");
    return serve(.flags = LIST("--profile", "polyglot"));
}

static void expect_value(struct client *client, const char *code, const char *value)
{
    expect_text(field_text(js(client, code, IN_SESSION), "result"), value);
}

Test(javascript, a_script_behaves_the_same_in_a_session_and_again)
{
    static const char *const cases[][2] = {
        { "const a = 1; setTimeout(() => console.log('late'), 30); console.log(a)", "1\nlate\n" },
        { "console.log(require('fs').readFileSync(0, 'utf8'), require.main === module)",
          "in true\n" },
        { "console.log(fs.readFileSync('/dev/stdin', 'utf8'))", "in\n" },
        { "import {stdin} from 'process'; stdin.on('data', (text) => console.log(`${text}`))",
          "in\n" },
        { "const a = 1; try { a = 2 } catch (error) { console.log(error.name) }", "TypeError\n" },
        { "process.on('exit', () => console.log('b')); console.log('a')", "a\nb\n" },
        { "setInterval(() => {}, 9); setTimeout(() => { try { process.exit() } finally { "
          "console.log(1) } })",
          "" },
        { "Promise.resolve().then(() => console.log('b')); process.nextTick(console.log, 'a')",
          "a\nb\n" },
        { "process.stdout.end('a')", "a" },
        { "const log = console.log; console.group(); console.log = (x) => log(x + 1); "
          "console.log(1)",
          "  2\n" },
        { "fs.promises.readFile('counter.mjs').then(console.log); fs.stat('.', console.log); "
          "process.exit()",
          "" },
        { "new worker_threads.Worker('for (;;);', {eval: true}).on('online', () => process.exit())",
          "" },
        { "new async_hooks.AsyncLocalStorage().run(1, () => setTimeout(() => process.exit()))",
          "" },
        { "process.once('beforeExit', () => setTimeout(console.log, 5, 'late'))", "late\n" },
        { "const p = Promise.reject(1); p.catch(console.log); p", "1\n" },
        { "child_process.execSync('echo kid', {stdio: 'inherit'})", "kid\n" },
        { "#!/usr/bin/env node\nconsole.log(f()); function f() { return 1 }\nreturn; f(f)", "1\n" },
        { "export const a = 1; export default class {}\nconsole.log(import.meta.url.slice(-8))",
          "/code.js\n" },
        { "import {count, add} from './counter.mjs'; const was = count; add(); console.log(count - "
          "was)",
          "1\n" },
    };
    struct client *client = polyglot();

    put_file(in_workspace("counter.mjs"), "export let count = 0; export const add = () => count++");
    ARRAY_FOREACH(c, cases) {
        expect_stdout(js(client, (*c)[0], "{'stdin': 'in'}"), (*c)[1]);
        for (int again = 0; again < 2; again++) {
            const struct reply *reply = js(client, (*c)[0], "{'stdin': 'in', 'session': 'a'}");

            expect_stdout(reply, (*c)[1]);
            expect_fields(reply, "{'state_lost': null}");
        }
    }
}

Test(javascript, declarations_and_imports_last_and_can_be_replaced)
{
    struct client *client = polyglot();

    expect_ok(js(client,
                 "import {join} from 'node:path'\n"
                 "const {a, b: [c = 3]} = await {a: 1, b: []}, URL = 'mine'\n"
                 "let n = 0, unset\n"
                 "class Box {}\n"
                 "function step() { return 1 }\n"
                 "function add() { return n += step() }",
                 IN_SESSION));
    expect_value(client,
                 "[a, c, unset, Box.name, join('x', 'y'), URL, typeof globalThis.URL].join()",
                 "'1,3,,Box,x/y,mine,function'");
    expect_value(client, "const n = 10; function step() { return 2 }\nadd()", "12");
    expect_value(client, "const step = () => 5; add()", "17");
    js(client, "try { var nested = await 3 } catch {}", IN_SESSION);
    expect_value(client, "nested", "3");
    js(client, "const lost = missing()", IN_SESSION);
    expect_field_has(js(client, "lost", IN_SESSION), "error/message", "lost is not defined");
}

Test(javascript, the_last_value_is_the_result_unless_it_is_a_handle)
{
    struct client *client = polyglot();

    expect_fields(js(client, "({a: [1]});"), "{'result': '{ a: [ 1 ] }'}");
    expect_fields(js(client, "new Promise((done) => setTimeout(done, 9, 42))"), "{'result': '42'}");
    expect_fields(js(client, "setTimeout(() => {})"), "{'status': 'ok', 'result': null}");
    put_file(in_workspace("tools/six.js"), "module.exports = 6");
    put_file(in_workspace("tools/main"),
             "#!/usr/bin/env node\nprocess.stdout.write(`${require('./six')}`)");
    expect_text(cli("run", "--profile", "polyglot", "tools/main").out, "6");
}

Test(javascript, an_error_names_its_line_and_ends_what_is_pending)
{
    struct client *client = polyglot();

    for (const char *const *where = LIST("{}", IN_SESSION); *where; where++) {
        const struct reply *reply =
            js(client, "setInterval(() => {}, 9)\nawait 0; throw new RangeError('boom')", *where);

        expect_fields(reply,
                      "{'exit_code': 1, 'error': {'type': 'RangeError', 'message': 'boom'}}");
        expect_field_has(reply, "error/traceback", ".js:2\n    await 0; throw");
        expect_lacks(reply->text, "node:");
        expect_lacks(reply->text, "codecell/");
        expect_field_has(js(client, "\nlet a = ;", *where), "error/traceback", "let a = ;");
        expect_field_has(js(client, "import {no} from 'fs'", *where), "error/message", "'no'");
        expect_fields(js(client, "throw 7", *where), "{'error': {'message': '7'}}");
        expect_fields(js(client, "await new Promise(() => {})", *where), "{'exit_code': 13}");
        expect_fields(js(client, "require('node:test')('a', () => { throw 1 })", *where),
                      "{'exit_code': 1}");
        expect_fields(js(client, "process.exitCode = 4", *where), "{'exit_code': 4}");
    }
}

Test(javascript, a_timeout_keeps_the_state_and_leaves_nothing_going)
{
    static const char *const endless[] = {
        "for (;;);",
        "await 0; for (;;);",
        "for (;;) await 0",
        "setInterval(() => { for (;;); })",
        "setInterval(console.log, 20, 'tick')",
        "for (;;) await fs.promises.stat('/')",
        "http.createServer().listen(8000)",
        "http.createServer().listen(8000)",
        "child_process.execSync('sleep 60')",
    };
    struct client *client = polyglot();

    js(client, "const kept = 42", IN_SESSION);
    ARRAY_FOREACH(code, endless) {
        expect_fields(js(client, *code, "{'session': 'a', 'timeout': 0.3}"),
                      "{'status': 'timeout', 'state_lost': null}");
        expect_fields(
            js(client, "await new Promise((done) => setTimeout(done, 50)); kept", IN_SESSION),
            "{'result': '42', 'stdout': ''}");
    }
    expect_fields(js(client, "process.kill(process.pid, 9)", IN_SESSION), "{'state_lost': true}");
    expect_value(client, "typeof kept", "'undefined'");
}

Test(javascript, a_session_follows_bash_and_edited_modules)
{
    const char *code = "import e from './e.mjs'; [process.env.SHADE, require('./c.cjs'), e].join()";
    struct client *client = polyglot();

    put_file(in_workspace("sub/c.cjs"), "module.exports = 1");
    put_file(in_workspace("sub/e.mjs"), "export {default} from './f.mjs'");
    put_file(in_workspace("sub/f.mjs"), "export default 1");
    js(client, "http.createServer((_, r) => r.end('up')).listen(8000).unref()", IN_SESSION);
    expect_stdout(sh(client, "cd sub; export SHADE=teal; curl -s localhost:8000", IN_SESSION),
                  "up");
    expect_value(client, code, "'teal,1,1'");
    sh(client, "unset SHADE; sed -i s/1/2/ c.cjs f.mjs", IN_SESSION);
    expect_value(client, code, "',2,2'");
    expect_text_has(
        call_tool(client, "history", "{'action': 'checkpoint', 'name': 'c', 'session': 'a'}"),
        "JavaScript's variables");
}

/* Node and the next Bash both load the state, and many variables make that take long enough to
 * overlap. */
Test(javascript, a_session_follows_bash_while_the_next_bash_starts)
{
    struct client *client = polyglot();

    js(client, "1", IN_SESSION);
    for (int round = 0; round < 6; round++) {
        sh(client, "export V{1..1500}=1", IN_SESSION);
        expect_value(client, "Object.keys(process.env).filter(n => /^V\\d/.test(n)).length",
                     "1500");
        sh(client, "unset V{1..1500}", IN_SESSION);
        expect_value(client, "Object.keys(process.env).filter(n => /^V\\d/.test(n)).length", "0");
    }
}

Test(javascript, input_that_is_not_read_does_not_reach_the_next_call)
{
    struct client *client = polyglot();

    js(client, "1", "{'session': 'a', 'stdin': 'unread'}");
    expect_value(client, "fs.readFileSync(0, 'utf8')", "''");
}

Test(javascript, typescript_runs_or_the_version_is_named)
{
    struct client *client = polyglot();
    const struct reply *reply =
        run_code(client, "ts", (const char *[2]){ "interface A {}\nconst a: number = 6; a * 7" });

    if (streq(field_text(js(client, "!!require('module').stripTypeScriptTypes"), "result"), "true"))
        expect_fields(reply, "{'result': '42', 'stderr': ''}");
    else
        expect_field_has(reply, "error/message", "Node 22.13");
}
