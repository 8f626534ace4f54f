#include "store/engine/settings.h"

#include "base/log.h"
#include "config/formats/json.h"
#include "identity/profile/revision.h"
#include "store/engine/in_force.h"
#include "store/redaction/known.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <stdlib.h>

void settings_release(void *context)
{
    struct settings *settings = context;
    if (settings && --settings->users == 0) {
        scope_close(&settings->scope);
        free(settings);
    }
}

/*
 * The search compares only the first bytes of a digest, whose timing tells nothing of use about the
 * token. The whole digest is then compared in constant time.
 */
static int compare_starts(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

const struct token *settings_find_token(const struct settings *settings, const struct id *digest)
{
    const struct token *token =
        bsearch(digest, settings->tokens, settings->token_count, sizeof *token, compare_starts);
    return token && CRYPTO_memcmp(&token->digest, digest, sizeof *digest) == 0 ? token : NULL;
}

/* The first row has the version, and each other a profile or a token. */
static bool unpack(struct settings *settings, struct rows rows, struct error *err)
{
    json_t *documents = scope_json(&settings->scope, json_object());
    struct token *tokens = SCOPE_ARRAY(&settings->scope, struct token, rows.count);
    settings->version = row_text(rows_at(rows, 0), "version");
    settings->revision = row_integer(rows_at(rows, 0), "revision");
    settings->documents = documents;
    settings->tokens = tokens;

    for (size_t i = 1; i < rows.count; i++) {
        const struct row row = rows_at(rows, i);
        struct token token = {.name = row_text(row, "name"),
                              .role = row_text(row, "role"),
                              .paid_until = SCOPE_NEW(&settings->scope, _Atomic double)};
        json_t *document;
        if (row_id(row, "digest", &token.digest))
            tokens[settings->token_count++] = token;
        else if (json_read(&settings->scope, row_bytes(row, "document"), &document, err))
            json_object_set(documents, token.name, document);
        else
            return false;
    }
    return catalog_open(&settings->scope, documents, &settings->catalog, err) ||
           error_set(err, ERROR_SYSTEM, "a stored profile is unusable: %s", err->message);
}

bool settings_read(struct session *session, const struct settings *known,
                   struct settings **settings, struct error *err)
{
    struct settings *fresh = memory_alloc(sizeof *fresh);
    *fresh = (struct settings){.users = 1};
    struct rows rows = {0};
    const bool ok =
        session_query(session, &fresh->scope, "SELECT * FROM code.settings($*)",
                      PARAMS({"known", param_text(known ? known->version : NULL)}), &rows, err) &&
        (rows.count == 0 ||
         (unpack(fresh, rows, err) &&
          redactions_read(session, &fresh->scope, &fresh->redactions, err) &&
          in_force_read(session, &fresh->scope, fresh->catalog, &fresh->equivalences, err)));

    *settings = ok && rows.count ? fresh : NULL;
    if (!*settings)
        settings_release(fresh);
    return ok;
}

bool settings_current(struct session *session, struct scope *scope, const struct settings *known,
                      const struct settings **current, struct error *err)
{
    struct settings *fresh;
    if (!settings_read(session, known, &fresh, err))
        return false;
    *current = fresh ? scope_adopt(scope, fresh, settings_release) : known;
    return true;
}

bool settings_try_profile(struct session *session, struct scope *scope, const char *name,
                          const json_t *document, const struct catalog **before,
                          const struct catalog **after, struct error *err)
{
    const struct settings *settings;
    if (!settings_current(session, scope, NULL, &settings, err))
        return false;
    assert(settings);

    json_t *documents = scope_json(scope, json_copy((json_t *)settings->documents));
    json_object_set(documents, name,
                    revision_keep_ids(scope, json_object_get(documents, name), document));
    *before = settings->catalog;
    return catalog_open(scope, documents, after, err);
}

bool settings_reserve_built_ins(struct session *session, struct error *err)
{
    SCOPE(scope);
    struct rows hidden;
    if (!session_query(session, &scope, "SELECT name FROM code.reserve_profile_names($*) name",
                       PARAMS({"names", param_jsonb(&scope, catalog_built_in_names(&scope))}),
                       &hidden, err))
        return false;
    for (size_t i = 0; i < hidden.count; i++)
        log_event(LOG_WARNING, "profile.hidden",
                  "the stored profile '%s' is used in place of the built-in one of that name",
                  row_text(rows_at(hidden, i), "name"));
    return true;
}

bool settings_check_profile_name(struct session *session, const char *name, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    return session_query(session, &scope, "SELECT code.check_profile_name($*) AS refusal",
                         PARAMS({"its_name", param_text(name)}), &rows, err) &&
           row_is_accepted(rows_at(rows, 0), err);
}
