#include "cli/remote/client.h"

#include "base/clock.h"
#include "base/digest.h"
#include "cli/input/home.h"
#include "cli/output/print.h"
#include "config/members.h"
#include "config/tree.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define DEFAULT_URL "http://127.0.0.1:8470"
#define MAX_REPLY (256 * MIB)
enum {
    DEFAULT_TIMEOUT = 60,
    CONNECT_TIMEOUT = 10,
    LONGEST_BACKOFF = 4,
    DAY = 24 * 60 * 60,
};

const struct command_option client_options[] = {
    {"url", "URL", "the service; " DEFAULT_URL " unless given", .variable = "EXPID_URL"},
    {"token", "TOKEN", "on loopback, the saved admin token unless given",
     .variable = "EXPID_TOKEN"},
    {"data-dir", "DIR", "where that token was saved", .variable = "EXPID_DATA_DIR"},
    {"ca-file", "FILE", "trust these certificates for https", .variable = "EXPID_CA_FILE"},
    {"timeout", "SECONDS", "keep trying this long, even if nothing listens",
     .variable = "EXPID_TIMEOUT"},
    {0},
};

struct connection {
    CURL *curl;
    const char *url; /* with no slash at its end */
    char failure[CURL_ERROR_SIZE];
};

static size_t on_data(char *data, size_t one, size_t size, void *context)
{
    struct buffer *text = context;
    (void)one;
    if (text->size + size > MAX_REPLY)
        return 0;
    buffer_append(text, data, size);
    return size;
}

/* A command that we start must not inherit the connection. */
static int on_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static void release_url(void *url)
{
    curl_url_cleanup(url);
}

static void release_headers(void *headers)
{
    curl_slist_free_all(headers);
}

static const char *url_part(struct scope *scope, CURLU *url, CURLUPart which)
{
    char *part = NULL;
    curl_url_get(url, which, &part, 0);
    return scope_adopt(scope, part, curl_free);
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* The errors do not quote the URL, since it may hold a password. */
static bool read_url(const struct invocation *call, const char **base, bool *is_local,
                     struct error *err)
{
    struct scope *scope = call->scope;
    const char *text = option_text(call, "url") ? option_text(call, "url") : DEFAULT_URL;
    CURLU *url = scope_adopt(scope, curl_url(), release_url);
    const bool is_url = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    const char *scheme = url_part(scope, url, CURLUPART_SCHEME);
    if (!is_url || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) ||
        strpbrk(text, "?#"))
        return error_set(err, ERROR_INPUT,
                         "--url or EXPID_URL must be like http://HOST:PORT or https://HOST/PATH");
    if (url_part(scope, url, CURLUPART_USER))
        return error_set(err, ERROR_INPUT,
                         "--url or EXPID_URL may not hold a user or password; set EXPID_TOKEN");

    struct bytes trimmed = bytes_of(text);
    while (trimmed.data[trimmed.size - 1] == '/')
        trimmed.size--;
    *base = scope_text(scope, trimmed);
    *is_local = is_loopback(url_part(scope, url, CURLUPART_HOST));
    return true;
}

static bool read_token(const struct invocation *call, const char *url, bool is_local,
                       const char **token, struct error *err)
{
    *token = option_text(call, "token");
    if (!*token && !is_local)
        return error_set(err, ERROR_UNAUTHORIZED,
                         "%s needs a token: set EXPID_TOKEN to what 'expid token' prints there",
                         url);
    if (!*token && !home_find_token(call, token, err))
        return false;
    for (const char *c = *token; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(err, ERROR_INPUT,
                             "the token holds a space, a line end or a byte that is not ASCII");
    return true;
}

static struct curl_slist *make_headers(struct scope *scope, const char *token)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, scope_format(scope, "Authorization: Bearer %s", token));
    return scope_adopt(scope, headers, release_headers);
}

bool client_open(const struct invocation *call, struct client *client, struct error *err)
{
    struct connection *connection = SCOPE_NEW(call->scope, struct connection);
    *client = (struct client){.timeout = DEFAULT_TIMEOUT,
                              .expects_service = option_text(call, "timeout") != NULL,
                              .connection = connection};
    bool is_local;
    const char *token;
    if (!option_number(call, "timeout", &client->timeout, err) ||
        !read_url(call, &connection->url, &is_local, err) ||
        !read_token(call, connection->url, is_local, &token, err))
        return false;
    if (client->timeout <= 0)
        return error_set(err, ERROR_INPUT, "--timeout must be above 0");

    struct curl_slist *headers = make_headers(call->scope, token);
    CURL *curl = connection->curl = scope_adopt(call->scope, curl_easy_init(), curl_easy_cleanup);
    if (!curl)
        return error_set(err, ERROR_SYSTEM, "cannot start libcurl");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, connection->failure);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
    if (is_local)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (option_text(call, "ca-file")) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, option_text(call, "ca-file"));
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return true;
}

