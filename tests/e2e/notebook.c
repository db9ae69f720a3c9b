/* Code as models write it: in Markdown, and with a notebook's habits. */
#include "support/client.h"

TestSuite(notebook, .timeout = 120);

Test(notebook, a_fence_comes_off_and_names_the_language)
{
    struct client *client = serve();

    expect_stdout(sh(client, "```bash\necho touch surprise\n```"), "touch surprise\n");
    expect_stdout(py(client, "\n~~~ SH\r\necho $((6 * 7))\n~~~\n"), "42\n");
    expect_stdout(sh(client, "  ```\n  cat <<'EOF'\n  ```\n  EOF\n  ```"), "```\n");
    expect_field_has(py(client, "```python\nx = 1\n1 / 0\n```"), "error/traceback", "line 3");
    expect_fields(py(serve(.profile = "{'extends': 'strict'}"), "```bash\necho hi\n```"),
                  "{'error': {'type': 'SyntaxError'}}");
    cr_expect_not(exists(in_workspace("surprise")));
}

Test(notebook, bash_with_prose_or_several_blocks_is_refused)
{
    struct client *client = serve();

    expect_refusal(sh(client, "Here's how. It's:\n```bash\necho touch surprise\n```"), "fence");
    expect_refusal(sh(client, "```\necho 'a'\n```\ntouch surprise\n```\necho b\n```"), "fence");
    expect_refusal(sh(client, "# don't\ncat <<E\nE\n```\necho touch surprise\n```"), "fence");
    expect_stdout(sh(client, "echo \"it's\" '\n```'"), "it's \n```\n");
    expect_stdout(sh(client, "echo \"$(cat <<'E'\n```\nE\n)\""), "```\n");
    cr_expect_not(exists(in_workspace("surprise")));
}

Test(notebook, an_indent_comes_off_only_where_it_is_an_error)
{
    struct client *client = serve();

    expect_fields(py(client, "# note\n\tif 1:\n\t\tx = 6\n\n\tx * 7\n"), "{'result': '42'}");
    expect_stdout(sh(client, "  echo $((1<<3)) 'a\n  b'"), "8 a\n  b\n");
    expect_stdout(sh(client, "  cat <<EOF\n  a\nEOF"), "  a\n");
}

Test(notebook, commands_run_in_their_place_with_the_codes_variables)
{
    struct client *client = serve();
    const struct reply *reply = py(client, "name = 'a b'\n"
                                           "for n in range(2):\n"
                                           "    print(n)\n"
                                           "    !echo {name} $n '$n' | awk '{print $2, $3, $4}'\n"
                                           "lines = !printf '%s\\n' x \\\n y\n"
                                           "!exit 3\n"
                                           "lines");

    expect_stdout(reply, "0\nb 0 $n\n1\nb 1 $n\n");
    expect_text(field_text(reply, "result"), "['x', 'y']");
    expect_notice(reply, "line 7 exited with 3");
}

Test(notebook, what_only_looks_like_a_magic_is_left)
{
    const struct reply *reply = py(serve(), "%matplotlib inline\n"
                                            "text = '''it's\n!kept'''  # (\n"
                                            "n = (7\n%pwd\n!= 3) if (pwd := 4) else 0\n"
                                            "print(text, n, 9 \\\n%pwd)\n"
                                            "!echo (\n"
                                            "1 / 0");

    expect_fields(reply, "{'error': {'type': 'ZeroDivisionError'}}");
    expect_text(field_text(reply, "stdout"), "it's\n!kept False 1\n");
    expect_field_has(reply, "error/traceback", "line 10");
}

Test(notebook, line_magics_act_on_the_session)
{
    struct client *client = serve();

    put_file(in_workspace("a b/file"), "");
    expect_ok(py(client, "%cd \"a b\"\n%env SHADE=deep teal\n%time x = 6 * 7", IN_SESSION));
    expect_stdout(py(client, "!ls; echo $SHADE {x}", IN_SESSION), "file\ndeep teal 42\n");
    expect_fields(py(client, "def f():\n  %time y = 5\n  return y\nf()"), "{'result': '5'}");
    expect_stdout(py(client, "%env A=x$HOME\n![ $A = x$HOME ] && echo same"), "same\n");
    expect_fields(py(client, "%time x + 1", IN_SESSION), "{'result': '43'}");
    expect_text_has(py(client, "%timeit -n 5 -r 2 x + 1", IN_SESSION), "2 runs, 5 loops each");
    expect_text_has(py(client, "%pip --version", IN_SESSION), "pip ");
    expect_text_has(py(client, "pip install --no-index nothing", IN_SESSION), "No matching");
}

