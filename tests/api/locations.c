/* Storage that one launcher cannot see, copies, and moved directories. */
#include "api/transfer.h"

static struct answer *next_without(const struct answer *made, const char *unseen)
{
    return ask(api, "POST /v1/nodes/%s/next {'unseen': [%s]}", id_in(made, "run"), unseen);
}

static struct answer *correct(const char *id, const char *members)
{
    return ask(api, "PATCH /v1/checkpoints/%s {%s}", id, members);
}

TEST(what_a_launcher_cannot_see_is_skipped_only_for_it)
{
    struct answer *made = experiment("'epochs': 4");
    const char *near = saved(made, "'epoch': 1, 'uri': '/unseen2/1'");
    const char *far = saved(made, "'epoch': 2, 'uri': '/unseen/runs/2'");
    expect(next_without(made, "'/unseen/'"), 200,
           "{'checkpoint': {'id': '%s'}, 'skipped': [{'reason': '~cannot see /unseen/runs/2'}]}",
           near);
    expect_start(next_without(made, "'/unseen/runs/2', '/unseen2'"));
    expect_offer(next_without(made, ""), "resume", far);

    expect(correct(far, "'add_copies': ['file:///unseen3//2/']"), 200,
           "{'copies': ['/unseen3/2']}");
    expect_offer(next_without(made, "'/unseen'"), "resume", far);
    expect_offer(next_without(made, "'/unseen', '/unseen3'"), "resume", near);
    expect_refusal(next_without(made, "1"), "/unseen/0");
}

TEST(a_long_run_is_searched_for_a_checkpoint_that_can_be_seen)
{
    struct answer *made = experiment("'epochs': 40");
    const char *near = saved(made, "'epoch': 1");
    for (int epoch = 2; epoch < 30; epoch++)
        saved(made, "'epoch': %d, 'uri': '/long/%d'", epoch, epoch);
    expect_offer(next_without(made, "'/long'"), "resume", near);
}

TEST(a_record_is_missing_only_when_its_last_copy_has_gone)
{
    struct answer *made = experiment("'epochs': 4"), *other = experiment("'epochs': 4, 'a': 1");
    const char *id = saved(made, "'epoch': 2, 'uri': '/copies/a'");
    const char *victim = saved(other, "'epoch': 1, 'uri': '/copies/d'");
    expect(correct(id, "'add_copies': ['/copies/a', '/copies/b', '/copies/c', '/copies/d']"), 200,
           "{'copies': ['/copies/b', '/copies/c', '/copies/d']}");
    expect(checkpoint(victim), 200, "{'missing': true}");

    saved(other, "'epoch': 2, 'uri': '/copies/c'");
    saved(other, "'epoch': 3, 'uri': '/copies/a'");
    expect(checkpoint(id), 200, "{'uri': '/copies/b', 'copies': ['/copies/d'], 'missing': false}");
    expect(correct(id, "'remove_copies': ['/copies/b']"), 200,
           "{'uri': '/copies/d', 'copies': []}");
    expect(correct(id, "'remove_copies': ['/copies/d']"), 200, "{'missing': true}");
    expect(correct(id, "'add_copies': ['/copies/e']"), 200,
           "{'uri': '/copies/e', 'missing': false}");

    expect_refusal(correct(id, "'add_copies': ['relative']"), "/add_copies/0");
    expect_refusal(correct(id, "'add_copies': ['/']"), "/add_copies/0");
    expect_refusal(correct(id, "'add_copies': ['https://me:hunter2@host/a']"), "/add_copies/0");
    for (int i = 0; i <= 16; i++)
        expect_status(correct(id, test_quoted("'add_copies': ['/copies/%d']", i)),
                      i < 16 ? 200 : 400);
}

TEST(a_moved_or_copied_directory_is_corrected_at_once)
{
    struct answer *made = experiment("'epochs': 4");
    const char *lost = saved(made, "'epoch': 1, 'uri': '/old/runs/1'");
    const char *id = saved(made, "'epoch': 2, 'uri': '/old/runs/1'");
    const char *beside = saved(made, "'epoch': 3, 'uri': '/old/runs2/3'");
    const char *victim = saved(made, "'epoch': 3, 'uri': '/new/1'");
    expect_refusal(ask(api, "POST /v1/moves {'from': '/old', 'to': '/old/runs'}"), "/to");

    for (int count = 1; count >= 0; count--)
        expect(ask(api, "POST /v1/moves {'from': '/old/runs/', 'to': 's3://moves', 'copy': true}"),
               200, "{'count': %d, 'remaining': 0}", count);
    expect(ask(api, "POST /v1/moves {'from': '/old/runs', 'to': '/new'}"), 200, "{'count': 1}");
    expect(ask(api, "POST /v1/moves {'from': 's3://moves', 'to': 'gs://moves'}"), 200,
           "{'count': 1}");
    expect(checkpoint(id), 200, "{'uri': '/new/1', 'copies': ['gs://moves/1']}");
    expect(checkpoint(lost), 200, "{'missing': true}");
    expect(checkpoint(victim), 200, "{'missing': true}");
    expect(checkpoint(beside), 200, "{'uri': '/old/runs2/3'}");
    expect(ask(api, "GET /v1/events?node=%s&order=newest&limit=1", id), 200,
           "{'items': [{'detail': {'was': {'copies': ['s3://moves/1']}}}]}");
}

TEST(a_cleanup_lists_a_record_with_its_copies_and_spares_those_that_stay)
{
    struct answer *made = experiment("'epochs': 4"), *kept = experiment("'epochs': 4, 'a': 1");
    const char *free_one = saved(made, "'epoch': 1, 'uri': '/clean/1', 'bytes': 5");
    saved(made, "'epoch': 2, 'uri': '/clean/2'");
    correct(free_one, "'add_copies': ['/clean/copy']");
    correct(saved(kept, "'epoch': 4"), "'add_copies': ['/clean/2/inside']");
    invalidate(id_in(made, "model"));

    expect(ask(api, "GET /v1/cleanup?under=%s", id_in(made, "corpus")), 200,
           "{'count': 2, 'bytes': 10, 'items': [{'uri': '/clean/1', 'copies': ['/clean/copy']}]}");
    expect(ask(api, "POST /v1/cleanup {'deleted': ['%s']}", free_one), 200,
           "{'count': 2, 'bytes': 10}");
    expect(checkpoint(free_one), 200, "{'missing': true, 'copies': []}");
}

TEST(copies_are_exported_and_verified_and_an_import_trusts_no_contested_one)
{
    struct answer *made = experiment("'epochs': 4");
    const char *id = saved(made, "'epoch': 1, 'uri': '/travel/a'");
    correct(id, "'add_copies': ['/travel/b', '/travel/c']");

    struct test_service *far = new_registry("copies");
    struct answer *theirs = ask(far, "POST /v1/experiments {%s, 'model': {'a': 1}}", corpus());
    const char *rival =
        text_at(ask(far, "POST /v1/runs/%s/checkpoints {'epoch': 1, 'uri': '/travel/b'}",
                    id_in(theirs, "run")),
                "/id");
    expect_status(import_body(far, "", exported(api, id_in(made, "model"))), 200);
    expect(ask(far, "GET /v1/checkpoints/%s", id), 200, "{'copies': ['/travel/c']}");
    expect(ask(far, "GET /v1/checkpoints/%s", rival), 200, "{'missing': true}");
    assert_sound(far);

    test_sql(far->database, "UPDATE result SET missing = false, copies = '[\"/travel/c\"]'");
    assert_contains(ask(far, "GET /v1/verify")->text, "another record is in use at its location");
    test_stop(far);
}