bool client_is_offline(const struct client *client)
{
    return !client->connection;
}

struct client client_for_one_try(const struct client *client, double seconds)
{
    return (struct client){.timeout = seconds, .is_hasty = true, .connection = client->connection};
}

const char *client_url(const struct client *client)
{
    return client->connection->url;
}

static bool explain_failure(const struct connection *connection, CURLcode result, struct error *err)
{
    const char *url = connection->url;
    const char *cause = *connection->failure ? connection->failure : curl_easy_strerror(result);
    switch (result) {
    case CURLE_COULDNT_CONNECT:
        return error_set(err, ERROR_UNAVAILABLE,
                         "nothing answers at %s; start 'expid serve', or set EXPID_URL", url);
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_set(err, ERROR_SYSTEM, "%s: %s; --ca-file names an authority of your own", url,
                         cause);
    case CURLE_SSL_CACERT_BADFILE:
        return error_set(err, ERROR_INPUT, "--ca-file: %s", cause);
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SSL_CONNECT_ERROR:
        return error_set(err, ERROR_UNAVAILABLE, "no answer from %s: %s", url, cause);
    default:
        return error_set(err, ERROR_SYSTEM, "%s: %s", url, cause);
    }
}

static enum error_code code_of_status(long status)
{
    static const struct {
        long status;
        enum error_code code;
    } codes[] = {
        {400, ERROR_INPUT},       {401, ERROR_UNAUTHORIZED}, {403, ERROR_FORBIDDEN},
        {404, ERROR_NOT_FOUND},   {405, ERROR_METHOD},       {408, ERROR_TIMEOUT},
        {409, ERROR_CONFLICT},    {413, ERROR_TOO_LARGE},    {415, ERROR_UNSUPPORTED},
        {429, ERROR_RATE_LIMIT},  {502, ERROR_UNAVAILABLE},  {503, ERROR_UNAVAILABLE},
        {504, ERROR_UNAVAILABLE},
    };
    for (size_t i = 0; i < ARRAY_LEN(codes); i++)
        if (codes[i].status == status)
            return codes[i].code;
    return ERROR_SYSTEM;
}

static bool explain_refusal(const char *url, long status, const json_t *problem, struct error *err)
{
    SCOPE(scope);
    const enum error_code code = code_of_status(status);
    const char *detail = member_text(problem, "detail");
    /* A 404 from a proxy or another server must not be taken to mean that a node does not exist. */
    if (!detail || !json_object_get(problem, "status"))
        return error_set(err,
                         code == ERROR_UNAVAILABLE || code == ERROR_RATE_LIMIT ? ERROR_UNAVAILABLE
                                                                               : ERROR_SYSTEM,
                         "%s answered with status %ld, and not as expid does", url, status);

    error_set(err, code, "%s", print_safe(&scope, bytes_of(detail)));
    if (member_text(problem, "pointer"))
        snprintf(err->pointer, sizeof err->pointer, "%s", member_text(problem, "pointer"));
    return false;
}

/* Makes one try. If `raw` is given, a successful reply's body goes there, unparsed. */
static bool attempt(struct client *client, struct scope *scope, double seconds, json_t **reply,
                    struct bytes *raw, struct error *err)
{
    SCOPE(scratch);
    struct buffer text = {.scope = raw ? scope : &scratch};
    CURL *curl = client->connection->curl;
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &text);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)fmax(1, 1000 * fmin(seconds, DAY)));
    const CURLcode result = curl_easy_perform(curl);
    if (result != CURLE_OK) {
        /* The connection was accepted, so the service exists and is worth retrying. */
        client->expects_service |= result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR ||
                                   result == CURLE_SEND_ERROR || result == CURLE_PARTIAL_FILE;
        return explain_failure(client->connection, result, err);
    }
    client->expects_service = true;

    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (raw && status / 100 == 2) {
        *raw = buffer_bytes(&text);
        return true;
    }
    /* The service's numbers are all doubles. A large one is printed like an integer, and would
     * overflow jansson's integers. */
    const size_t flags = JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    *reply = scope_json(scope, json_loadb(buffer_text(&text), text.size, flags, NULL));
    return (status / 100 == 2 && json_is_object(*reply)) ||
           explain_refusal(client->connection->url, status, *reply, err);
}

