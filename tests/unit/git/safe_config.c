#include "git/safe_config.h"

#include "support/scratch.h"
#include "support/text.h"

static const char *filtered(const char *text, bool is_for_host)
{
    cleanup(safe_config_done) struct safe_config config = { .is_for_host = is_for_host };

    safe_config_add(&config, "/config", &(struct buf){ (char *)text, strlen(text) });
    return fmt("%s", buf_str(&config.writer.text));
}

Test(safe_config, takes_credentials_out_of_addresses)
{
    static const char *const cases[][2] = {
        { "https://me:secret@a.test/r", "https://a.test/r" },
        { "https://secret@a.test/r?token=secret", "https://a.test/r" },
        { "https://me:se/c@ret@a.test/r", "https://a.test/r" },
        { "https://me:it's a secret@a.test/r", "https://a.test/r" },
        { "https://a.test/@scope/r", "https://a.test/@scope/r" },
        { "ssh://git@a.test/r", "ssh://git@a.test/r" },
        { "git@a.test:r", "git@a.test:r" },
        { "!git push https://secret@a.test x", "!git push https://a.test x" },
    };

    ARRAY_FOREACH(pair, cases) {
        cleanup_buf struct buf text = { 0 };

        safe_config_strip_urls(&text, (*pair)[0]);
        expect_text(buf_str(&text), (*pair)[1]);
    }
}

Test(safe_config, reads_a_file_however_it_was_saved)
{
    static const char *const forms[] = {
        "[user]\nname = A B\n[http]\nextraHeader = secret\n",
        "\xef\xbb\xbf[user]\r\n  name=A B \r\n[HTTP] EXTRAHEADER=secret",
        "[user] name = \"A\" B ; secret\n[unknown]\nkey = one \\\n name = secret\n",
    };

    ARRAY_FOREACH(text, forms)
        expect_text(filtered(*text, false), "[user]\n\tname = \"A B\"\n");
}

Test(safe_config, leaves_the_host_nothing_that_names_a_program)
{
    expect_text(
        filtered("[core]\nbare\nfsmonitor = a\nhooksPath = a\nsshCommand = a\nworktree = a\n"
                 "[alias]\na = !a\n[filter \"a\"]\nclean = a\n[include]\npath = a\n"
                 "[remote \"a\"]\nuploadpack = a\npromisor\n[extensions]\npartialClone = "
                 "a\n[submodule \"a\"]\nupdate = !a\n",
                 true),
        "[core]\n\tbare = true\n");
}
