/* What the tests of protobuf and of other systems' fingerprints share. */
#pragma once

#include "identity/experiment.h"
#include "support/service.h"

int clgen_tests(void);
int command_tests(void);
int lingvo_tests(void);
int profile_tests(void);
int proto_tests(void);
int schema_tests(void);
int scheme_tests(void);

/* The lines of tests/vectors/compat/NAME.jsonl, and the path of a file beside it. */
json_t *compat_vectors(const char *name);
const char *compat_path(const char *path);

/* A scheme's reply, or NULL after an error. */
json_t *compat_try(const char *scheme, const char *request, struct error *err);

/* These fail the test if the scheme does otherwise. In `request`, ' stands for ". */
json_t *compat_reply(const char *scheme, const char *request);
const char *compat_refusal(const char *scheme, const char *request);

/* A string member, or "". */
const char *compat_text(const json_t *object, const char *name);

struct bytes compat_unhex(const char *hex);

/* A config that stands for a binary message. */
json_t *compat_binary(struct bytes wire);

/* Runs protoc on a file in `directory`, and gives the path of the descriptor set. */
const char *compat_compile(const char *directory, const char *name);

/* Identifies a request, which is not changed. NULL after an error. */
const struct experiment *compat_identify(const struct catalog *catalog, const json_t *request,
                                         struct error *err);

/* The ID of one of its stages, and its config as hashed. These fail the test on an error. */
const char *compat_id(const struct catalog *catalog, const json_t *request, enum stage stage);
const json_t *compat_config(const struct catalog *catalog, const json_t *request, enum stage stage);

/* The message with which it is refused. */
const char *compat_fault(const struct catalog *catalog, const json_t *request);

/* JSON with ' for ". */
#define QUOTED(...) test_json("%s", test_quoted(__VA_ARGS__))
