/* Ordinary programs work inside the sandbox. */
#include "support/client.h"

#include <grp.h>
#include <pwd.h>

TestSuite(everyday, .timeout = 120);

/* A warning is a failure too: the model would take it for a fault in its own code. */
static void expect_quietly(const struct reply *reply, const char *wanted)
{
    expect_stdout(reply, wanted);
    expect_fields(reply, "{'stderr': ''}");
}

Test(everyday, awk)
{
    expect_quietly(sh(serve(), "seq 3 | awk '{ sum += $1 } END { print sum }'"), "6\n");
}

Test(everyday, git)
{
    expect_quietly(sh(serve(), "cd /tmp; git init -q -b main one; cd one; echo a >a; git add a\n"
                               "git commit -qm first; git clone -q . ../two\n"
                               "git -C ../two log --format=%s"),
                   "first\n");
}

Test(everyday, a_c_compiler)
{
    require_program("cc");
    put_file(in_workspace("hi.c"), "#include <stdio.h>\nint main(void) { puts(\"hi\"); }\n");
    expect_quietly(sh(serve(), "make -s hi && ./hi"), "hi\n");
}

Test(everyday, process_substitution)
{
    expect_quietly(sh(serve(), "paste <(echo a) <(echo b); echo c > >(cat); wait $!"), "a\tb\nc\n");
}

Test(everyday, standard_streams_by_name)
{
    struct client *client = serve();

    expect_fields(
        sh(client, "cat /dev/stdin >/dev/stdout; echo err >/dev/stderr", "{'stdin': 'in'}"),
        "{'stdout': 'in', 'stderr': 'err\\n'}");
    expect_quietly(py(client, "with open('/dev/stdout', 'w') as out: print('hi', file=out)"),
                   "hi\n");
}

Test(everyday, devices)
{
    expect_quietly(sh(serve(), "head -qc 4 /dev/{zero,urandom,null} | wc -c"), "8\n");
}

Test(everyday, multiprocessing)
{
    expect_quietly(py(serve(), "import multiprocessing as mp\n"
                               "def square(n): return n * n\n"
                               "with mp.Pool(2) as pool, mp.Manager() as manager:\n"
                               "    print(manager.list(pool.map(square, [1, 2, 3])))"),
                   "[1, 4, 9]\n");
}

Test(everyday, asyncio_with_a_server_and_a_subprocess)
{
    expect_quietly(py(serve(),
                      "import asyncio\n"
                      "async def greet(_, writer):\n"
                      "    writer.write(b'hi')\n"
                      "    writer.close()\n"
                      "async def main():\n"
                      "    async with await asyncio.start_server(greet, '127.0.0.1', 8000):\n"
                      "        reader, writer = await asyncio.open_connection('localhost', 8000)\n"
                      "        child = await asyncio.create_subprocess_shell('exit 3')\n"
                      "        print(await reader.read(), await child.wait())\n"
                      "        writer.close()\n"
                      "asyncio.run(main())"),
                   "b'hi' 3\n");
}

Test(everyday, sqlite_with_a_write_ahead_log)
{
    expect_quietly(py(serve(), "import sqlite3\n"
                               "db = sqlite3.connect('data.db')\n"
                               "print(*db.execute('pragma journal_mode = wal'))\n"
                               "db.executescript('create table t(n); insert into t values (42)')\n"
                               "print(*db.execute('select n from t'))\n"
                               "db.close()"),
                   "('wal',)\n(42,)\n");
}

Test(everyday, tls_roots)
{
    require("test -e /etc/ssl/certs/ca-certificates.crt");
    expect_quietly(py(serve(), "import ssl\n"
                               "print(len(ssl.create_default_context().get_ca_certs()) > 10)"),
                   "True\n");
}

Test(everyday, a_utf8_locale)
{
    struct client *client = serve();

    expect_quietly(sh(client, "word=naïve; echo ${#word} ${word^^}; locale charmap"),
                   "5 NAÏVE\nUTF-8\n");
    expect_quietly(py(client, "open('é', 'w').write('ü'); print(open('é', 'rb').read())"),
                   "b'\\xc3\\xbc'\n");
}

Test(everyday, the_user_has_a_name_and_a_home)
{
    struct client *client = serve();

    expect_quietly(
        sh(client, "whoami; id -gn; echo ~"),
        fmt("%s\n%s\n%s\n", getpwuid(getuid())->pw_name, getgrgid(getgid())->gr_name, in_home("")));
    expect_quietly(py(client, "import os, pwd\n"
                              "print(pwd.getpwuid(os.getuid()).pw_dir == os.environ['HOME'])"),
                   "True\n");
}

Test(everyday, tar_and_copies_that_keep_modes)
{
    expect_quietly(sh(serve(), "mkdir -p a/b out; echo hi >a/b/f; chmod 750 a/b/f; ln -s b/f a/l\n"
                               "tar czf a.tgz a; tar xpf a.tgz -C out; cp -a out/a /tmp/c\n"
                               "stat -c %a /tmp/c/b/f; cat /tmp/c/l"),
                   "750\nhi\n");
}

Test(everyday, a_pseudo_terminal)
{
    expect_quietly(py(serve(), "import os, subprocess\n"
                               "ours, theirs = os.openpty()\n"
                               "subprocess.run('tty', stdin=theirs)"
                               ".check_returncode()"),
                   "/dev/pts/0\n");
}

Test(everyday, node)
{
    require_program("node");
    expect_quietly(sh(serve(), "node -e 'fs.promises.writeFile(\"f\", \"hi\").then(() =>\n"
                               "    console.log(child_process.execSync(\"cat f\").toString()))'"),
                   "hi\n");
}

Test(everyday, a_directory_beside_the_workspace_is_said_to_be_private)
{
    put_file(in_home("src/app/a"), "");

    struct client *client = serve(.flags = LIST("--workspace", in_home("src/app")));
    expect_notice(sh(client, "cp -r . ../copy"), "~/src/copy is outside the workspace");
    expect_lacks(sh(client, "ls ..; mkdir ../copy/b ~/c")->line, "outside the workspace");
}
