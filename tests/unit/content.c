/* Content IDs, against what find, sort, sha256sum and tar make of the same files. */
#include "support/process.h"

#include "base/digest.h"
#include "content/content.h"

#include <stdio.h>

/* Runs a script in `directory`, and gives the first word that it prints. */
static const char *shell(const char *directory, const char *script)
{
    const char *whole = scope_format(test_scope(), "cd \"$0\"; %s", script);
    struct test_process *process =
        test_wait(test_spawn(WORDS("bash", "-ec", whole, directory), WORDS("LC_ALL=C.UTF-8")));
    assert_exit(process, 0);
    return scope_text(test_scope(), (struct bytes){process->out, strcspn(process->out, " \n")});
}

static const char *prepared(const char *script)
{
    const char *directory = test_directory();
    shell(directory, script);
    return directory;
}

static const char *identify(const char *scheme, bool unpack, const char *directory,
                            const char *name)
{
    struct content content;
    struct error err;
    if (content_identify(test_scope(), scope_format(test_scope(), "%s/%s", directory, name),
                         &(struct content_options){scheme, .unpack = unpack}, &content, &err))
        return content.id;
    return scope_format(test_scope(), "refused: %s", err.message);
}

static const char *reference_id(const char *directory, const char *name)
{
    const char *script = scope_format(test_scope(),
                                      "cd %s; find -L . -type f -printf '%%P\\0' | LC_ALL=C sort -z"
                                      " | xargs -0 sha256sum -- | sha256sum",
                                      name);
    return scope_format(test_scope(), "tree-sha256:%s", shell(directory, script));
}

/* Names that sort, escape or normalize in awkward ways, every kind of link, and a sparse file. */
static const char awkward_tree[] =
    "mkdir -p t/a/b t/empty t/.git; cd t; echo 1 >a/b/c; echo 2 >a.b; echo 3 >a0; : >.git/x;"
    "echo 4 >'x y'; echo 5 >$'new\\nline\\r'; echo 6 >'back\\slash'; echo 7 >$'e\\xcc\\x81';"
    "echo 8 >$'\\xc3\\xa9'; echo 9 >$'\\xff'; echo 10 >$(printf 'n%.0s' {1..200});"
    "ln a.b hard; ln -s a/b/c soft; ln -s a/b dir; ln -s ../../a0 a/b/up; ln -s dir/../b/c far;"
    "ln -P soft soft2; head -c 131072 /dev/urandom >block; truncate -s 1M sparse; echo >>sparse;"
    "truncate -s 2M sparse;"
    "cd ..;";

