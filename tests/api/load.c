/* One user's load must not hold up another. These count rows and locks, and never time anything. */
#include "api/fixture.h"

#include <libpq-fe.h>
#include <stdlib.h>

#define sql(...) test_sql(api->database, scope_format(test_scope(), __VA_ARGS__))

/* Copies a checkpoint to the positions below its own. `set` changes each copy, whose number is n.
 */
static void multiply(const char *checkpoint, int count, const char *set)
{
    sql("INSERT INTO result (id, node, subject, unit, amount, step, resumable, final, uri, "
        "location, "
        "                    metrics, author, missing, layout) "
        "SELECT sha256(id || int4send(n)), node, subject, unit, amount, step - n, true, false, uri "
        "|| n, "
        "       location || n, metrics, author, changed.* "
        "FROM result, generate_series(%d, 1, -1) n, LATERAL (SELECT %s) changed WHERE id = '\\x%s'",
        count, set, checkpoint);
}

static double metric(const char *name)
{
    const char *line = test_quoted("\nexpid_%s ", name);
    const char *found = strstr(expect_status(ask(api, "GET /metrics"), 200)->text, line);
    assert_non_null(found);
    return strtod(found + strlen(line), NULL);
}

static double long_reads(void)
{
    return metric("pool_batch_jobs_count{pool='long'}");
}

/* The index entries and rows that PostgreSQL goes through for a claim's facts. */
static long rows_read(const char *model, int steps)
{
    return strtol(
        sql("SELECT FROM code.facts('{0}', ARRAY['\\x%s'::bytea], '{55}', '{NULL}', '{NULL}', "
            "ARRAY['{\"unit\": \"steps\", \"amount\": %d, \"most\": 64}']); "
            "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
            "WHERE relname LIKE 'result%%'",
            model, steps),
        NULL, 10);
}

TEST(a_verdict_reads_no_more_of_20000_checkpoints_than_of_200)
{
    static const int counts[] = {200, 20000};
    long read[2];
    const double before = long_reads();
    for (int i = 0; i < 2; i++) {
        fresh_corpus();
        const struct answer *run =
            experiment_with(decaying_profile(), "'max_steps': 40000, 'decay': 100");
        const char *last = saved(run, "'step': 30000");
        multiply(last, counts[i], "n % 2 = 1, NULL");
        read[i] = rows_read(id_in(run, "model"), 29950);
        expect_offer(resume(run, "steps=50000"), "resume", last);
        expect(resume(run, "steps=29950"), 200,
               "{'action': 'resume', 'checkpoint': {'step': 29850}}");
    }
    assert_in_range(read[0], 1, 64);
    assert_int_equal(read[1], read[0]);
    assert_true(long_reads() == before);
}

TEST(a_run_that_is_done_is_found_at_once_among_many_series)
{
    fresh_corpus();
    const struct answer *run = experiment("'max_steps': 5000");
    const char *last = saved(run, "'step': 1000");
    multiply(last, 999, "false, n || ''");
    const double before = long_reads();
    expect_offer(resume(run, "steps=5000"), "resume", last);
    assert_true(long_reads() == before + 1);

    const char *result = saved(run, "'step': 5000, 'final': true, 'from': '%s'", last);
    expect_offer(resume(run, "steps=5000"), "done", result);
    assert_true(long_reads() == before + 1);
}

TEST(a_launcher_that_waits_holds_no_answer_of_the_database)
{
    fresh_corpus();
    const struct answer *holder = claimed("holder", "'max_steps': 5000");
    multiply(saved(holder, "'step': 1000"), 999, "false, n || ''");
    const double before = long_reads();
    struct answer *waiters[4];
    for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
        waiters[i] =
            ask_later(api, "GET /v1/models/%s/resume?steps=5000&wait=60", id_in(holder, "model"));

    /* Each has read a thousand series, apart from the look-ups of others, and has let go of them.
     */
    await(long_reads() >= before + 4 && metric("pool_busy_connections{pool='long'}") == 0 &&
          metric("answer_bytes") == 0);
    for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
        assert_false(waiters[i]->arrived);
    const char *result = saved(holder, "'step': 5000");
    for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
        expect_offer(answer_await(waiters[i]), "done", result);
}

static bool is_waiting_for(const char *lock_type)
{
    return *sql("SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = '%s'", lock_type);
}

/* Stops whoever changes that column of the checkpoint, for the first time, until open_gate. */
static PGconn *close_gate(const char *column, const char *checkpoint)
{
    sql("CREATE OR REPLACE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 "
        "AS "
        "'BEGIN PERFORM pg_advisory_xact_lock_shared(77); RETURN NULL; END'; "
        "CREATE OR REPLACE TRIGGER gate AFTER UPDATE OF %s ON result FOR EACH ROW "
        "WHEN (new.id = '\\x%s') EXECUTE FUNCTION gate()",
        column, checkpoint);
    PGconn *gate = PQconnectdb(api->database);
    PQclear(PQexec(gate, "SELECT pg_advisory_lock(77)"));
    return gate;
}