Test(notebook, cell_magics_keep_their_line_numbers)
{
    struct client *client = serve();

    expect_fields(py(client, "\n%%bash\nread -r x; echo $x $LINENO; exit 5", "{'stdin': 'in'}"),
                  "{'stdout': 'in 3\\n', 'exit_code': 5}");
    expect_field_has(py(client, "%%time\nx = 0\n1 / x"), "error/traceback", "line 3");
    expect_ok(py(client, "%%writefile a.py\n!text"));
    expect_file("a.py", "!text\n");
}

Test(notebook, with_an_unknown_magic_nothing_runs)
{
    const struct reply *reply = py(serve(), "!touch ran\n%debug");

    expect_fields(reply, "{'error': {'type': 'SyntaxError'}, 'files': null}");
    expect_notice(reply, "%timeit");
}

Test(notebook, code_has_a_file_name)
{
    struct client *client = serve();

    put_file(in_workspace("data"), "near");
    expect_stdout(py(client, "import pathlib\n"
                             "print((pathlib.Path(__file__).parent / 'data').read_text())"),
                  "near\n");
    expect_stdout(py(client, "print(open(__file__).read(10))"), "print(open\n");
}

Test(notebook, spawned_workers_find_the_codes_functions)
{
    const char *code = "import multiprocessing\n"
                       "!echo once\n"
                       "FACTOR = %s\n"
                       "def scale(x): return x * FACTOR\n"
                       "if %s:\n"
                       "    with multiprocessing.get_context('spawn').Pool(2) as pool:\n"
                       "        print(pool.map(scale, [1, 2]))";
    struct client *client = serve();

    expect_stdout(py(client, fmt(code, "len('abc')", "__name__ == '__main__'")), "once\n[3, 6]\n");
    expect_stdout(py(client, fmt(code, "1; FACTOR *= 3  # __main__", "True")), "once\n[3, 6]\n");
}

Test(notebook, erased_data_gets_one_notice_and_a_progress_bar_none)
{
    struct client *client = serve();
    const struct reply *reply =
        sh(client, "printf 'LIS,Lisbon\\r\\nOPO,Porto\\r\\n' | awk -F, '{print $2, $1}'");

    cr_expect_eq(cJSON_GetArraySize(json_get(reply->fields, "notices")), 1);
    expect_notice(reply, "erased \"Lisbon\"");
    expect_notice(sh(client, "printf 'kept\\rgone' >&2", IN_SESSION), "erased \"kept\"");
    expect_fields(sh(client, "printf '\\r%d%% [##  ]' 1 50 100"),
                  "{'stdout': '100% [##  ]', 'notices': null}");
}

Test(notebook, crlf_is_named_where_bash_trips_on_it)
{
    struct client *client = serve();

    expect_notice(sh(client, "echo a >file\r\n"), "CRLF");
    put_file(in_workspace("job"), "#!/bin/bash\r\n\r\nif true; then\r\n:\r\nfi\r\n");
    expect_notice(sh(client, "bash job"), "CRLF");
    expect_notice(sh(client, "chmod +x job; ./job"), "CRLF");
    expect_contains(cli("run", "job").err, "CRLF");
}

Test(notebook, run_goes_by_the_first_line_or_the_suffix)
{
    static const char *const scripts[][2] = {
        { "JOB.SH", "echo $((6 * 7))" },
        { "deploy", "\xef\xbb\xbf#!/usr/bin/env -S bash -e\necho 42; false; echo on" },
        { "tool.sh", "#!/usr/bin/python3.11\r\nprint(42)\r\n" },
        { "sum", "#! /usr/bin/awk -f\nBEGIN { print 42 }" },
        { "it's.Py", "#!/usr/bin/env -S uv run\nprint(42)" },
    };

    ARRAY_FOREACH(script, scripts) {
        put_file(in_workspace((*script)[0]), (*script)[1]);
        expect_text(cli("run", (*script)[0]).out, "42\n");
    }
    expect_text(cli("run", put_file(scratch_path("unseen.sh"), "echo 42")).out, "42\n");
}

Test(notebook, a_script_finds_its_neighbours)
{
    put_file(in_workspace("tools/helper.py"), "X = 1");
    put_file(in_workspace("top.py"), "X = 2");
    put_file(in_workspace("tools/main.py"),
             "import helper, os, sys, top\n"
             "print(helper.X, top.X, os.path.relpath(__file__), sys.argv == [__file__])\n"
             "print(os.environ['CODECELL_FILE'])");
    put_file(in_workspace("tools/lib.sh"), "X=3");
    put_file(in_workspace("tools/main.sh"), ". \"$(dirname \"$0\")/lib.sh\"; echo $X");

    struct cli_result result = cli("run", "tools/main.py");
    expect_text(result.out, "1 2 tools/main.py True\n");
    expect_contains(result.err, "tools/main.py\", line 3");
    expect_text(cli("run", "tools/main.sh").out, "3\n");
}
