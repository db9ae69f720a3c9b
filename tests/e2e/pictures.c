/* Figures and images, as image blocks. */
#include "support/client.h"

/* png(n) is one pixel, of a colour that depends on n. */
static const char png_maker[] =
    "import struct, zlib\n"
    "def chunk(body):\n"
    "    return struct.pack('>I', len(body) - 4) + body + struct.pack('>I', zlib.crc32(body))\n"
    "def png(n):\n"
    "    head = chunk(b'IHDR' + struct.pack('>II5B', 1, 1, 8, 0, 0, 0, 0))\n"
    "    data = chunk(b'IDAT' + zlib.compress(bytes([0, n])))\n"
    "    return b'\\x89PNG\\r\\n\\x1a\\n' + head + data + chunk(b'IEND')\n";

TestSuite(pictures, .timeout = 120);

/* A server whose session has run `imports`; the test is skipped if `module` is not installed. */
static struct client *serve_with(const char *module, const char *imports)
{
    require_modules(module);

    struct client *client = serve();
    expect_ok(py(client, imports, "{'session': 'a', 'timeout': 100, 'wait': 100}"));
    return client;
}

static const struct reply *expect_images(struct client *client, const char *code, int count)
{
    const struct reply *reply = py(client, code, IN_SESSION);

    cr_expect_eq(reply->images, count, "%d images from %s\n%s", reply->images, code, reply->text);
    return reply;
}

Test(pictures, each_figure_is_shown_once_and_quietly)
{
    static const struct {
        const char *code;
        int images;
    } cases[] = {
        { "plt.plot([1, 2])", 1 },
        { "pass", 0 },
        { "plt.hist([1, 2])", 1 },
        { "plt.plot([1]); plt.show(); plt.plot([2]); plt.show()", 2 },
        { "fig, ax = plt.subplots(); ax.plot([1]); fig", 1 },
        { "ax.set_title('again')", 1 },
        { "fig, ax = plt.subplots(); ax.plot([1]); plt.show(); fig", 1 },
        { "plt.plot([1]); display(plt.gcf())", 1 },
        { "plt.plot([1]); plt.savefig('a.png'); plt.show()", 1 },
        { "plt.plot([1]); plt.show(); plt.savefig('c.png'); plt.savefig('d.jpg')", 1 },
        { "fig, ax = plt.subplots(); ax.plot([1]); plt.show(); ax.grid(); fig.savefig('e.png')",
          2 },
        { "plt.plot([1]); plt.savefig('b.png'); display('b.png')", 1 },
        { "plt.figure(); plt.subplots();", 0 },
        { "plt.switch_backend('Agg'); plt.plot([1]); plt.show(); plt.clf()", 1 },
        { "plt.figure(figsize=(80, 2)); plt.plot([1])", 1 },
    };
    struct client *client = serve_with("matplotlib", "import matplotlib.pyplot as plt");

    ARRAY_FOREACH(c, cases)
        expect_fields(expect_images(client, c->code, c->images),
                      "{'status': 'ok', 'stdout': '', 'stderr': '', 'result': null}");
}

Test(pictures, a_figure_comes_with_an_error_or_a_real_result)
{
    struct client *client = serve_with("matplotlib", "import matplotlib.pyplot as plt");

    expect_fields(expect_images(client, "plt.plot([1]); 1 / 0", 1), "{'status': 'error'}");
    expect_fields(expect_images(client, "plt.plot([1]); [4, 2]", 1), "{'result': '[4, 2]'}");
    cr_expect_eq(py(client, "import matplotlib.pyplot as plt; plt.plot([1])")->images, 1);
}

Test(pictures, saving_after_show_saves_the_figure)
{
    struct client *client = serve_with("matplotlib", "import matplotlib.pyplot as plt");

    expect_stdout(py(client,
                     "plt.plot([1, 2]); plt.show(); plt.savefig('/tmp/late.png')\n"
                     "print(plt.imread('/tmp/late.png').min() < 1)",
                     IN_SESSION),
                  "True\n");
}

Test(pictures, a_figure_that_cannot_be_drawn_is_mentioned_once)
{
    struct client *client = serve_with("matplotlib", "import matplotlib.pyplot as plt");

    expect_text_has(expect_images(client, "plt.title(r'$\\nonsense$');", 0), "could not be shown");
    expect_fields(py(client, "1", IN_SESSION), "{'notices': null}");
}

Test(pictures, large_images_are_scaled)
{
    struct client *client = serve_with("PIL", "import os; from PIL import Image");

    expect_fields(expect_images(client, "image = Image.new('RGB', (5000, 100)); image", 1),
                  "{'result': null}");
    expect_fields(py(client, "image.size", IN_SESSION), "{'result': '(5000, 100)'}");
    expect_images(
        client,
        "Image.frombytes('RGB', (1500, 1500), os.urandom(3 * 1500**2)).save('/tmp/a.bmp')\n"
        "display('/tmp/a.bmp')",
        1);
}

Test(pictures, display_takes_files_objects_and_anything_else)
{
    struct client *client = serve();

    py(client, png_maker, IN_SESSION);
    expect_images(client, "class Shown:\n    def _repr_png_(self): return png(0)\nShown()", 1);
    expect_images(client, "with open('a.png', 'wb') as f: f.write(png(1))\ndisplay('a.png')", 1);
    expect_stdout(expect_images(client, "display([1], 'text', Shown)", 0),
                  "[1]\n'text'\n<class '__main__.Shown'>\n");
    expect_text_has(expect_images(client, "display('missing.png')", 0), "missing.png");
    expect_text_has(expect_images(client, "for n in range(20): display(png(n))", 8), "first 8");
    expect_stdout(py(client, "import sys; print('matplotlib' in sys.modules)", IN_SESSION),
                  "False\n");
}

Test(pictures, a_job_does_not_show_again_what_other_runs_drew_meanwhile)
{
    struct client *client = serve();
    const char *code = fmt("%simport os, time\nos.mkdir('began')\n"
                           "while not os.path.exists('go'): time.sleep(0.01)\n"
                           "open('own.png', 'wb').write(png(1))",
                           png_maker);
    const char *job = field_text(py(client, code, "{'wait': 0}"), "run");

    cr_assert(eventually(exists(in_workspace("began"))));
    cr_expect_eq(py(client, fmt("%sopen('other.png', 'wb').write(png(2))", png_maker))->images, 1);
    put_file(in_workspace("go"), "");

    const struct reply *ended =
        call_tool(client, "read_output", fmt("{'run': '%s', 'wait': 30}", job));
    expect_fields(ended, "{'images': [{'path': 'own.png'}], "
                         "'files': [{'path': 'go'}, {'path': 'other.png'}, {'path': 'own.png'}]}");
    expect_notice(ended, "probably wrote them: other.png.");
}

Test(pictures, data_frames_print_wide)
{
    struct client *client = serve_with("pandas", "import pandas");
    const struct reply *reply =
        py(client, "pandas.DataFrame({f'column{n}': [n] for n in range(15)})", IN_SESSION);

    expect_field_has(reply, "result", "column6  column7  column8  column9");
}
