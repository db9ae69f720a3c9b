/* Jupyter's display protocol, and libraries' own ways to show. Bitmaps are in pictures.c. */
#include "support/client.h"

#define SVG                                                                                        \
    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"40\" height=\"30\">"                        \
    "<rect width=\"9\" height=\"9\"/></svg>"
#define WRITE_SOUND                                                                                \
    "import wave\nwith wave.open('a.wav', 'w') as w:\n"                                            \
    "    w.setparams((1, 1, 8000, 0, 'NONE', '')); w.writeframes(bytes(800))\n"
#define SLOW "{'session': 'a', 'timeout': 100, 'wait': 100}"

TestSuite(display, .timeout = 120);

static const struct reply *offer(struct client *client, const char *form, const char *value)
{
    return py(client,
              fmt("class Thing:\n  def _repr_%s_(self, **_): return %s\nThing()", form, value));
}

Test(display, the_form_that_a_model_can_read_is_chosen)
{
    static const char *const cases[][3] = {
        { "markdown", "'**b**'", "**b**" },
        { "latex", "'$x$', {}", "$x$" },
        { "json", "[1]", "[\n  1\n]" },
        { "html", "'<style>p {}</style><h2>T</h2><ul><li>a &amp;\\n <b>b</b></ul>'",
          "## T\n- a & b" },
        { "html", "'<table><tr><th colspan=2>a<th>b<tr><td>1<td>x|y<td><p>2</table>end'",
          "| a |  | b |\n| --- | --- | --- |\n| 1 | x\\|y | 2 |\nend" },
        { "html", "'<table><tr><td rowspan=2>a<td>1<sup>2</sup><tr><td><a href=u>b</a></table>'",
          "| a | 1^2 |\n| --- | --- |\n|  | b (u) |" },
        { "html", "'<a href=u>x<sup>2</sup></a>'", "x^2 (u)" },
        { "mimebundle", "{'text/html': '<p>h', 'text/plain': 'plain'}, {}", "plain" },
        { "mimebundle", "{'text/markdown': 'm', 'text/plain': 'plain'}", "m" },
    };
    struct client *client = serve();

    ARRAY_FOREACH(c, cases)
        expect_text(field_text(offer(client, (*c)[0], (*c)[1]), "result"), (*c)[2]);
}

Test(display, what_cannot_be_shown_is_named_without_its_address)
{
    struct client *client = serve();

    expect_fields(offer(client, "html", "'<canvas></canvas>'"),
                  "{'result': null, 'files': [{'path': 'page-1.html'}]}");
    expect_notice(offer(client, "html", "'<script>1</script>'"), "saved as page-2.html");
    expect_notice(offer(client, "html", "'<div></div>'"), "no text or picture");
    expect_stdout(py(client, "display('Saved to a.html')"), "'Saved to a.html'\n");
    expect_notice(offer(client, "png", "1 / 0"), "ZeroDivisionError");

    const struct reply *reply = offer(client, "mimebundle", "{'application/x-own': 1}");
    expect_notice(reply, "no form that can be shown");
    expect_lacks(reply->text, "0x");
}

Test(display, an_svg_becomes_a_picture_or_the_converter_is_named)
{
    struct client *client = serve();

    put_file(in_workspace("a.svg"), "<?xml version=\"1.0\"?>\n<!-- a > b -->\n" SVG);
    expect_notice(py(client, "import os, sys\nos.environ['PATH'] = ''\n"
                             "sys.modules.update(cairosvg=None, pymupdf=None)\ndisplay('a.svg')"),
                  "rsvg-convert");
    require_program("rsvg-convert");
    expect_fields(py(client, "display('a.svg')"), "{'images': [{'width': 40, 'height': 30}]}");
    cr_expect_eq(offer(client, "svg", "'" SVG "'")->images, 1);
    cr_expect_eq(offer(client, "html", "'<p><svg width=\"9\" height=\"9\"></svg>'")->images, 1);
}

Test(display, a_page_of_a_pdf_becomes_a_picture)
{
    require_program("pdftoppm");
    require_modules("PIL");

    const struct reply *reply =
        py(serve(), "from PIL import Image\n"
                    "wide, tall = Image.new('L', (144, 72)), Image.new('L', (72, 144))\n"
                    "wide.save('a.pdf', save_all=True, append_images=[tall])\n"
                    "display('a.pdf'); display('a.pdf', page=2)");
    expect_fields(reply, "{'images': [{'width': 220}, {'width': 110}]}");
    expect_notice(reply, "page=2");
}