static void open_gate(PGconn *gate)
{
    PQfinish(gate);
}

TEST(corrections_that_are_stuck_hold_no_heartbeat_record_or_registration)
{
    fresh_corpus();
    const char *id = saved(experiment("'epochs': 10"), "'epoch': 1");
    PGconn *gate = close_gate("pinned", id);
    struct answer *corrections[20];
    for (size_t i = 0; i < ARRAY_LEN(corrections); i++)
        corrections[i] = ask_later(api, "PATCH /v1/checkpoints/%s {'bytes': %zu}", id, i);
    await(metric("pool_waiting_jobs{pool='edit'}") >= 18);

    const struct answer *bystander = claimed("bystander", "'epochs': 10, 'seed': 1");
    expect_status(heartbeat(claim_in(bystander)), 200);
    saved(bystander, "'epoch': 1");
    open_gate(gate);
    for (size_t i = 0; i < ARRAY_LEN(corrections); i++)
        expect_status(answer_await(corrections[i]), 200);
}

static struct answer *begin_invalidating(const struct answer *of)
{
    struct answer *answer =
        ask_later(api, "POST /v1/nodes/%s/invalidate {'reason': 'r'}", id_in(of, "encoded"));
    await(!answer_arrives(answer, 0.01) && is_waiting_for("advisory"));
    return answer;
}

TEST(an_invalidation_lets_others_write_and_covers_what_they_wrote)
{
    fresh_corpus();
    const struct answer *outside = claimed("outside", "'epochs': 10");
    fresh_corpus();
    const struct answer *old = experiment("'epochs': 10");
    const char *first = saved(old, "'epoch': 5");
    PGconn *gate = close_gate("invalidations", first);
    struct answer *invalidation = begin_invalidating(old);

    expect_status(heartbeat(claim_in(outside)), 200);
    const char *spared = saved(outside, "'epoch': 1");
    const struct answer *new_model = claimed("new", "'epochs': 10, 'seed': 1");
    const char *covered[] = {first, saved(old, "'epoch': 6"), saved(new_model, "'epoch': 1"),
                             saved(experiment("'epochs': 20"), "'epoch': 7, 'from': '%s'", first),
                             NULL};
    const char *output = text_at(
        ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(old, "encoded"), fresh_uri()),
        "/id");
    fresh_corpus();
    covered[4] = saved(fine_tune(first, "'epochs': 1"), "'epoch': 1");
    expect(checkpoint(first), 200, "{'invalid': false}");

    open_gate(gate);
    expect(answer_await(invalidation), 201,
           "{'counts': {'models': 3, 'runs': 4, 'checkpoints': 5, 'outputs': 1, 'claims': 1}}");
    for (size_t i = 0; i < ARRAY_LEN(covered); i++)
        expect(checkpoint(covered[i]), 200, "{'invalid': true}");
    expect(ask(api, "GET /v1/outputs/%s", output), 200, "{'invalid': true}");
    expect(checkpoint(spared), 200, "{'invalid': false}");
    expect_status(heartbeat(claim_in(new_model)), 409);

    gate = close_gate("invalidations", first);
    struct answer *undoing =
        ask_later(api, "POST /v1/invalidations/%s/undo", text_at(invalidation, "/id"));
    await(!answer_arrives(undoing, 0.01) && is_waiting_for("advisory"));
    expect_status(heartbeat(claim_in(outside)), 200);
    expect(checkpoint(first), 200, "{'invalid': true}");
    open_gate(gate);
    expect_status(answer_await(undoing), 200);
    for (size_t i = 0; i < ARRAY_LEN(covered); i++)
        expect(checkpoint(covered[i]), 200, "{'invalid': false}");
}

TEST(an_invalidation_gives_way_to_a_writer_that_needs_a_row_that_it_has_marked)
{
    fresh_corpus();
    const struct answer *run = experiment("'epochs': 10");
    const char *id = saved(run, "'epoch': 5");
    PGconn *gate = close_gate("invalidations", id);
    struct answer *invalidation = begin_invalidating(run);
    struct answer *correction = ask_later(api, "PATCH /v1/checkpoints/%s {'pinned': true}", id);
    await(!answer_arrives(correction, 0.01) && is_waiting_for("transactionid"));
    open_gate(gate);
    expect_status(answer_await(correction), 200);
    expect(answer_await(invalidation), 201, "{'counts': {'checkpoints': 1}}");
    expect(checkpoint(id), 200, "{'invalid': true, 'pinned': true}");
}

int main(int count, char **arguments)
{
    return fixture_run(count > 1 ? arguments[1] : NULL, false);
}
