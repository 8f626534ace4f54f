/* Equivalences in exports, imports and `verify`. */
#include "api/transfer.h"

struct refactor {
    struct answer *old, *new;
    const char *equivalence, *borrowed;
};

/* The new code has finished a run that the old code began. */
static struct refactor refactor(void)
{
    struct refactor it = {experiment("'code': 'a', 'epochs': 4"),
                          .new = experiment("'code': 'b', 'epochs': 4")};
    const char *half = saved(it.old, "'epoch': 2");
    it.equivalence =
        text_at(ask(here, "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r'}",
                    id_in(it.old, "model"), id_in(it.new, "model")),
                "/id");
    it.borrowed = saved(it.new, "'epoch': 4, 'from': '%s'", half);
    return it;
}

static struct answer *verdict_there(const struct answer *experiment)
{
    return ask(there, "GET /v1/models/%s/resume?epochs=4", id_in(experiment, "model"));
}

TEST(an_imported_equivalence_joins_the_models_that_are_here_already)
{
    begin();
    const struct refactor it = refactor();
    saved(experiment("'code': 'a', 'epochs': 4, 'lr': 2"), "'epoch': 4");
    const struct answer *waiting = ask(
        there, "POST /v1/experiments {%s, 'model': {'code': 'b', 'epochs': 4, 'lr': 2}}", corpus());
    merge(here, there);
    assert_sound(there);
    expect_offer(verdict_there(it.old), "done", it.borrowed);
    expect(verdict_there(waiting), 200, "{'action': 'done', 'equivalences': [{'id': '%s'}]}",
           it.equivalence);
}

TEST(an_undoing_in_either_registry_stands)
{
    begin();
    const struct refactor it = refactor();
    const char *in_force = exported(here, NULL);
    merge(here, there);
    expect_status(ask(here, "POST /v1/equivalences/%s/undo", it.equivalence), 200);
    merge(here, there);
    expect(import_body(there, "", in_force), 200, "{'differences': [{'detail': '~stays undone'}]}");
    expect_start(verdict_there(it.new));
    expect(ask(there, "GET /v1/checkpoints/%s", it.borrowed), 200, "{'invalid': true}");
    assert_sound(here);
    assert_sound(there);
}

TEST(the_export_of_a_lineage_has_the_equivalences_that_it_needs)
{
    begin();
    const struct refactor it = refactor();
    assert_exit(import_file(there, exported(here, it.borrowed)), 0);
    assert_sound(there);
    expect_offer(verdict_there(it.new), "done", it.borrowed);

    empty(there);
    expect_status(ask(here, "POST /v1/equivalences/%s/undo", it.equivalence), 200);
    assert_exit(import_file(there, exported(here, it.borrowed)), 0);
    assert_sound(there);
    expect_start(verdict_there(it.new));
}

TEST(verify_finds_a_wrong_reuse_key)
{
    begin();
    refactor();
    assert_sound(here);
    test_sql(here->database, "UPDATE reuse_key SET key = sha256(key)");
    assert_contains(ask(here, "GET /v1/verify")->text, "its reuse key is not");
}

/* A part without data stages or equivalences has its keys worked out as it is read. */
TEST(models_in_a_later_part_get_their_keys)
{
    begin();
    refactor();
    merge(here, there);
    const char *done = saved(experiment("'code': 'a', 'epochs': 4, 'lr': 2"), "'epoch': 4");
    const struct answer *equivalent = experiment("'code': 'b', 'epochs': 4, 'lr': 2");
    const struct answer *moved = experiment("'code': 'a', 'epochs': 4, 'lr': 2, 'run_dir': 'x'");

    const char *all = exported(here, NULL);
    const char *rest = strstr(all, "\"lr\":2");
    while (rest[-1] != '\n')
        rest--;
    expect_status(import_body(there, "?offset=0",
                              scope_format(test_scope(), "%s%s", first_lines(all, 1), rest)),
                  200);
    expect_offer(verdict_there(equivalent), "done", done);
    expect_offer(verdict_there(moved), "done", done);
    assert_sound(there);
}
