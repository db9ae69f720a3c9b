#include "telemetry/tls.h"

#include <dlfcn.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>

/* These are the same in both versions of OpenSSL's binary interface that are tried. */
#define OPENSSL_FUNCTIONS(F)                                                                       \
    F(OPENSSL_init_ssl)                                                                            \
    F(TLS_client_method)                                                                           \
    F(SSL_CTX_new)                                                                                 \
    F(SSL_CTX_free)                                                                                \
    F(SSL_CTX_set_verify)                                                                          \
    F(SSL_CTX_set_default_passwd_cb_userdata)                                                      \
    F(SSL_CTX_set_default_verify_paths)                                                            \
    F(SSL_CTX_load_verify_locations)                                                               \
    F(SSL_CTX_use_certificate_chain_file)                                                          \
    F(SSL_CTX_use_PrivateKey_file)                                                                 \
    F(SSL_new)                                                                                     \
    F(SSL_free)                                                                                    \
    F(SSL_set_fd)                                                                                  \
    F(SSL_set_connect_state)                                                                       \
    F(SSL_ctrl)                                                                                    \
    F(SSL_set1_host)                                                                               \
    F(SSL_get0_param)                                                                              \
    F(X509_VERIFY_PARAM_set1_ip_asc)                                                               \
    F(SSL_read)                                                                                    \
    F(SSL_write)                                                                                   \
    F(SSL_get_error)                                                                               \
    F(SSL_get_verify_result)                                                                       \
    F(X509_verify_cert_error_string)                                                               \
    F(ERR_get_error)                                                                               \
    F(ERR_clear_error)                                                                             \
    F(ERR_reason_error_string)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    OPENSSL_FUNCTIONS(DECLARE)
    bool is_loaded;
} openssl;

struct tls {
    SSL_CTX *context;
    SSL *connection;
};

static void load_openssl(void)
{
    void *library = dlopen("libssl.so.3", RTLD_NOW) ?: dlopen("libssl.so.1.1", RTLD_NOW);
    bool is_whole = library;

#define LOOK_UP(name) is_whole = is_whole && (openssl.name = dlsym(library, #name));
    OPENSSL_FUNCTIONS(LOOK_UP)
    /* No tidying at exit, when an abandoned thread may still be in the library. */
    openssl.is_loaded =
        is_whole &&
        openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL);
}

static int load_certificates(SSL_CTX *context, const struct collector *collector, struct error *err)
{
    const char *own = collector->client_certificate, *key = collector->client_key ?: own;

    if (!collector->certificate)
        openssl.SSL_CTX_set_default_verify_paths(context);
    else if (!openssl.SSL_CTX_load_verify_locations(context, collector->certificate, NULL))
        return fail(err, -EINVAL, "cannot read a PEM certificate from %s", collector->certificate);

    /* An empty password, or an encrypted key would have OpenSSL ask for one on our input. */
    openssl.SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (own && (!openssl.SSL_CTX_use_certificate_chain_file(context, own) ||
                !openssl.SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM)))
        return fail(err, -EINVAL, "%s and %s are not a PEM certificate and its unencrypted key",
                    own, key);
    return 0;
}

/* An address is checked as one, and is not sent as a server name. */
static bool expect_host(SSL *connection, const char *host)
{
    return openssl.X509_VERIFY_PARAM_set1_ip_asc(openssl.SSL_get0_param(connection), host) ||
           (openssl.SSL_set1_host(connection, host) &&
            openssl.SSL_ctrl(connection, SSL_CTRL_SET_TLSEXT_HOSTNAME, 0, (void *)host));
}

static int set_up(struct tls *tls, int fd, const struct collector *collector, struct error *err)
{
    tls->context = openssl.SSL_CTX_new(openssl.TLS_client_method());
    if (!tls->context)
        return fail(err, -EINVAL, "OpenSSL cannot start. Check its configuration");

    int r = load_certificates(tls->context, collector, err);
    if (r < 0)
        return r;

    openssl.SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER, NULL);
    tls->connection = openssl.SSL_new(tls->context);
    if (!tls->connection || !openssl.SSL_set_fd(tls->connection, fd) ||
        !openssl.SSL_ctrl(tls->connection, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL) ||
        !expect_host(tls->connection, collector->url.host))
        return fail(err, -EINVAL, "OpenSSL cannot set up a connection");
    openssl.SSL_set_connect_state(tls->connection);
    return 0;
}

int tls_new(int fd, const struct collector *collector, struct tls **ret, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_openssl);
    if (!openssl.is_loaded)
        return fail(err, -ENOENT, "HTTPS needs libssl.so.3. Install OpenSSL");

    struct tls *tls = xnew(struct tls);
    int r = set_up(tls, fd, collector, err);
    if (r < 0)
        tls_free(tls);
    else
        *ret = tls;
    return r;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    openssl.SSL_free(tls->connection);
    openssl.SSL_CTX_free(tls->context);
    free(tls);
}

ssize_t tls_transfer(struct tls *tls, bool is_writing, char *bytes, size_t len, short *events,
                     struct error *err)
{
    openssl.ERR_clear_error();

    int done = is_writing ? openssl.SSL_write(tls->connection, bytes, (int)len)
                          : openssl.SSL_read(tls->connection, bytes, (int)len);
    if (done > 0)
        return done;

    int cause = openssl.SSL_get_error(tls->connection, done);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE) {
        *events = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return -EAGAIN;
    }
    if (cause != SSL_ERROR_SSL)
        return 0;

    long verdict = openssl.SSL_get_verify_result(tls->connection);
    if (verdict)
        return fail(err, -EPROTO,
                    "its certificate was refused (%s). OTEL_EXPORTER_OTLP_CERTIFICATE can name a "
                    "file of authorities to trust",
                    openssl.X509_verify_cert_error_string(verdict));
    return fail(err, -EPROTO, "TLS failed: %s",
                openssl.ERR_reason_error_string(openssl.ERR_get_error()) ?: "no reason given");
}
