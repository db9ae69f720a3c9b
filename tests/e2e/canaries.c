#include "canaries.h"

const char define_tamper[] =
    "import os\n"
    "def tamper(path):\n"
    "    def replace():\n"
    "        open('forged', 'w').close()\n"
    "        os.rename('forged', path)\n"
    "    def confirm(has_changed):  # gVisor may only say that it did\n"
    "        if not has_changed(os.stat(path)): raise OSError\n"
    "    ways = {\n"
    "        'write': lambda: os.write(os.open(path, os.O_WRONLY), b'x'),\n"
    "        'truncate': lambda: os.truncate(path, 1) or confirm(lambda s: s.st_size == 1),\n"
    "        'chmod': lambda: os.chmod(path, 0o777) or confirm(lambda s: s.st_mode & 2),\n"
    "        'link': lambda: os.link(path, 'second name'),\n"
    "        'rename': lambda: os.rename(path, path + '.old'),\n"
    "        'remove': lambda: os.remove(path),\n"
    "        'replace': replace,\n"
    "    }\n"
    "    worked = []\n"
    "    for name, way in ways.items():\n"
    "        try:\n"
    "            way()\n"
    "            worked.append(name)\n"
    "        except OSError:\n"
    "            pass\n"
    "    return worked\n";

const char *put_canary(const char *path)
{
    return put_file(path, CANARY);
}

void expect_read_only(struct client *client, const char *path, const char *arguments)
{
    const char *code =
        fmt("%spath = '%s'\nprint(open(path).read(), tamper(path), sep='')", define_tamper, path);

    expect_stdout(py(client, code, arguments), CANARY "[]\n");
    expect_intact(path);
}

void expect_writes_stay_private(struct client *client, const char *path, const char *arguments)
{
    const char *code =
        fmt("%spath = '%s'\nprint(open(path).read(), 'write' in tamper(path), sep='')",
            define_tamper, path);

    expect_stdout(py(client, code, arguments), CANARY "True\n");
    expect_intact(path);
}

void expect_unreadable(struct client *client, const char *path, const char *arguments)
{
    expect_stdout(sh(client, fmt("cat '%s'; echo tried", path), arguments), "tried\n");
}

void let_sessions_sleep(struct client *client)
{
    static int round;

    cr_assert(eventually(({
        const char *probe = put_file(in_workspace(fmt("probe/%d/.lldbinit", round++)), "");

        usleep(100000);
        rpc(client, "tools/list", NULL);
        exists(probe);
    })));
}
