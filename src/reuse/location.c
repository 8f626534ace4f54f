#include "reuse/location.h"

#include "base/digest.h"
#include "identity/secrets/secrets.h"

#include <ctype.h>
#include <strings.h>

static const char scheme_letters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+.-_@";

/* Undoes a file URI's percent-encoding, unless that gives what is not text. */
static const char *unescape(struct scope *scope, const char *path)
{
    struct buffer plain = {.scope = scope};
    for (const char *c = path; *c; c++) {
        const bool is_escape =
            *c == '%' && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2]);
        buffer_add_char(&plain, (char)(is_escape ? 16 * hex_value(c[1]) + hex_value(c[2]) : *c));
        c += is_escape ? 2 : 0;
    }
    const bool is_text =
        strlen(buffer_text(&plain)) == plain.size && scope_json(scope, json_string(plain.data));
    return is_text ? plain.data : path;
}

/* Drops empty and "." segments, and resolves "..". */
static const char *tidy_path(struct scope *scope, const char *path)
{
    struct buffer tidy = {.scope = scope};
    while (*path) {
        const struct bytes segment = {path, strcspn(path, "/")};
        path += segment.size + (path[segment.size] == '/');
        if (bytes_are(segment, "..")) {
            while (tidy.size && tidy.data[--tidy.size] != '/')
                ;
        } else if (segment.size && !bytes_are(segment, ".")) {
            buffer_add_char(&tidy, '/');
            buffer_add_bytes(&tidy, segment);
        }
    }
    return buffer_text(&tidy);
}

bool location_of(struct scope *scope, const struct profile *profile, const char *uri,
                 const struct place *place, const char **location, struct error *err)
{
    struct bytes text = bytes_of(uri);
    if (!bytes_equal(secrets_mask_text(scope, profile, text), text))
        return error_at(err, place, "carries a credential; give the location without it");

    const bool is_file = strncasecmp(uri, "file:", strlen("file:")) == 0;
    struct bytes path = is_file ? bytes_of(uri + strlen("file:")) : text;
    if (is_file && !bytes_skip(&path, "//localhost"))
        bytes_skip(&path, "//");
    if (path.data[0] == '/') {
        *location = tidy_path(scope, is_file ? unescape(scope, path.data) : path.data);
        return true;
    }

    /* s3://bucket/key, host:/path or C:\path. */
    const char *colon = uri + strspn(uri, scheme_letters);
    if (is_file || colon == uri || *colon != ':' || (colon[1] != '/' && colon[1] != '\\'))
        return error_at(
            err, place,
            "a relative path means another place to each reader; give an absolute path, "
            "or a URI such as s3://bucket/key");
    while (text.data[text.size - 1] == '/')
        text.size--;
    char *spelt = scope_text(scope, text);
    const size_t host = strncmp(colon, "://", 3) == 0 ? 3 + strcspn(colon + 3, "/") : 0;
    for (char *c = spelt; *c && c < spelt + (colon - uri) + host; c++)
        *c = (char)tolower((unsigned char)*c);
    *location = spelt;
    return true;
}

bool location_lies_in(const char *location, const char *directory)
{
    struct bytes rest = bytes_of(location);
    return bytes_skip(&rest, directory) && (rest.size == 0 || rest.data[0] == '/');
}

bool location_lies_in_any(const char *location, const json_t *directories)
{
    for (size_t size = 0;; size++) {
        size += strcspn(location + size, "/");
        if (json_object_getn(directories, location, size))
            return true;
        if (!location[size])
            return false;
    }
}