Test(display, sound_is_an_audio_block_where_the_client_knows_those)
{
    const char *code = WRITE_SOUND "display('a.wav')";
    const struct reply *reply = py(serve(), code);

    expect_message(reply,
                   "{'result': {'content': [{}, {'type': 'audio', 'mimeType': 'audio/wav'}]}}");
    expect_fields(reply, "{'audio': [{'mime_type': 'audio/wav', 'bytes': 844}], 'images': null}");
    expect_text_has(py(serve(.revision = "2024-11-05"), code), "cannot take: audio/wav");
    expect_notice(py(serve(), "display(b'RIFF1234WAVE' + bytes(4 << 20))"), "3 MiB");
    expect_contains(
        cli_with(.args = LIST("run", "-c", code), .env = LIST(fmt("TMPDIR=%s", scratch_dir()))).err,
        "-1.wav");
}

static void expect_ipythons_classes_to_show(struct client *client)
{
    const struct reply *reply =
        py(client,
           WRITE_SOUND "from IPython.display import display, clear_output, Audio, HTML, Markdown\n"
                       "display(Markdown('# a'), Audio('a.wav'), display_id=True).update(2)\n"
                       "clear_output(wait=True)\n"
                       "HTML('<p>b</p>')",
           SLOW);

    expect_fields(reply, "{'stdout': '# a\\n2\\n', 'result': 'b', 'audio': [{'bytes': 844}]}");
}

Test(display, ipythons_own_display_shows)
{
    require_modules("IPython");
    expect_ipythons_classes_to_show(serve());
}

Test(display, without_ipython_the_code_alone_has_a_stand_in)
{
    in_project(PYTHON " -m venv --without-pip .venv");

    struct client *client = serve();
    expect_ipythons_classes_to_show(client);
    expect_fields(py(client, "from IPython.display import Image; Image(url='http://a.test/b')"),
                  "{'result': 'http://a.test/b'}");
    expect_fields(py(client, "import IPython", SLOW), "{'error': {'type': 'ModuleNotFoundError'}}");
}

Test(display, libraries_show_here_and_not_on_a_screen)
{
    require_modules("PIL");

    struct client *client = serve();
    cr_expect_eq(py(client, "from PIL import Image; Image.new('L', (4, 4)).show()")->images, 1);
    expect_notice(py(client, "import webbrowser; webbrowser.open('http://localhost')"),
                  "no browser");

    require_modules("graphviz");
    require_program("dot");
    py(client, "import graphviz; g = graphviz.Digraph(format='png'); g.edge('a', 'b')", SLOW);
    cr_expect_eq(py(client, "g", SLOW)->images, 1);
    cr_expect_eq(py(client, "g.view('/tmp/g')", SLOW)->images, 1);
}

Test(display, plotly_without_its_exporter_saves_a_page)
{
    require_modules("plotly");

    const struct reply *reply = py(serve(),
                                   "import sys; sys.modules['kaleido'] = None\n"
                                   "import plotly.graph_objects as go\n"
                                   "go.Figure(go.Bar(y=[1, 3])).show()",
                                   SLOW);
    expect_fields(reply, "{'files': [{'path': 'plotly-1.html'}], 'stdout': ''}");
    expect_notice(reply, "pip install kaleido");
}

Test(display, plots_use_installed_fonts_and_warn_once)
{
    require_modules("matplotlib");
    require("fc-list :lang=zh | grep -q .");

    struct client *client = serve();
    expect_fields(py(client, "import matplotlib.pyplot as plt; plt.bar(['东京'], [3]);", SLOW),
                  "{'stderr': '', 'notices': null, 'images': [{}]}");

    const char *code = "plt.rc('font', family='No Such'); plt.title('\\U0010FFFD\\U0010FFFC');";
    const struct reply *reply = py(client, code, SLOW);
    cr_expect_eq(cJSON_GetArraySize(json_get(reply->fields, "notices")), 1, "%s", reply->text);
    cr_expect_lt(strlen(field_text(reply, "stderr")), 200, "%s", reply->text);
    expect_fields(py(client, code, SLOW), "{'stderr': '', 'notices': null}");
}