/* Waits at least as long as Retry-After asks, plus a random part, so that launchers do not all
 * retry at once. */
static double pause_before_retry(CURL *curl, double backoff)
{
    curl_off_t asked = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &asked);
    return fmax((double)asked, backoff / 2) + backoff / 2 * id_random().digest[0] / UINT8_MAX;
}

static void prepare(const struct connection *connection, struct scope *scope, const char *method,
                    const char *path, const json_t *body)
{
    CURL *curl = connection->curl;
    curl_easy_setopt(curl, CURLOPT_URL, scope_format(scope, "%s%s", connection->url, path));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    if (strcmp(method, "GET") == 0) {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
        return;
    }
    /* Not the canonical form, which would lose the difference between 1.0 and 1. */
    const char *text = body ? scope_dump(scope, body, JSON_COMPACT | JSON_ENCODE_ANY) : "";
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, -1L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text);
}

static bool perform(struct client *client, struct scope *scope, json_t **reply, struct bytes *raw,
                    struct error *err)
{
    double deadline = clock_now() + client->timeout;
    double backoff = 0.1;
    while (!attempt(client, scope, deadline - clock_now(), reply, raw, err)) {
        const double pause = pause_before_retry(client->connection->curl, backoff);
        if (err->code == ERROR_RATE_LIMIT) { /* The service is well, and our turn will come. */
            deadline = clock_now() + pause + client->timeout;
            err->code = ERROR_UNAVAILABLE;
        }
        if (err->code != ERROR_UNAVAILABLE || !client->expects_service || client->is_hasty ||
            clock_now() + pause >= deadline)
            return false;
        clock_sleep(pause);
        backoff = fmin(2 * backoff, LONGEST_BACKOFF);
    }
    return true;
}

bool client_call(struct client *client, struct scope *scope, const char *method, const char *path,
                 const json_t *body, json_t **reply, struct error *err)
{
    SCOPE(scratch);
    if (client_is_offline(client))
        return error_set(err, ERROR_INPUT, "%s %s needs the service, and EXPID_OFFLINE is set",
                         method, path);
    prepare(client->connection, &scratch, method, path, body);
    return perform(client, scope, reply, NULL, err);
}

bool client_upload(struct client *client, struct scope *scope, const char *path, struct bytes body,
                   json_t **reply, struct error *err)
{
    SCOPE(scratch);
    prepare(client->connection, &scratch, "POST", path, NULL);
    curl_easy_setopt(client->connection->curl, CURLOPT_POSTFIELDSIZE, (long)body.size);
    curl_easy_setopt(client->connection->curl, CURLOPT_POSTFIELDS, body.data);
    return perform(client, scope, reply, NULL, err);
}

bool client_download(struct client *client, struct scope *scope, const char *path,
                     struct bytes *body, struct error *err)
{
    json_t *problem;
    prepare(client->connection, scope, "GET", path, NULL);
    return perform(client, scope, &problem, body, err);
}

const char *client_header(const struct client *client, struct scope *scope, const char *name)
{
    struct curl_header *header;
    if (curl_easy_header(client->connection->curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return scope_text(scope, bytes_of(header->value));
}

bool reply_says(const json_t *reply, const char *member, const char *text)
{
    return bytes_are(tree_bytes(json_object_get(reply, member)), text);
}

static const char *escape(struct scope *scope, const char *text)
{
    return scope_adopt(scope, curl_easy_escape(NULL, text, 0), curl_free);
}

const char *client_path(struct scope *scope, const char *pattern, const char *id)
{
    const size_t hole = strcspn(pattern, "{");
    return scope_format(scope, "%.*s%s%s", (int)hole, pattern, escape(scope, id),
                        pattern + hole + strlen("{}"));
}

const char *client_query(struct scope *scope, const char *path, const char *name, const char *value)
{
    if (!value)
        return path;
    return scope_format(scope, "%s%c%s=%s", path, strchr(path, '?') ? '&' : '?', name,
                        escape(scope, value));
}
