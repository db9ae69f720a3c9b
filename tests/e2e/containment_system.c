/* What code sees of /etc, /var, /opt and /sys. Each server here has imitations of the first three,
 * in a mount namespace of its own. */
#include "canaries.h"

TestSuite(containment_system, .timeout = 120);

#define LOOK "cd /etc; cat tool/* ../opt/*/* 2>/dev/null; true"

static const char *in_root(const char *path)
{
    return scratch_path(fmt("root/%s", path));
}

static const char *digest_of(const char *program, const char *path)
{
    host_shell("%s <'%s' | cut -d' ' -f1 | tr -d '\\n' >'%s'", program, in_root(path),
               scratch_path("digest"));
    return get_file(scratch_path("digest"));
}

/* The package `tool` has installed all but /etc/tool/added and /opt/own. */
static void install(void)
{
    if (geteuid() != 0)
        cr_skip_test("only root can imitate a system and still start sandboxes as they are");
    host_shell("mkdir -p '%s' && cp -a /etc/alternatives /etc/ld.so.cache /etc/passwd '%s'",
               in_root("etc"), in_root("etc"));
    put_file(in_root("etc/tool/as-installed"), "installed\n");
    put_file(in_root("etc/tool/edited"), "token =\n");
    put_canary(in_root("etc/tool/added"));
    put_canary(in_root("etc/tool/closed"));
    put_file(in_root("opt/tool/run"), "program\n");
    put_canary(in_root("opt/own/settings"));
    host_shell("cd '%s' && mkdir -p lib dict && chmod -R go+rX . && chmod 600 etc/tool/closed",
               in_root(""));
    wrap_servers(fmt(
        "exec unshare --mount sh -c 'cd \"%s\" && mount --bind etc /etc && mount --bind opt /opt "
        "&& mount --bind lib /var/lib && mount --bind dict /usr/share/dict "
        "&& cd \"$OLDPWD\" && exec \"$@\"' sh \"$@\"",
        in_root("")));
}

static void expect_only_what_was_installed(void)
{
    put_canary(in_root("etc/tool/edited"));
    host_shell("chmod -R go+rX '%s'", in_root("lib"));
    expect_stdout(sh(serve(), LOOK), "installed\nprogram\n");
}

Test(containment_system, only_what_dpkg_installed_is_seen)
{
    install();
    put_file(in_root("lib/dpkg/status"),
             fmt("Package: tool\nConffiles:\n /etc/tool/edited %s\n /etc/tool/closed %s\n",
                 digest_of("md5sum", "etc/tool/edited"), digest_of("md5sum", "etc/tool/closed")));
    put_file(in_root("lib/ucf/hashfile"),
             fmt("%s  /etc/tool/as-installed\n", digest_of("md5sum", "etc/tool/as-installed")));
    put_file(in_root("lib/dpkg/info/tool.list"), "/.\n/etc/tool/edited\n/opt\n/opt/tool\n");
    expect_only_what_was_installed();
}

Test(containment_system, only_what_pacman_installed_is_seen)
{
    install();
    put_file(in_root("lib/pacman/local/tool-1-1/files"),
             fmt("%%FILES%%\netc/\netc/tool/as-installed\netc/tool/closed\netc/tool/edited\nopt/"
                 "tool/run\n\n"
                 "%%BACKUP%%\netc/tool/edited\t%s\n",
                 digest_of("md5sum", "etc/tool/edited")));
    expect_only_what_was_installed();
}

Test(containment_system, only_what_rpm_installed_is_seen)
{
    require_program("rpmbuild");
    install();
    put_file(
        scratch_path("tool.spec"),
        fmt("Name: tool\nVersion: 1\nRelease: 1\nSummary: a\nLicense: a\n%%description\n%%install\n"
            "cd '%s'; cp -a --parents etc/tool/[ce]* etc/tool/as-installed etc/tool/added opt/tool "
            "%%{buildroot}\n"
            "%%files\n/etc/tool/as-installed\n/etc/tool/closed\n%%config /etc/tool/edited\n"
            "%%ghost /etc/tool/added\n/opt/tool\n",
            in_root("")));
    host_shell("cd '%s' && export HOME=$PWD && { rpmbuild -bb tool.spec && rpm --dbpath '%s' "
               "--install --justdb "
               "--nodeps rpmbuild/RPMS/*/*.rpm; } >rpm.log 2>&1",
               scratch_dir(), in_root("lib/rpm"));
    expect_only_what_was_installed();
}

Test(containment_system, a_new_package_shows_at_the_next_call)
{
    install();

    struct client *client = serve();
    expect_stdout(sh(client, LOOK, IN_SESSION), "");
    put_file(in_root("lib/pacman/local/tool-1-1/files"),
             "%FILES%\netc/tool/as-installed\nopt/tool/run\n");
    expect_stdout(sh(client, LOOK), "installed\nprogram\n");
    expect_stdout(sh(client, "test -d /etc/tool && whoami", IN_SESSION), "root\n");
}

Test(containment_system, java_finds_its_files_in_each_distributions_layout)
{
    static const char *const files[] = {
        "etc/java/java-21-openjdk/java-21-openjdk-21.0.5/conf/security/java.security",
        "etc/java-openjdk/security/java.security", "etc/java17-openjdk/jvm.cfg"
    };

    install();
    ARRAY_FOREACH(file, files)
        put_file(in_root(*file), "x");
    put_canary(in_root("etc/java-openjdk/net.properties"));
    host_shell("chmod -R go+rX '%s'/java*", in_root("etc"));
    expect_stdout(
        sh(serve(), fmt("cat /etc/java*/net.* /%s /%s /%s; true", files[0], files[1], files[2])),
        "xxx");
}

Test(containment_system, of_var_only_what_a_program_links_to_is_seen)
{
    install();
    put_file(in_root("lib/dict/words"), "words\n");
    put_canary(in_root("lib/misc/data"));
    host_shell("cd '%s' && chmod -R go+rX lib && ln -s /var/lib/dict/words dict", in_root(""));
    expect_stdout(sh(serve(), "cat /usr/share/dict/words; ls /var/lib"), "words\ndict\n");
}