static void a_file_gets_its_digest(void **state)
{
    (void)state;
    const char *top = prepared("printf abc >abc; : >empty; head -c 300000 /dev/urandom >big");
    assert_string_equal(identify(NULL, false, top, "abc"),
                        "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_contains(identify(NULL, false, top, "empty"), shell(top, "sha256sum empty"));
    assert_contains(identify(NULL, false, top, "big"), shell(top, "sha256sum big"));
}

static void a_directory_gets_the_digest_of_its_listing(void **state)
{
    (void)state;
    const char *top = prepared(awkward_tree);
    assert_string_equal(identify(NULL, false, top, "t"), reference_id(top, "t"));
    assert_string_equal(identify(NULL, false, top, "t/dir/"), reference_id(top, "t/a/b"));
}

static bool is_left_out(const char *path, void *context)
{
    (void)context;
    return strcmp(path, ".git") == 0 || strcmp(path, "d/cache") == 0;
}

static void names_can_be_left_out(void **state)
{
    (void)state;
    const char *top = prepared("mkdir -p .git d/cache; echo >.git/a; echo >d/cache/b; echo >d/c");
    const struct content_options options = {.skips = is_left_out};
    struct content content;
    struct error err;
    assert_ok(content_identify(test_scope(), top, &options, &content, &err), err);
    shell(top, "rm -r .git d/cache");
    assert_string_equal(content.id, reference_id(top, "."));
}

static void an_archive_gets_the_id_of_its_extraction(void **state)
{
    (void)state;
    static const char *const packings[] = {
        "tar -C t -czf archive .",
        "tar --format=pax --sparse -cf archive t",
        "tar --sparse -Pcf archive \"$PWD\"/t/sparse t//a/./b/c",
        "tar -cf archive t t/a0; rm t/a.b t/soft; echo new >t/a.b; mkdir t/soft; echo >t/soft/f;"
        "rmdir t/empty; echo >t/empty; tar -rf archive t/a.b t/soft t/empty",
    };
    for (size_t i = 0; i < ARRAY_LEN(packings); i++) {
        const char *top = prepared(scope_format(
            test_scope(), "%s %s; mkdir out; tar -C out -xf archive", awkward_tree, packings[i]));
        assert_string_equal(identify(NULL, true, top, "archive"), reference_id(top, "out"));
        assert_string_equal(identify("clgen", false, top, "archive"),
                            identify("clgen", false, top, "out"));
    }

    const char *top = prepared("mkdir -p t/d; echo 1 >t/d/\u6587; echo 2 >t/b; cd t;"
                               "python3 -m zipfile -c ../archive *");
    assert_string_equal(identify(NULL, true, top, "archive"), reference_id(top, "t"));
}

static void a_faulty_tree_is_refused_on_disk_and_in_an_archive(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"mkdir d", "holds no files"},
        {"echo >f; ln -s gone l", "l: a broken link"},
        {"echo >f; ln -s f/ l", "l: a broken link"},
        {"echo >f; ln -s l l", "l: a link that leads round in a loop"},
        {"mkdir d; echo >f; ln -s .. d/up", "d/up: a link that leads round in a loop"},
        {"mkdir a b; ln -s ../b a/l; ln -s ../a b/l", "/l/l: a link that leads round in a loop"},
        {"echo >f; mkfifo p", "p: not a file or a directory"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *top = prepared(
            scope_format(test_scope(), "mkdir t; cd t; %s; tar -cf ../archive .", cases[i][0]));
        assert_contains(identify(NULL, false, top, "t"), cases[i][1]);
        assert_contains(identify(NULL, true, top, "archive"), cases[i][1]);
    }
    assert_contains(identify(NULL, false, prepared("mkfifo p"), "p"), "not a file or a directory");
    assert_contains(identify(NULL, false, test_directory(), "gone"), "gone: cannot be read");
    assert_contains(identify("md5", false, test_directory(), "."), "unknown scheme 'md5'");
}

#define FLIP(offset)                                                                               \
    "printf '\\125' | dd of=archive bs=1 seek=$((" offset ")) conv=notrunc status=none"

static void an_archive_with_no_sure_extraction_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"echo text >archive", "cannot be read as a tar or zip archive"},
        {"head -c 99999 /dev/urandom >f; tar -cz f | head -c 50000 >archive", "runcated"},
        /* A flipped byte of data that is stored as it is, and then one in each kind of checksum. */
        {"head -c 99999 /dev/zero >f; tar -c f | python3 -c 'import gzip, sys; "
         "sys.stdout.buffer.write(gzip.compress(sys.stdin.buffer.read(), 0))' >archive;" FLIP(
             "50000"),
         "checksum"},
        {"echo >f; tar -czb 4000 f >archive;" FLIP("$(stat -c %s archive) - 6"), "checksum"},
        {"echo >f; tar -czb 4000 f | head -c -4 >archive", "truncated"},
        {"echo >f; tar -cb 4000 f | python3 -c 'import lzma, sys; "
         "sys.stdout.buffer.write(lzma.compress(sys.stdin.buffer.read()))' >archive;" FLIP(
             "$(stat -c %s archive) - 28"),
         "orrupt"},
        {"mkdir d; echo >f; tar -Pcf archive d/../f", "the name holds '..'"},
        {"echo >f; ln -s \"$PWD/f\" l; tar -cf archive f l", "l: a link that leads out"},
        {"ln -s ../f l; tar -cf archive l", "l: a link that leads out"},
        {"mkdir d; echo >d/f; ln -s d l; tar -cf archive d l l/f", "l/f: it lies below a link"},
        {"mkdir d; echo >d/f; tar -cf archive d; rm -r d; echo >d; tar -rf archive d",
         "d: a directory of that name is in the way"},
        {"echo >f; ln f g; tar -cf archive f g; tar --delete -f archive f", "g: a hard link"},
        {"truncate -s 1T f; tar --sparse -cf archive f", "far more than its size suggests"},
        {"n=$(printf 'n%.0s' {1..200}); mkdir 0; for i in {1..16}; do mkdir $i;"
         "ln -s ../$((i-1)) $i/a$n; ln -s ../$((i-1)) $i/b$n; done; tar -czf archive [0-9]*",
         "far more than its size suggests"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_contains(identify(NULL, true, prepared(cases[i][0]), "archive"), cases[i][1]);
}

static void write_files(const char *top, json_t *files, bool is_hex)
{
    const char *name;
    json_t *value;
    json_object_foreach (files, name, value) {
        shell(top, scope_format(test_scope(), "mkdir -p \"$(dirname '%s')\"", name));
        FILE *file = fopen(scope_format(test_scope(), "%s/%s", top, name), "w");
        const struct bytes text = tree_bytes(value);
        for (const char *c = text.data; c < text.data + text.size; c += is_hex ? 2 : 1)
            fputc(is_hex ? 16 * hex_value(c[0]) + hex_value(c[1]) : *c, file);
        assert_int_equal(fclose(file), 0);
    }
}

static void clgen_s_vectors_hold(void **state)
{
    (void)state;
    size_t index;
    json_t *vector;
    json_t *vectors = test_json_lines(test_source("tests/vectors/clgen-content.jsonl"));
    json_array_foreach (vectors, index, vector) {
        const char *top = test_directory();
        const json_t *input = json_object_get(vector, "input");
        write_files(top, json_object_get(input, "files"), false);
        write_files(top, json_object_get(input, "files_hex"), true);
        assert_string_equal(
            identify("clgen", false, top, ""),
            json_string_value(json_object_get(json_object_get(vector, "expected"), "content_id")));
    }
}

static void clgen_counts_a_linked_file_but_no_linked_directory(void **state)
{
    (void)state;
    const char *top = prepared("mkdir t d; echo >d/f; printf one >t/a; printf two >t/b;"
                               "ln -s a t/c; ln -s ../d t/d; ln -s gone t/.hidden");
    assert_string_equal(identify("clgen", false, top, "t"),
                        "8865ce49848784278d367b00d7c4a6d5b46a8c6e");
}

static void the_command_prints_the_id_alone_or_json(void **state)
{
    (void)state;
    const char *top = prepared("printf 12 >a; printf 345 >b");
    const char *id = reference_id(top, ".");
    struct test_process *plain = test_wait(test_spawn(WORDS(test_program(), "hash", top), NULL));
    assert_string_equal(plain->out, scope_format(test_scope(), "%s\n", id));
    assert_string_equal(plain->err, "");
    assert_string_equal(
        test_wait(test_spawn(WORDS(test_program(), "hash", "--json", top), NULL))->out,
        scope_format(test_scope(), "{\"content_id\":\"%s\",\"files\":2,\"bytes\":5}\n", id));
    assert_exit(test_wait(test_spawn(WORDS(test_program(), "hash", test_directory()), NULL)), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_gets_its_digest),
        cmocka_unit_test(a_directory_gets_the_digest_of_its_listing),
        cmocka_unit_test(names_can_be_left_out),
        cmocka_unit_test(an_archive_gets_the_id_of_its_extraction),
        cmocka_unit_test(a_faulty_tree_is_refused_on_disk_and_in_an_archive),
        cmocka_unit_test(an_archive_with_no_sure_extraction_is_refused),
        cmocka_unit_test(clgen_s_vectors_hold),
        cmocka_unit_test(clgen_counts_a_linked_file_but_no_linked_directory),
        cmocka_unit_test(the_command_prints_the_id_alone_or_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
